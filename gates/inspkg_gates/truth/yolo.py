"""Reads and writes YOLO text files."""

import codecs
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from inspkg_gates.datasets.samples import TrueBox
from inspkg_gates.errors import NoResult
from inspkg_gates.truth.annotation import Annotation, Shape, read_annotation_file, rectangle
from inspkg_packager.base.errors import BadInput

_PAST_THE_EDGE = 0.05  # Labeling tools round, and let people draw a little outside the image.
_BOX_NUMBERS = 4
_FEWEST_POLYGON_NUMBERS = 6
_NUMBER_BYTES = b"0123456789.,eE+- \t\r\n" + codecs.BOM_UTF8


def has_only_numbers(path: Path) -> bool:
    """Return whether a text file could be meant as a YOLO file, even if it has a mistake."""
    return not read_annotation_file(path).strip(_NUMBER_BYTES)


def is_yolo(path: Path) -> bool:
    """Return whether a text file is a valid YOLO file."""
    try:
        return has_only_numbers(path) and read_yolo(path, None) is not None
    except NoResult:
        return False


def read_yolo(path: Path, names: Mapping[int, str] | None) -> Annotation:
    """Read the boxes and polygons in a YOLO text file. As in YOLO, equal lines count once."""
    lines = {line.strip(): n for n, line in enumerate(text_of(path).splitlines(), start=1)}
    shapes = [_shape(line, names, f"{path}, line {n}") for line, n in lines.items() if line]
    return Annotation(path, shapes, in_fractions=True)


def yolo_text(boxes: tuple[TrueBox, ...], classes: tuple[str, ...]) -> str:
    """Return boxes as the lines of a YOLO text file."""
    return "".join(
        f"{classes.index(name)} {(x1 + x2) / 2:g} {(y1 + y2) / 2:g} {x2 - x1:g} {y2 - y1:g}\n"
        for name, x1, y1, x2, y2 in boxes
        if name in classes
    )


def text_of(path: Path) -> str:
    """Return the text of one of YOLO's text files."""
    try:
        return read_annotation_file(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not UTF-8 text.", "Save it again as UTF-8.") from error


def _shape(line: str, names: Mapping[int, str] | None, place: str) -> Shape:
    try:
        first, *values = map(float, line.replace(",", ".").split())
    except ValueError:
        first, values = -1.0, []
    is_polygon = len(values) >= _FEWEST_POLYGON_NUMBERS and len(values) % 2 == 0
    if not (first >= 0 and first.is_integer() and (is_polygon or len(values) == _BOX_NUMBERS)):
        raise NoResult(
            f"{place} must have a class number, and then a box (center x, center y, width and "
            "height) or the x and y of each corner of a polygon."
        )
    if not all(-_PAST_THE_EDGE <= value <= 1 + _PAST_THE_EDGE for value in values):
        raise NoResult(f"{place} must have fractions of the image size, from 0 to 1, not pixels.")
    number = int(first)
    if names is not None and number not in names:
        raise NoResult(f"{place} has the class {number}, which is not in the list of classes.")
    name = number if names is None else names[number]
    if is_polygon:
        return Shape(name, [np.reshape(values, (-1, 2))])
    x, y, width, height = values
    return Shape(name, [rectangle(x - width / 2, y - height / 2, x + width / 2, y + height / 2)])
