"""Reads a LabelMe JSON file. AnyLabeling writes the same format."""

import codecs
from functools import partial
from math import dist, tau
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from PIL import Image

from inspkg_gates.errors import NoResult
from inspkg_gates.images.pixels import Array
from inspkg_gates.truth.annotation import Annotation, Shape, read_annotation_file, rectangle
from inspkg_gates.truth.masks import decode_mask

_CIRCLE_CORNERS = 64


class _Marked(msgspec.Struct):
    label: str
    points: Annotated[list[tuple[float, float]], msgspec.Meta(min_length=1)]
    shape_type: str | None = None
    mask: bytes | None = None  # a PNG of the area inside the points


class _File(msgspec.Struct, rename="camel"):
    shapes: list[_Marked]
    image_width: int
    image_height: int
    flags: dict[str, bool] | None = None


def read_labelme(path: Path) -> Annotation | None:
    """Return the shapes in a JSON file, or None if the file has another purpose."""
    data = read_annotation_file(path).removeprefix(codecs.BOM_UTF8)
    if b'"shapes"' not in data:
        return None
    try:
        file = msgspec.json.decode(data, type=_File, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise NoResult(f"{path} is not a valid LabelMe file: {error}.") from error
    size = (file.image_width, file.image_height)
    shapes = [_shape(marked, size, path) for marked in file.shapes]
    flags = [name for name, is_set in (file.flags or {}).items() if is_set]
    return Annotation(path, shapes, size=size, flags=flags)


def _shape(marked: _Marked, size: tuple[int, int], path: Path) -> Shape:
    name = marked.label.strip()
    points = np.array(marked.points)
    match marked.shape_type:
        case None | "polygon" | "rotation" | "oriented_rectangle" | "line" | "point":
            return Shape(name, [points])
        case "linestrip":
            return Shape(name, [points[at : at + 2] for at in range(len(points))])
        case "rectangle":
            return Shape(name, [rectangle(*points.min(0), *points.max(0))])
        case "circle":
            angles = np.linspace(0, tau, _CIRCLE_CORNERS, endpoint=False)
            around = np.column_stack([np.cos(angles), np.sin(angles)])
            return Shape(name, [points[0] + dist(points[0], points[-1]) * around])
        case "mask" if marked.mask:
            box = rectangle(*points.min(0), *(points.max(0) + 1))  # Both corners are pixels of it.
            return Shape(name, [box], partial(_placed, marked.mask, box[0], size))
    raise NoResult(f"{path} has a shape of the type {marked.shape_type}, which is not supported.")


def _placed(png: bytes, corner: Array, size: tuple[int, int]) -> Array:
    whole = Image.new("1", size)
    whole.paste(Image.fromarray(decode_mask(png).defect), (int(corner[0]), int(corner[1])))
    return np.asarray(whole)
