"""Reads a mask: an image that shows where the defects are, in any of the usual encodings.

Black is the background. White, any color and any class number are a defect. Beside class numbers,
255 marks a place that does not count, as in Pascal VOC.
"""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, UnidentifiedImageError

from inspkg_gates.errors import NoResult
from inspkg_gates.images.opening import open_image
from inspkg_gates.images.pixels import Array
from inspkg_packager.base import lfs, limits

_IGNORED = 255
_IGNORED_COLOR = (224, 224, 192)  # what Pascal VOC's palette shows for 255
_BLACK = (0, 0, 0)
_WHITE = (255, 255, 255)
_MOST_CLASSES = 32  # With more values, a mask has soft edges or the noise of JPEG.
_COLOR_NOISE = 48
_FEWEST_CLASS_PIXELS = 4  # Fewer are the noise in a white mask.
_MOST_MARKED_BORDER = 0.7
_MOST_HALFTONES = 0.25  # of all pixels. Soft edges have fewer, and a photo has more.


@dataclass(frozen=True)
class TrueMask:
    """Says for each pixel whether it shows a defect, and whether it does not count."""

    defect: Array
    ignored: Array
    halftones: float = 0.0  # the share of pixels that were neither dark nor bright
    is_flat: bool = False  # All pixels had the same value, so the whole image may be a defect.

    def check_size(self, width: int, height: int) -> None:
        """Refuse a mask that does not have the size of its image."""
        rows, columns = self.defect.shape
        if (columns, rows) != (width, height):
            raise NoResult(
                f"The mask is {columns} x {rows} pixels, but the image is {width} x {height}."
            )

    def check_clear(self) -> None:
        """Refuse a photo, and a mask whose background is not black."""
        if self.halftones > _MOST_HALFTONES:
            raise NoResult(
                "The mask looks like a photo, because it has many shades.",
                "A mask must be black, with white or one color for each kind of defect.",
            )
        defect = self.defect
        border = np.concatenate([defect[0], defect[-1], defect[:, 0], defect[:, -1]])
        if border.mean() > _MOST_MARKED_BORDER and defect.mean() > 0.5 and not self.is_flat:
            raise NoResult(
                "Most of the mask and of its border is marked as a defect. The mask may be "
                "inverted, or its background may have a color.",
                "The background must be black, or the class number 0.",
            )

    def as_png(self) -> bytes:
        """Return a PNG file that is white for a defect. Ignored places have VOC's color."""
        colors = [_BLACK, _WHITE, _IGNORED_COLOR]
        numbers = np.where(self.defect, np.uint8(1), self.ignored * np.uint8(2))
        image = Image.fromarray(numbers)
        image.putpalette([value for color in colors for value in color])
        file = io.BytesIO()
        image.save(file, "PNG")
        return file.getvalue()


def joined(masks: Sequence[TrueMask]) -> TrueMask:
    """Return one mask with the defects of several masks of the same size."""
    defect = np.logical_or.reduce([mask.defect for mask in masks])
    return TrueMask(defect, np.logical_or.reduce([mask.ignored for mask in masks]) & ~defect)


def decode_mask(data: bytes) -> TrueMask:
    """Read a mask file, or raise NoResult."""
    if lfs.is_pointer(data):
        raise NoResult(f"The mask {lfs.CAUSE}", lfs.NEXT_STEP)
    try:
        image = _open(data)
        if image.width * image.height > limits.IMAGE_PIXELS:
            raise NoResult(f"The mask has more than {limits.IMAGE_PIXELS:,} pixels.")
        mask = _by_palette(image) if image.mode == "P" else _by_color(image)
        values = np.asarray(image)
        return replace(mask, is_flat=bool((values == values[0, 0]).all()))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise NoResult("The mask is not a readable image.") from error


def _open(data: bytes) -> Image.Image:
    try:
        return open_image(io.BytesIO(data))
    except UnidentifiedImageError:  # A mask may have any format that Pillow reads, such as GIF.
        return Image.open(io.BytesIO(data))


def _by_palette(image: Image.Image) -> TrueMask:
    numbers = np.asarray(image)
    palette = np.zeros((256, 3), np.uint8)
    given = np.reshape(image.getpalette() or [], (-1, 3))
    palette[: len(given)] = given
    used = np.flatnonzero(image.histogram())
    # A paint program orders the palette as it likes. Then the numbers mean nothing.
    is_painted = palette[0].any() and not palette[used].any(axis=1).all()
    if is_painted or len(used) > _MOST_CLASSES:
        return _by_color(Image.fromarray(palette[numbers]))
    is_ignored = (palette == _IGNORED_COLOR).all(axis=1)
    is_ignored[_IGNORED] = is_ignored[_IGNORED] or _has_class_numbers(numbers, used)
    ignored = is_ignored[numbers]
    return TrueMask(defect=(numbers > 0) & ~ignored, ignored=ignored)


def _by_color(image: Image.Image) -> TrueMask:
    is_noisy = image.format == "JPEG"
    if len(image.getbands()) == 1:
        return _by_value(np.asarray(image.convert("L") if image.mode == "1" else image), is_noisy)
    pixels = np.asarray(image.convert("RGBA"))
    alpha = pixels[..., 3]
    colors = pixels[..., :3] * (alpha > 0)[..., None] if alpha.any() else pixels[..., :3]
    brightest = colors.max(axis=2)
    if not brightest.any() and alpha.min() < alpha.max():  # drawn in black on a clear layer
        return _by_value(alpha, is_noisy)
    if (brightest == colors.min(axis=2)).all():
        return _by_value(brightest, is_noisy)
    if is_noisy or image.getcolors(_MOST_CLASSES) is None:
        return _soft(brightest, _COLOR_NOISE)
    ignored = (colors == _IGNORED_COLOR).all(axis=2)
    return TrueMask(defect=(brightest > 0) & ~ignored, ignored=ignored)


def _by_value(values: Array, is_noisy: bool) -> TrueMask:
    used = np.unique(values)
    is_nearly_white = ((used > _IGNORED - _MOST_CLASSES) & (used < _IGNORED)).any()
    is_nearly_black = ((used > 0) & (used < _MOST_CLASSES)).any()
    if not is_noisy and len(used) > _MOST_CLASSES and used[-1] == len(used) - 1 < _IGNORED / 2:
        return _soft(values, 0)  # Each defect has its own number.
    if is_noisy or len(used) > _MOST_CLASSES or (is_nearly_white and is_nearly_black):
        return _soft(values, used[-1] / 2)
    ignored = (values == _IGNORED) & _has_class_numbers(values, used)
    return TrueMask(defect=(values > 0) & ~ignored, ignored=ignored)


def _has_class_numbers(values: Array, used: Array) -> bool:
    others = used[(used > 0) & (used != _IGNORED)]
    if not others.size or others.max() >= _MOST_CLASSES:
        return False
    return bool(np.count_nonzero((values > 0) & (values != _IGNORED)) >= _FEWEST_CLASS_PIXELS)


def _soft(values: Array, lowest: float) -> TrueMask:
    """Read a mask with soft edges or noise, in which a defect is brighter than `lowest`."""
    top = float(values.max())
    halftones = (values > top / 8) & (values < top * 7 / 8)
    return TrueMask(
        defect=values > lowest,
        ignored=np.zeros(values.shape, bool),
        halftones=float(halftones.mean()),
    )
