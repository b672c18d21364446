"""One finished list, with a box, a confidence and a class number in each row."""

from collections.abc import Iterator

from msgspec.structs import replace

from inspkg_gates.families.common.drafting import Draft, ModelFacts
from inspkg_gates.families.common.family import Family, Mistake, Outputs
from inspkg_gates.families.common.tensors import corners_in_pixels
from inspkg_gates.families.common.ultralytics import DETECT_HEADS, Export, split_rows
from inspkg_gates.findings.boxes import Candidates, read_boxes
from inspkg_gates.findings.reading import Context, Reading
from inspkg_packager.recipe.outputs import Detection


def _read(spec: Detection, outputs: Outputs, context: Context) -> Reading:
    boxes, chances, _ = split_rows(spec, outputs[spec.name], extras=0, is_list=True)
    corners = corners_in_pixels(boxes, spec.box_order or "xyxy", spec.box_units, context.geometry)
    return read_boxes(spec, Candidates(corners, chances), context)


def _recognize(model: ModelFacts) -> Draft | None:
    export = Export.of(model, "detect", DETECT_HEADS)
    if export and export.is_list and export.has_rows(extras=0, is_list=True):
        return export.draft("boxes", export.letterbox())
    return None


def _mistakes(spec: Detection) -> Iterator[Mistake]:
    yield 'set format = "rtdetr"', replace(spec, format="rtdetr", box_units=None, box_order=None)


FAMILY = Family(
    read=_read, allows=("box_units", "box_order"), recognize=_recognize, mistakes=_mistakes
)
