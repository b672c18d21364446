"""RT-DETR from ultralytics. Its list looks like YOLO's, but has centers and sizes as fractions."""

from inspkg_gates.families.common.drafting import Draft, ModelFacts, size_keys
from inspkg_gates.families.common.family import Family, Outputs
from inspkg_gates.families.common.tensors import corners_in_pixels
from inspkg_gates.families.common.ultralytics import Export, split_rows
from inspkg_gates.findings.boxes import Candidates, read_boxes
from inspkg_gates.findings.reading import Context, Reading
from inspkg_packager.recipe.outputs import Detection


def _read(spec: Detection, outputs: Outputs, context: Context) -> Reading:
    boxes, chances, _ = split_rows(spec, outputs[spec.name], extras=0, is_list=True)
    corners = corners_in_pixels(boxes, "cxcywh", "fractions", context.geometry)
    candidates = Candidates(corners, chances, clip=False)
    return read_boxes(spec, candidates, context)


def _recognize(model: ModelFacts) -> Draft | None:
    export = Export.of(model, "detect", ["RTDETRDecoder"])
    # An export that does not name its head is older, and has another output.
    if not (export and "head" in model.metadata and export.has_rows(extras=0, is_list=True)):
        return None
    size = size_keys(export.width, export.height)
    stretch = [
        "# RT-DETR stretches the image, and does not pad it.",
        f'{{ op = "resize", {size}, method = "opencv-linear" }},',
    ]
    return export.draft("rtdetr", stretch)


FAMILY = Family(read=_read, recognize=_recognize)
