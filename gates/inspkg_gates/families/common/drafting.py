"""What a family needs to recognize a model, and to write its part of a recipe."""

import ast
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from inspkg_gates.families.common.shapes import TensorShape
from inspkg_packager.recipe.file import FILL_IN

BLANK = json.dumps(FILL_IN)
SCALE = '{ op = "scale", divide = 255 },'
MIN_CONFIDENCE = 0.05


@dataclass(frozen=True)
class ModelFacts:
    """What an ONNX file shows about its model."""

    metadata: Mapping[str, str]
    outputs: Mapping[str, TensorShape]  # those that have floats
    integer_outputs: Mapping[str, TensorShape]
    width: int | None  # of the input, if it is fixed
    height: int | None
    built_in_resize: tuple[int, int] | None
    # Below which confidence the graph drops boxes, for an output that is a list of rows or not.
    confidence_limit: Callable[[str, bool], float]

    def literal(self, key: str) -> Any:
        """Return a metadata value that was written as a Python literal."""
        try:
            return ast.literal_eval(self.metadata.get(key, "None"))
        except (ValueError, SyntaxError):
            return None

    def min_confidence_line(self, output: str, *, is_list: bool) -> str:
        """Write `min_confidence`: the graph's own limit, if that is above the default."""
        limit = self.confidence_limit(output, is_list)
        why = (
            "the model drops weaker boxes" if limit > MIN_CONFIDENCE else "weaker boxes are dropped"
        )
        return f"min_confidence = {max(limit, MIN_CONFIDENCE)}  # {why}; no threshold can be lower"


@dataclass(frozen=True)
class Draft:
    """The lines of a recipe that follow from a recognized model."""

    source: str
    output: list[str]
    steps: list[str] | None = None  # None if the model does not show how images were prepared


def toml(value: object) -> str:
    """Write a value as TOML, which has the same syntax as JSON for text, numbers and lists."""
    return json.dumps(FILL_IN if value is None else value, ensure_ascii=False)


def size_keys(width: int | None, height: int | None) -> str:
    """Write the keys `width` and `height` of a step."""
    return f"width = {toml(width)}, height = {toml(height)}"
