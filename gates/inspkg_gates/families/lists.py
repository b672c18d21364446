"""Separate lists of scores, boxes, labels and perhaps masks, as from torchvision or D-FINE."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from inspkg_gates.families.common.drafting import BLANK, Draft, ModelFacts, toml
from inspkg_gates.families.common.family import Family, Mistake, Outputs
from inspkg_gates.families.common.tensors import (
    chances_by_label,
    corners_in_pixels,
    require_probabilities,
    require_shape,
    rows_of,
)
from inspkg_gates.findings.boxes import Candidates, read_boxes
from inspkg_gates.findings.outlines import Patch, Piece, with_patch
from inspkg_gates.findings.reading import Context, Reading
from inspkg_gates.images.pixels import Array
from inspkg_packager.package.findings import Finding
from inspkg_packager.recipe.outputs import MASK_MIN_CONFIDENCE, Detection

_BECAUSE = "format lists"


def _read(spec: Detection, outputs: Outputs, context: Context) -> Reading:
    assert spec.boxes and spec.labels
    scores = rows_of(outputs[spec.name], spec.name, [], _BECAUSE)
    boxes = rows_of(outputs[spec.boxes], spec.boxes, [4], _BECAUSE, count=len(scores))
    labels = rows_of(outputs[spec.labels], spec.labels, [], _BECAUSE, count=len(scores))

    masks = _masks(outputs[spec.masks], spec.masks, len(scores), context) if spec.masks else None

    def shape(index: int, finding: Finding) -> Piece:
        assert masks is not None
        patch = _patch(masks[index], context)
        return with_patch(finding, patch) if patch else Piece(finding)

    chances = chances_by_label(spec, scores, labels)
    candidates = Candidates(
        corners=corners_in_pixels(
            boxes, spec.box_order or "xyxy", spec.box_units, context.geometry
        ),
        chances=chances,
        clip=False,
        shape=shape if spec.masks else None,
    )
    return read_boxes(spec, candidates, context)


def _masks(output: Array, name: str, count: int, context: Context) -> Array:
    """Return one mask for each box. A small mask of only its box would be misread, so it fails."""
    width, height = context.geometry.size
    masks = output if count else np.zeros((0, height, width))  # With no box, the shape varies.
    if masks.ndim == 4:  # with a channel axis, or with a batch axis
        masks = masks[:, 0] if masks.shape[1] == 1 else masks[0]
    require_shape(
        masks, name, (count, height, width), f"{_BECAUSE}, with masks of the whole image,"
    )
    require_probabilities(masks[:1], name)  # One mask is enough to tell logits.
    return masks


def _patch(mask: Array, context: Context) -> Patch | None:
    import cv2  # noqa: PLC0415 (slow to load)

    pixels = mask > MASK_MIN_CONFIDENCE
    left, top, width, height = cv2.boundingRect(pixels.view(np.uint8))
    if not width:
        return None
    own = pixels[top : top + height, left : left + width].copy()
    return Patch(own, left=left, top=top, geometry=context.geometry)


def _recognize(model: ModelFacts) -> Draft | None:
    outputs = {**model.outputs, **model.integer_outputs}

    def named(*words: str) -> list[str]:
        return [name for name in outputs if any(word in name.lower() for word in words)]

    boxes = [name for name, shape in model.outputs.items() if len(shape) > 1 and shape[-1] == 4]
    if len(outputs) < 3 or len(boxes) != 1:
        return None
    rank = len(outputs[boxes[0]]) - 1
    lists = [name for name, shape in outputs.items() if len(shape) == rank]
    labels = named("label", "class") or [name for name in lists if name in model.integer_outputs]
    scores = named("score", "conf") or [name for name in lists if name not in labels]
    if len(labels) != 1 or len(scores) != 1:
        return None
    masks = [name for name, shape in model.outputs.items() if len(shape) == 4]
    return Draft(
        source="a model with separate lists of boxes, labels and scores",
        output=[
            'task = "detection"',
            'format = "lists"',
            f"name = {toml(scores[0])}",
            f"boxes = {toml(boxes[0])}",
            f"labels = {toml(labels[0])}",
            *(f"masks = {toml(name)}" for name in masks[:1]),
            f"classes = {BLANK}  # names, in the model's order, without the background",
            f"first_label = {BLANK}  # the label of the first class: 1 in torchvision, 0 in D-FINE",
            f"box_order = {BLANK}  # xyxy in torchvision and D-FINE. Others: yxyx, cxcywh",
            f"box_units = {BLANK}  # pixels in torchvision and D-FINE, or fractions",
            model.min_confidence_line(scores[0], is_list=False),
        ],
    )


def _mistakes(spec: Detection) -> Iterator[Mistake]:
    for first in (0, 1):
        yield f"set first_label = {first}", replace(spec, first_label=first)


FAMILY = Family(
    read=_read,
    needs=("boxes", "labels", "first_label"),
    allows=("masks", "box_units", "box_order"),
    recognize=_recognize,
    mistakes=_mistakes,
)
