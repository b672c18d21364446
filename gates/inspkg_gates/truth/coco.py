"""Reads a COCO JSON file, which has the annotations of many images."""

import codecs
import re
from collections import defaultdict
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from inspkg_gates.errors import NoResult
from inspkg_gates.images.pixels import Array
from inspkg_gates.truth.annotation import Annotation, Shape, read_annotation_file, rectangle
from inspkg_packager.base.errors import BadInput

_ELSEWHERE = re.compile(r"/|\.\./|\w+:")

_Id = int | str


class _Image(msgspec.Struct):
    id: _Id
    file_name: str
    width: int = 0
    height: int = 0


class _Category(msgspec.Struct):
    id: _Id
    name: str


class _RunLengths(msgspec.Struct):
    size: tuple[int, int]  # height and width
    counts: str | list[int]


class _Marked(msgspec.Struct):
    image_id: _Id
    category_id: _Id
    bbox: list[float] | None = None
    segmentation: list[list[float]] | _RunLengths | None = None


class _File(msgspec.Struct):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Marked]


def read_coco(path: Path) -> dict[str, Annotation] | None:
    """Return the annotations by each image's `file_name`, or None if this is no COCO file."""
    data = read_annotation_file(path).removeprefix(codecs.BOM_UTF8)
    if not all(key in data for key in (b'"images"', b'"annotations"', b'"categories"')):
        return None
    try:
        return _annotations(path, msgspec.json.decode(data, type=_File, strict=False))
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not a valid COCO file: {error}.") from error


def subset_of(coco_file: Path) -> str:
    """Return val2017 for instances_val2017.json."""
    return coco_file.stem.rpartition("_")[2]


def find_image(coco_file: Path, file_name: str) -> Path | None:
    """Look for an image in the places where labeling tools put it."""
    folder = coco_file.parent
    subset = subset_of(coco_file)
    tops = [folder / "..", folder] if folder.name.lower() == "annotations" else [folder]
    inner = (Path("images", subset), Path(subset), Path(), Path("images"), Path("data"))
    names = [file_name.replace("\\", "/")]
    if _ELSEWHERE.match(names[0]):  # Label Studio gives the path on its server.
        names.append(names[0].rpartition("/")[2])
    places = (top / each / name for name in names for top in tops for each in inner)
    return next((place for place in places if "\0" not in file_name and place.is_file()), None)


def _annotations(path: Path, file: _File) -> dict[str, Annotation]:
    names = {category.id: category.name.strip() for category in file.categories}
    images = {image.id: image for image in file.images}
    if len({image.file_name for image in images.values()}) < len(file.images):
        raise ValueError("two images have the same id or the same file_name")
    sides = [side for marked in file.annotations for side in marked.bbox or ()]
    if any(sides) and max(sides) <= 1:
        raise ValueError("its boxes are fractions of the image size, and not pixels")
    shapes = defaultdict(list)
    for marked in file.annotations:
        if marked.image_id not in images:
            raise ValueError(f"no image has the id {marked.image_id!r}")
        if marked.category_id not in names:
            raise ValueError(f"no category has the id {marked.category_id!r}")
        image = images[marked.image_id]
        shapes[image.id].append(_shape(marked, names[marked.category_id], image, path))
    return {
        image.file_name: Annotation(
            path, shapes[image.id], size=(image.width, image.height) if image.width else None
        )
        for image in file.images
    }


def _shape(marked: _Marked, name: str, image: _Image, path: Path) -> Shape:
    area = marked.segmentation
    if isinstance(area, list) and any(area):
        return Shape(name, [np.reshape(points, (-1, 2)) for points in area if points])
    if not marked.bbox or len(marked.bbox) != 4:
        raise ValueError(f"an annotation of {image.file_name} has no bbox with four numbers")
    x, y, width, height = marked.bbox
    box = rectangle(x, y, x + width, y + height)
    if not isinstance(area, _RunLengths):
        return Shape(name, [box])
    if area.size != (image.height, image.width):
        raise ValueError(f"a mask of {image.file_name} does not have the size of the image")
    return Shape(name, [box], partial(_pixels, area, path))


def _pixels(area: _RunLengths, path: Path) -> Array:
    from pycocotools import mask as coco  # noqa: PLC0415 (few sets need it)

    runs = {"size": list(area.size), "counts": area.counts}
    try:
        if isinstance(area.counts, str):
            pixels = coco.decode(runs)
            is_whole = coco.encode(pixels)["counts"].decode() == area.counts
        else:
            pixels = coco.decode(coco.frPyObjects(runs, *area.size))
            is_whole = sum(area.counts) == pixels.size
    except (ValueError, OverflowError):
        is_whole = False
    if not is_whole:  # The library leaves random values after runs that are too short.
        raise NoResult(f"{path} has a mask whose run lengths do not fill the image exactly.")
    return np.asarray(pixels, bool)
