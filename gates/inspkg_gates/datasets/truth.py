"""Reads where the defects really are, from YOLO text files and masks."""

import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from inspkg_gates.datasets.samples import TrueBox
from inspkg_gates.errors import NoResult
from inspkg_gates.findings.outlines import upright_box
from inspkg_gates.images.opening import open_image
from inspkg_gates.images.pixels import Array
from inspkg_packager.package.findings import Finding

_MIDDLE_GRAY = 127


def find_true_boxes(image: Path, classes: tuple[str, ...]) -> tuple[TrueBox, ...] | None:
    """Read the YOLO text file of an image, or return None if there is none.

    The file is beside the image, or in labels/ for an image in images/.
    """
    parts = image.absolute().with_suffix(".txt").parts
    swapped = (
        Path(*parts[:at], "labels", *parts[at + 1 :])
        for at in reversed(range(len(parts)))
        if parts[at] == "images"
    )
    path = next(filter(Path.is_file, (*swapped, Path(*parts))), None)
    if path is None:
        return None
    lines = enumerate(path.read_text(encoding="utf-8-sig", errors="replace").splitlines(), start=1)
    return tuple(_box(line, classes, f"{path}, line {n}") for n, line in lines if line.strip())


def in_pixels(boxes: Iterable[TrueBox], width: int, height: int) -> list[Finding]:
    """Return true boxes as findings in an image of this size."""
    return [
        upright_box(name, 1.0, (x1 * width, y1 * height, x2 * width, y2 * height))
        for name, x1, y1, x2, y2 in boxes
    ]


def yolo_text(boxes: tuple[TrueBox, ...], classes: tuple[str, ...]) -> str:
    """Return boxes as the lines of a YOLO text file."""
    return "".join(
        f"{classes.index(name)} {(x1 + x2) / 2:g} {(y1 + y2) / 2:g} {x2 - x1:g} {y2 - y1:g}\n"
        for name, x1, y1, x2, y2 in boxes
        if name in classes
    )


def _box(line: str, classes: tuple[str, ...], place: str) -> TrueBox:
    try:
        index, x, y, width, height = map(float, line.replace(",", ".").split())
    except ValueError as error:
        raise NoResult(
            f"{place} must have five numbers: class, center x, center y, width and height."
        ) from error
    if index not in range(len(classes)):
        raise NoResult(
            f"{place} has class {index:g}, but the recipe has the classes 0 to {len(classes) - 1}."
        )
    if not all(0 <= value <= 1 for value in (x, y, width, height)):
        raise NoResult(f"{place} must have fractions of the image size, from 0 to 1, not pixels.")
    return classes[int(index)], x - width / 2, y - height / 2, x + width / 2, y + height / 2


def decode_mask(data: bytes, width: int, height: int) -> Array:
    """Return an array that is True where a mask shows a defect."""
    try:
        image = _open_mask(data)
        if image.size != (width, height):
            raise NoResult(
                f"The mask is {image.width} x {image.height} pixels, "
                f"but the image is {width} x {height}."
            )
        values = (
            np.asarray(image.convert("RGB")).max(2)
            if len(image.getbands()) > 1
            else np.asarray(image)
        )
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise NoResult("The mask is not a readable image.") from error
    # A palette or small values are class numbers. Black and white may have soft edges.
    numbered = image.mode == "P" or values.max() <= _MIDDLE_GRAY
    return np.asarray(values > (0 if numbered else _MIDDLE_GRAY))


def _open_mask(data: bytes) -> Image.Image:
    try:
        return open_image(io.BytesIO(data))
    except UnidentifiedImageError:  # A mask may have any format that Pillow reads, such as GIF.
        return Image.open(io.BytesIO(data))
