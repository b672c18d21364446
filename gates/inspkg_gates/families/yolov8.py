"""YOLOv8 and later, with their raw output: a center, a size, and a confidence for each class."""

from inspkg_gates.families.common.drafting import Draft, ModelFacts
from inspkg_gates.families.common.family import Family, Outputs
from inspkg_gates.families.common.tensors import corners_in_pixels
from inspkg_gates.families.common.ultralytics import DETECT_HEADS, Export, split_rows
from inspkg_gates.findings.boxes import Candidates, read_boxes, suppression_of
from inspkg_gates.findings.reading import Context, Reading
from inspkg_packager.recipe.outputs import Detection


def _read(spec: Detection, outputs: Outputs, context: Context) -> Reading:
    boxes, chances, _ = split_rows(spec, outputs[spec.name], extras=0, is_list=False)
    corners = corners_in_pixels(boxes, "cxcywh", spec.box_units, context.geometry)
    candidates = Candidates(corners, chances, suppress=suppression_of(corners, spec.nms_iou))
    return read_boxes(spec, candidates, context)


def _recognize(model: ModelFacts) -> Draft | None:
    export = Export.of(model, "detect", DETECT_HEADS)
    if export and not export.is_list and export.has_rows(extras=0, is_list=False):
        return export.draft("yolov8", export.letterbox())
    return None


FAMILY = Family(read=_read, allows=("box_units",), recognize=_recognize)
