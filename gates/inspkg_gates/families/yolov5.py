"""YOLOv5's raw output: a center, a size, an objectness, and a confidence for each class."""

import numpy as np

from inspkg_gates.families.common.family import Family, Outputs
from inspkg_gates.families.common.tensors import (
    corners_in_pixels,
    require_probabilities,
    require_shape,
)
from inspkg_gates.findings.boxes import Candidates, read_boxes, suppression_of
from inspkg_gates.findings.reading import Context, Reading
from inspkg_packager.recipe.outputs import Detection


def _read(spec: Detection, outputs: Outputs, context: Context) -> Reading:
    count = len(spec.classes)
    output = outputs[spec.name]
    require_shape(output, spec.name, (1, None, 5 + count), f"format yolov5 with {count} classes")
    rows = output[0].astype(np.float32, copy=False)
    require_probabilities(rows[:, 4:], spec.name)
    corners = corners_in_pixels(rows[:, :4], "cxcywh", spec.box_units, context.geometry)
    chances = rows[:, 5:] * rows[:, 4:5]  # times the objectness
    candidates = Candidates(corners, chances, suppress=suppression_of(corners, spec.nms_iou))
    return read_boxes(spec, candidates, context)


FAMILY = Family(read=_read, allows=("box_units",))
