"""Decodes an image to exactly the pixel values in its file, or says why it cannot."""

import io
import zlib
from pathlib import Path
from typing import Literal

import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageFile, TiffImagePlugin, UnidentifiedImageError

from inspkg_gates.errors import NoResult
from inspkg_gates.images.pixels import Array
from inspkg_packager.base import limits
from inspkg_packager.recipe.inputs import ImageSpec

Color = Literal["rgb", "bgr", "gray"]

_FORMATS = ("PNG", "JPEG", "BMP", "TIFF")
_MODES = ("1", "L", "LA", "P", "PA", "RGB", "RGBA", "I;16", "I;16B", "I;16L")
_TOO_LARGE = f"The image has more than {limits.IMAGE_PIXELS:,} pixels, which is the limit."
# For each EXIF orientation: swap the axes, then the direction of rows and of columns.
_UPRIGHT = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}

# Pillow's own limit is below what a line-scan camera delivers.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, limits.IMAGE_PIXELS)


def read_image_file(path: Path) -> bytes:
    try:
        if path.stat().st_size > limits.IMAGE_BYTES:
            raise NoResult(f"The file has more than {limits.IMAGE_BYTES:,} bytes, the limit.")
        return path.read_bytes()
    except OSError as error:
        raise NoResult(f"The file cannot be read: {error.strerror}.") from error
    except ValueError as error:
        raise NoResult("The file's name is not valid.") from error


def decode_image(data: bytes, spec: ImageSpec) -> Array:
    """A file's pixels, in the recipe's color."""
    return in_color(decode_frame(data, spec), spec)


def decode_frame(data: bytes, spec: ImageSpec) -> Array:
    """A file's pixels as the camera gave them: gray or RGB."""
    try:
        pixels = _decode(data, spec)
    except NoResult:
        raise
    except UnidentifiedImageError as error:
        raise NoResult("The file is not a PNG, JPEG, BMP or TIFF image, or is damaged.") from error
    except Image.DecompressionBombError as error:
        raise NoResult(_TOO_LARGE) from error
    except Exception as error:  # Decoders raise anything on a damaged file.
        raise NoResult(f"The image is damaged or cut short ({error}).") from error
    return _within_bits(pixels, spec)


def adopt_frame(array: Array, color: Color | None, spec: ImageSpec) -> Array:
    """A camera's array as gray or RGB, under the same rules as a file."""
    if not isinstance(array, np.ndarray):  # A camera that timed out often gives None.
        raise NoResult(f"The image is {type(array).__name__}, not a path, bytes or a NumPy array.")
    pixels = array[..., None] if array.ndim == 2 else array
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3) or not pixels.size:
        raise NoResult(f"The array's shape is {array.shape}, not height x width (x 1 or 3).")
    if pixels.dtype not in (np.uint8, np.uint16):
        raise NoResult(f"The array holds {pixels.dtype}, not a camera's uint8 or uint16.")
    if pixels.shape[2] == 3 and color not in ("rgb", "bgr"):
        raise NoResult(f'A color array needs its channel order as "rgb" or "bgr", not {color=}.')
    _check_size(*pixels.shape[:2])
    _check_depth(8 * pixels.itemsize, spec)
    return _within_bits(pixels[..., ::-1] if color == "bgr" else pixels, spec)


def _decode(data: bytes, spec: ImageSpec) -> Array:
    if ImageFile.LOAD_TRUNCATED_IMAGES:
        raise NoResult("This program set Pillow's LOAD_TRUNCATED_IMAGES, which hides damage.")
    image = Image.open(io.BytesIO(data), formats=_FORMATS)
    _check_size(*image.size)
    if image.mode not in _MODES:
        raise NoResult(f"The image's pixel format ({image.mode}) is not gray, RGB or palette.")
    depth = _stored_depth(image, data)
    _check_depth(depth, spec)
    if image.format in ("JPEG", "MPO"):
        # Pillow and OpenCV fill a gap in a JPEG's data with gray; this decoder refuses.
        space = "GRAY" if image.mode == "L" else "RGB"
        return _oriented(simplejpeg.decode_jpeg(data, space, strict=True), image, spec)
    if getattr(image, "n_frames", 1) > 1:
        raise NoResult("The file holds several pages or frames, and only one would be inspected.")
    if image.format == "PNG":
        Image.open(io.BytesIO(data)).verify()  # Decoding alone skips the checksums.
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        _check_tiff_data(image.tag_v2, data)
    image.load()
    pixels = _deep_pixels(image, data) if depth > 8 else _shallow_pixels(image)
    # Both Pillow and OpenCV turn a TIFF upright as they read it.
    return pixels if image.format == "TIFF" else _oriented(pixels, image, spec)


def _check_tiff_data(tags: TiffImagePlugin.ImageFileDirectory_v2, data: bytes) -> None:
    """libtiff stops when it has enough pixels, without looking at checksums or warnings."""
    compression = tags.get(TiffImagePlugin.COMPRESSION)
    if compression in (6, 7):
        raise NoResult("The TIFF holds JPEG data, in which damage would go unnoticed.")
    if compression in (8, 32946):
        starts = tags.get(TiffImagePlugin.STRIPOFFSETS) or tags[TiffImagePlugin.TILEOFFSETS]
        sizes = tags.get(TiffImagePlugin.STRIPBYTECOUNTS) or tags[TiffImagePlugin.TILEBYTECOUNTS]
        for start, size in zip(starts, sizes, strict=True):
            stream = zlib.decompressobj()
            stream.decompress(data[start : start + size], limits.IMAGE_BYTES)
            if not stream.eof:
                raise NoResult("The image is damaged or cut short.")


def _stored_depth(image: Image.Image, data: bytes) -> int:
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return max(8, *image.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, (1,)))
    return max(8, data[24]) if image.format == "PNG" else 8  # IHDR's bit depth


def _shallow_pixels(image: Image.Image) -> Array:
    if image.has_transparency_data:
        _check_opaque(image.convert("RGBA").getchannel("A").getextrema()[0] == 255)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return np.atleast_3d(np.asarray(image if image.mode == mode else image.convert(mode)))


def _deep_pixels(image: Image.Image, data: bytes) -> Array:
    tags = getattr(image, "tag_v2", {})
    if tags.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == 0:
        raise NoResult("The TIFF stores white as zero, which libraries read in opposite ways.")
    if image.mode.startswith("I;16"):
        gray = np.asarray(image).astype(np.uint16)
        _check_opaque("transparency" not in image.info or image.info["transparency"] not in gray)
        return gray[..., None]
    if tags.get(TiffImagePlugin.PLANAR_CONFIGURATION) == 2:
        raise NoResult("The TIFF stores 16-bit color plane by plane, which is not supported.")
    import cv2  # Pillow keeps only the high 8 bits of deep color.

    bgra = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if bgra is None or bgra.dtype != np.uint16:
        raise NoResult("The image's 16-bit color could not be read.")
    _check_opaque(bool((bgra[..., 3:] == 65535).all()))
    return bgra[..., 2::-1]


def _oriented(pixels: Array, image: Image.Image, spec: ImageSpec) -> Array:
    if spec.exif == "ignore":
        return pixels
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    if orientation not in _UPRIGHT:
        return pixels
    if spec.exif == "refuse":
        raise NoResult(
            f"The image is stored turned (EXIF orientation {orientation}).",
            'Say what training did, under [image]: exif = "apply" (OpenCV) or "ignore" (Pillow).',
        )
    swap, rows, columns = _UPRIGHT[orientation]
    return (pixels.swapaxes(0, 1) if swap else pixels)[::rows, ::columns]


def _within_bits(pixels: Array, spec: ImageSpec) -> Array:
    if 8 < spec.bits < 16 and (brightest := int(pixels.max())) >> spec.bits:
        raise NoResult(
            f"The image has a value of {brightest}, more than {spec.bits} bits hold. The bit "
            f"alignment may be wrong, with the {spec.bits} bits at the top of 16."
        )
    return pixels


def in_color(pixels: Array, spec: ImageSpec) -> Array:
    """Convert a gray or RGB frame to the recipe's color. Gray stays one channel."""
    if pixels.shape[2] == 1 or spec.color == "rgb":
        return pixels
    if spec.color == "bgr":
        return pixels[..., ::-1]
    if pixels.dtype == np.uint8:
        return np.asarray(Image.fromarray(pixels).convert("L"))[..., None]
    luma = pixels @ np.array([[0.299], [0.587], [0.114]], np.float32)
    return np.asarray(luma.round(), np.uint16)


def _check_size(width: int, height: int) -> None:
    if width * height > limits.IMAGE_PIXELS:
        raise NoResult(_TOO_LARGE)


def _check_depth(stored: int, spec: ImageSpec) -> None:
    # A 16-bit file may hold 9 to 16 significant bits, as a Mono12 camera's does.
    if stored != spec.bits and not (stored == 16 and spec.bits > 8):
        raise NoResult(f"The image is {stored}-bit, but the recipe says bits = {spec.bits}.")


def _check_opaque(opaque: bool) -> None:
    if not opaque:
        raise NoResult("The image has transparent pixels, whose color is not defined.")
