"""Reads the boxes that a training tool has predicted for the images of a golden set."""

from collections import defaultdict
from dataclasses import replace as with_fields
from math import tau
from pathlib import Path

from msgspec.structs import replace

from inspkg_gates.findings.outlines import as_rotated, upright_box
from inspkg_gates.sources.listed import Source
from inspkg_gates.tables.reader import read_table
from inspkg_gates.tables.table import Row, Table, naming_the_guess
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import counted, listing, suggestion
from inspkg_packager.package.findings import Finding
from inspkg_packager.recipe.outputs import Detection
from inspkg_packager.recipe.schema import Recipe

_UPRIGHT = ("x1", "y1", "x2", "y2")
_ROTATED = ("cx", "cy", "width", "height", "angle")
_MOST_ODD_BOXES = 0.25  # A model itself gives a few boxes that are inside out or turned too far.


def boxes_beside(table: Path) -> Path | None:
    """Return golden-boxes.csv for golden.csv, if there is such a file."""
    beside = table.with_name(f"{table.stem}-boxes{table.suffix}") if table.is_file() else None
    return beside if beside and beside.is_file() else None


def add_tool_boxes(source: Source, path: Path, recipe: Recipe, encoding: str | None) -> None:
    """Give the images of a source their boxes from a table. An image with no row has no box."""
    if not isinstance(recipe.output, Detection):
        raise BadInput(f"{path} lists boxes, but the task of {recipe.name} is not detection.")
    if not path.is_file():
        raise BadInput(f"{path} does not exist.")
    table = read_table(path, ("image", "class_name", "confidence"), encoding)
    with naming_the_guess(table.guessed_encoding):
        by_image = _boxes_by_image(table, recipe.output.classes)
    has_scores = any(item.sample.score is not None for item in source.items)
    used = set()
    for index, item in enumerate(source.items):
        image = item.path.resolve()
        if image in by_image or not has_scores or item.sample.score is not None:
            boxes = tuple(by_image.get(image, ()))
            source.items[index] = with_fields(item, sample=replace(item.sample, tool_boxes=boxes))
            used.add(image)
    count = sum(len(boxes) for image, boxes in by_image.items() if image in used)
    if not count:
        raise BadInput(f"{path} has no box for any image of the golden set.")
    source.notes += table.notes
    source.notes.append(f"The gate will also check the training tool's boxes from {path}: {count}.")
    if others := by_image.keys() - used:
        source.notes.append(f"{path} also names {counted(len(others), 'image')} outside the set.")


def _boxes_by_image(table: Table, classes: tuple[str, ...]) -> dict[Path, list[Finding]]:
    complete = (names for names in (_ROTATED, _UPRIGHT) if set(names) <= set(table.columns))
    if (columns := next(complete, None)) is None:
        raise BadInput(
            f"{table.path} has no columns for the positions of its boxes.",
            f"It needs {listing(_UPRIGHT)}. For rotated boxes, it needs {listing(_ROTATED)}.",
        )
    names = ("confidence", *columns)
    by_image = defaultdict(list)
    for row, *cells in zip(table.rows, *map(table.numbers, names), strict=True):
        if None in cells:
            raise BadInput(f"{row.place}: the {names[cells.index(None)]} is blank.")
        by_image[table.file(row, "image").resolve()].append(_box(row, cells, classes))
    boxes = [box for own in by_image.values() for box in own]
    if sum(box.is_inside_out for box in boxes) > _MOST_ODD_BOXES * len(boxes):
        raise BadInput(
            f"Many boxes in {table.path} are inside out: they end before they start.",
            "x2 and y2 must be the second corner of a box, and not its width and height.",
        )
    if sum(abs(box.angle or 0) > tau for box in boxes) > _MOST_ODD_BOXES * len(boxes):
        raise BadInput(
            f"The angles in {table.path} are too large for radians.",
            "To convert degrees, multiply them by 0.0174533.",
        )
    return by_image


def _box(row: Row, cells: list[float], classes: tuple[str, ...]) -> Finding:
    name = row["class_name"]
    confidence, *place = cells
    if name not in classes:
        raise BadInput(f"{row.place}: the recipe has no class {name!r}.", suggestion(name, classes))
    if not 0 <= confidence <= 1:
        raise BadInput(f"{row.place}: the confidence must be between 0 and 1.")
    box = upright_box(name, confidence, place[:4])
    if len(place) == len(_UPRIGHT):
        return box
    x, y, width, height, angle = place
    return replace(as_rotated(box, (x, y), (width, height), angle), outline=None)
