"""The conventions that all exports of ultralytics share."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from inspkg_gates.families.common.drafting import SCALE, Draft, ModelFacts, size_keys, toml
from inspkg_gates.families.common.shapes import fits
from inspkg_gates.families.common.tensors import (
    chances_by_label,
    require_probabilities,
    require_shape,
    rows_of,
)
from inspkg_gates.images.pixels import Array
from inspkg_packager.recipe.outputs import Detection

DETECT_HEADS = ("Detect", "v10Detect", "WorldDetect", "YOLOEDetect")


def split_rows(
    spec: Detection, output: Array, extras: int, *, is_list: bool
) -> tuple[Array, Array, Array]:
    """Return each candidate's four box numbers, its class confidences, and its further numbers.

    A raw output has one column for each candidate. A list has one row, with a confidence and a
    class number.
    """
    count = len(spec.classes)
    if is_list:
        rows = rows_of(output, spec.name, [6 + extras], f"format {spec.format}")
        return rows[:, :4], chances_by_label(spec, rows[:, 4], rows[:, 5]), rows[:, 6:]
    because = f"format {spec.format} with {count} classes"
    require_shape(output, spec.name, (1, 4 + count + extras, None), because)
    rows = output[0].T.astype(np.float32, copy=False)
    require_probabilities(rows[:, 4 : 4 + count], spec.name)
    return rows[:, :4], rows[:, 4 : 4 + count], rows[:, 4 + count :]


@dataclass(frozen=True)
class Export:
    """A model whose metadata says that ultralytics has exported it."""

    model: ModelFacts
    classes: list[str]
    width: int | None
    height: int | None

    @classmethod
    def of(cls, model: ModelFacts, task: str, heads: Collection[str]) -> Self | None:
        """Recognize an export of this task and head. Older exports do not name their head."""
        metadata = model.metadata
        names = model.literal("names")
        if metadata.get("author") != "Ultralytics" or not isinstance(names, dict):
            return None
        if metadata.get("task") != task or metadata.get("head") not in (None, *heads):
            return None
        height, width = model.literal("imgsz") or (model.height, model.width)
        classes = [str(names[index]) for index in sorted(names)]
        return cls(model=model, classes=classes, width=width, height=height)

    @property
    def output(self) -> str:
        """Return the name of the main output."""
        return next(iter(self.model.outputs))

    @property
    def is_list(self) -> bool:
        """Return whether the model itself removes overlapping boxes."""
        return bool(self.model.literal("end2end") or (self.model.literal("args") or {}).get("nms"))

    def has_rows(self, extras: int, *, is_list: bool) -> bool:
        """Return whether the main output has the shape that `split_rows` reads."""
        row = (None, 6 + extras) if is_list else (4 + len(self.classes) + extras, None)
        return fits(self.model.outputs[self.output], (None, *row))

    def letterbox(self) -> list[str]:
        """Write the step that `predict` uses for this export."""
        keys = f'{size_keys(self.width, self.height)}, method = "opencv-linear", fill = 114'
        if self.model.width and self.model.height:
            return [f'{{ op = "letterbox", {keys} }},']
        return [
            "# For a model with a free input size, ultralytics pads only to the stride.",
            f'{{ op = "letterbox", {keys}, stride = {toml(self.model.literal("stride"))} }},',
        ]

    def draft(self, box_format: str, sizing: Sequence[str], *more: str) -> Draft:
        """Write the recipe of a detector."""
        return Draft(
            source="an ultralytics export, whose own default threshold is 0.25",
            steps=[*sizing, SCALE],
            output=[
                'task = "detection"',
                f"format = {toml(box_format)}",
                f"name = {toml(self.output)}",
                *more,
                f"classes = {toml(self.classes)}",
                self.model.min_confidence_line(
                    self.output, is_list=self.is_list or box_format == "rtdetr"
                ),
            ],
        )
