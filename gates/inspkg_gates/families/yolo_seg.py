"""YOLO with instance masks. Each box has the weights for a sum of shared mask prototypes."""

from math import ceil

import numpy as np

from inspkg_gates.families.common.drafting import Draft, ModelFacts, toml
from inspkg_gates.families.common.family import Family, Outputs
from inspkg_gates.families.common.tensors import corners_in_pixels, require_shape
from inspkg_gates.families.common.ultralytics import Export, split_rows
from inspkg_gates.findings.boxes import Candidates, read_boxes, suppression_of
from inspkg_gates.findings.outlines import Patch, Piece, with_patch
from inspkg_gates.findings.reading import Context, Reading
from inspkg_gates.images.geometry import Geometry
from inspkg_gates.images.pixels import Array
from inspkg_packager.package.findings import Finding
from inspkg_packager.recipe.outputs import Detection

_HEADS = ("Segment", "Segment26", "YOLOESegment", "YOLOESegment26")


def _read(spec: Detection, outputs: Outputs, context: Context) -> Reading:
    assert spec.masks
    require_shape(outputs[spec.masks], spec.masks, (1, None, None, None), "format yolo-seg")
    prototypes = outputs[spec.masks][0].astype(np.float32, copy=False)
    is_list = bool(spec.suppressed)
    boxes, chances, weights = split_rows(spec, outputs[spec.name], len(prototypes), is_list=is_list)
    corners = corners_in_pixels(boxes, "xyxy" if is_list else "cxcywh", None, context.geometry)

    def shape(index: int, finding: Finding) -> Piece | None:
        patch = _patch(weights[index], prototypes, corners[index], context.geometry)
        return with_patch(finding, patch) if patch else None

    candidates = Candidates(
        corners=corners,
        chances=chances,
        suppress=None if is_list else suppression_of(corners, spec.nms_iou),
        shape=shape,
    )
    return read_boxes(spec, candidates, context)


def _patch(weights: Array, prototypes: Array, box: Array, geometry: Geometry) -> Patch | None:
    """Return the pixels of a box's mask in the model's input, or None if there are none."""
    import cv2  # noqa: PLC0415 (slow to load)

    width, height = geometry.size
    left, top, right, bottom = np.ceil(box).clip(0, (width, height) * 2).astype(int).tolist()
    if right <= left or bottom <= top:
        return None
    columns, x1, x2 = _cells_under(left, right, prototypes.shape[2], width)
    rows, y1, y2 = _cells_under(top, bottom, prototypes.shape[1], height)
    small = np.einsum("p,pyx->yx", weights, prototypes[:, rows, columns])
    logits = cv2.resize(small, (x2 - x1, y2 - y1))
    pixels = logits[top - y1 : bottom - y1, left - x1 : right - x1] > 0
    return Patch(pixels, left=left, top=top, geometry=geometry) if pixels.any() else None


def _cells_under(start: int, stop: int, cells: int, length: int) -> tuple[slice, int, int]:
    """Return the prototype cells that affect some pixels, and the pixels that those cells cover."""
    size, rest = divmod(length, cells)
    if rest:  # Only whole cells can be enlarged separately with the same result.
        return slice(None), 0, length
    first = max(0, start // size - 1)
    last = min(cells, ceil(stop / size) + 1)
    return slice(first, last), first * size, last * size


def _recognize(model: ModelFacts) -> Draft | None:
    export = Export.of(model, "segment", _HEADS)
    if not export or len(model.outputs) != 2:
        return None
    masks, shape = list(model.outputs.items())[1]
    count = shape[1] if len(shape) == 4 else None
    if not isinstance(count, int) or not export.has_rows(count, is_list=export.is_list):
        return None
    more = [f"masks = {toml(masks)}", *(["suppressed = true"] if export.is_list else [])]
    return export.draft("yolo-seg", export.letterbox(), *more)


FAMILY = Family(read=_read, needs=("masks",), allows=("suppressed",), recognize=_recognize)
