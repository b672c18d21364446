"""DETR and its relatives: logits for each query, and its center and size as fractions."""

from inspkg_gates.families.common.drafting import BLANK, Draft, ModelFacts, toml
from inspkg_gates.families.common.family import Family, Outputs
from inspkg_gates.families.common.shapes import fits
from inspkg_gates.families.common.tensors import (
    corners_in_pixels,
    probabilities,
    rows_of,
)
from inspkg_gates.findings.boxes import Candidates, read_boxes
from inspkg_gates.findings.reading import Context, Reading
from inspkg_packager.recipe.outputs import Detection


def _read(spec: Detection, outputs: Outputs, context: Context) -> Reading:
    assert spec.boxes
    count = len(spec.classes)
    if spec.multi_label:
        logits = rows_of(outputs[spec.name], spec.name, [count], f"list of {count} `classes`")
    else:
        because = f'list of {count} `classes`, with one more for "no object",'
        logits = rows_of(outputs[spec.name], spec.name, [count + 1], because)
    boxes = rows_of(outputs[spec.boxes], spec.boxes, [4], "format detr", count=len(logits))
    corners = corners_in_pixels(boxes, "cxcywh", "fractions", context.geometry)
    chances = probabilities(logits.T, spec.name, "logits", exclusive=not spec.multi_label)[:count].T
    candidates = Candidates(corners, chances, clip=False, is_always_full=True)
    return read_boxes(spec, candidates, context)


def _recognize(model: ModelFacts) -> Draft | None:
    if model.integer_outputs or [len(shape) for shape in model.outputs.values()] != [3, 3]:
        return None
    boxes = [name for name, shape in model.outputs.items() if fits(shape, (None, None, 4))]
    if len(boxes) == 2:  # With three classes, the logits have four values too.
        boxes = [name for name in boxes if "box" in name.lower()]
    if len(boxes) != 1:
        return None
    (logits,) = model.outputs.keys() - boxes
    return Draft(
        source="a model with the two outputs of DETR",
        output=[
            'task = "detection"',
            'format = "detr"',
            f"name = {toml(logits)}  # {model.outputs[logits][-1]} logits for each query",
            f"boxes = {toml(boxes[0])}",
            f'classes = {BLANK}  # names, in the model\'s order, without "no object"',
            f'multi_label = {BLANK}  # false if the last logit is "no object", as in DETR itself',
        ],
    )


FAMILY = Family(read=_read, needs=("boxes",), allows=("multi_label",), recognize=_recognize)
