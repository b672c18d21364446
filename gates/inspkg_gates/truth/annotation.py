"""What a labeling tool says about one image, and how that becomes true boxes or a true mask."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from inspkg_gates.datasets.samples import TrueBox
from inspkg_gates.errors import NoResult
from inspkg_gates.findings.outlines import upright_box
from inspkg_gates.images.pixels import Array
from inspkg_gates.tables.table import folded
from inspkg_gates.tables.vocabulary import Vocabulary
from inspkg_gates.truth.masks import TrueMask
from inspkg_packager.base import lfs, limits
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import listing
from inspkg_packager.package.findings import Finding

_BACKGROUND = ("background", "_background_", "__background__")
_IGNORE = "__ignore__"  # LabelMe's name for a place that does not count


@dataclass(frozen=True)
class Shape:
    """One marked object. Its points are rows of x and y."""

    name: str | int  # a number if nothing names the classes, so that the recipe's order counts
    outlines: Sequence[Array]  # A line or a point is an outline with no area.
    # Returns the object's pixels in the whole image. The outline is then only its box.
    pixels: Callable[[], Array] | None = None


@dataclass(frozen=True)
class Annotation:
    """The objects that are marked in one image."""

    path: Path
    shapes: Sequence[Shape]
    in_fractions: bool = False  # The points are fractions of the image size, and not pixels.
    size: tuple[int, int] | None = None  # of the image, as the labeling tool saw it
    flags: Sequence[str] = ()  # words that the tool's user has given to the whole image

    def defects(self, words: Vocabulary) -> list[Shape]:
        """Return the shapes that mark a defect."""
        return [shape for shape in self.shapes if self._is_defect(shape, words)]

    def boxes(
        self, size: tuple[int, int], classes: Sequence[str], words: Vocabulary
    ) -> tuple[TrueBox, ...]:
        """Return the box around each shape, cut off at the edge of the image."""
        boxes = []
        for shape in self.shapes:
            name = _class_of(shape, classes)
            if name is None and self._is_defect(shape, words):
                raise self._unknown_class(shape, classes)
            if name is not None:
                points = np.concatenate(self._in_pixels(shape, size)) / size
                x1, y1, x2, y2 = np.clip([*points.min(0), *points.max(0)], 0, 1).tolist()
                boxes.append((name, x1, y1, x2, y2))
        return tuple(boxes)

    def mask(self, size: tuple[int, int], words: Vocabulary) -> TrueMask:
        """Return a mask in which each defect is filled."""
        defect = self._filled(self.defects(words), size)
        ignored = self._filled([shape for shape in self.shapes if shape.name == _IGNORE], size)
        return TrueMask(defect, ignored & ~defect)

    def _is_defect(self, shape: Shape, words: Vocabulary) -> bool:
        name = str(shape.name)
        if folded(name) in (*_BACKGROUND, _IGNORE):
            return False
        if not name.isdecimal() and (words.find(name) or words.may_mean_good(name)):
            return words.label(name, str(self.path), "class") == "defective"
        return True

    def _in_pixels(self, shape: Shape, size: tuple[int, int]) -> list[Array]:
        if self.size not in (None, size):
            seen, real = (" x ".join(map(str, each or ())) for each in (self.size, size))
            raise NoResult(
                f"{self.path} was made for an image of {seen} pixels, but the image has {real}."
            )
        outlines = [points * size if self.in_fractions else points for points in shape.outlines]
        points = np.concatenate(outlines)
        is_near = (np.abs(points / size) < 2).all()
        if not (is_near and (points.min(0) <= size).all() and (points.max(0) >= 0).all()):
            raise NoResult(f"{self.path} marks a {shape.name} outside the image.")
        return outlines

    def _filled(self, shapes: Sequence[Shape], size: tuple[int, int]) -> Array:
        from pycocotools import mask as coco  # noqa: PLC0415 (few sets need it)

        width, height = size
        filled = np.zeros((height, width), bool)
        areas = []
        lines = Image.new("1", size)
        for shape in shapes:
            outlines = self._in_pixels(shape, size)
            if shape.pixels:
                filled |= shape.pixels()
                continue
            for points in outlines:
                corners = points.ravel().tolist()
                area = coco.frPyObjects([corners], height, width)[0] if len(points) > 2 else None
                if area and coco.area(area):
                    areas.append(area)
                else:
                    ImageDraw.Draw(lines).line(corners + corners[-2:], fill=1)
        if areas:
            filled |= coco.decode(coco.merge(areas)).astype(bool)
        filled |= np.asarray(lines)
        return filled

    def _unknown_class(self, shape: Shape, classes: Sequence[str]) -> NoResult:
        if isinstance(shape.name, int):
            known = f"the classes 0 to {len(classes) - 1}"
        else:
            known = f"only the classes {listing(classes)}"
        return NoResult(f"{self.path} has the class {shape.name!r}, but the recipe has {known}.")


def rectangle(x1: float, y1: float, x2: float, y2: float) -> Array:
    """Return the outline of an upright rectangle."""
    return np.array([(x1, y1), (x2, y1), (x2, y2), (x1, y2)], float)


def in_pixels(boxes: Iterable[TrueBox], width: int, height: int) -> list[Finding]:
    """Return true boxes as findings in an image of this size."""
    return [
        upright_box(name, 1.0, (x1 * width, y1 * height, x2 * width, y2 * height))
        for name, x1, y1, x2, y2 in boxes
    ]


def read_annotation_file(path: Path) -> bytes:
    """Return the bytes of a labeling tool's file."""
    if path.stat().st_size > limits.ANNOTATION_BYTES:
        raise BadInput(
            f"{path} has more than {limits.ANNOTATION_BYTES:,} bytes, the limit for annotations."
        )
    lfs.refuse_pointer(path)
    return path.read_bytes()


def _class_of(shape: Shape, classes: Sequence[str]) -> str | None:
    if isinstance(shape.name, int):
        return classes[shape.name] if shape.name < len(classes) else None
    if shape.name in classes:
        return shape.name
    return next((name for name in classes if folded(name) == folded(shape.name)), None)
