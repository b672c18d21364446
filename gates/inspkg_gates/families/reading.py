"""What a task reads from a model's output, before any threshold is applied."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import msgspec
import numpy as np

from inspkg_gates.errors import NoResult
from inspkg_gates.families.shapes import fits, shape_text
from inspkg_gates.images.pixels import Array
from inspkg_gates.images.steps import Geometry
from inspkg_packager.package.evidence import Score
from inspkg_packager.package.rule import Rule
from inspkg_packager.recipe.outputs import OutputValues
from inspkg_packager.recipe.thresholds import Decision, levels

_ROUNDING = 0.02  # what float16 or int8 arithmetic may add to a probability


class Box(msgspec.Struct, frozen=True):
    """A defect, by its corners in the original image's pixels."""

    defect: str = msgspec.field(name="class")
    confidence: float
    x1: float
    y1: float
    x2: float
    y2: float


def placed_box(
    defect: str, confidence: float, corners: Sequence[float] | Array, geometry: Geometry
) -> Box:
    """Return a box in the original image, from its corners in the model's input or output."""
    x1, y1 = geometry.original(corners[0], corners[1])
    x2, y2 = geometry.original(corners[2], corners[3])
    return Box(defect=defect, confidence=confidence, x1=x1, y1=y1, x2=x2, y2=y2)


@dataclass(frozen=True)
class Reading:
    """The score of one image, with the details that the model's task provides."""

    score: float
    geometry: Geometry
    classes: dict[str, float] = field(default_factory=dict)
    heat: Array | None = None  # rows x columns, covering the model's input
    boxes: Callable[[Rule], list[Box]] = lambda _: []  # lazy, as the gate needs none
    runners_up: dict[str, float] = field(default_factory=dict)
    pixel_shares: Callable[[Rule], dict[Decision, float]] = lambda _: {}

    def flagged_boxes(self, rule: Rule) -> list[Box]:
        """Return the boxes that reach a threshold, and so affected the decision."""
        boxes = self.boxes(rule)
        if rule.is_mask:  # A mask has boxes only where it reaches a threshold.
            return boxes
        return [box for box in boxes if box.confidence >= levels(rule.thresholds, box.defect)[0]]

    def as_score(self, rule: Rule | None = None) -> Score:
        """Return the values that the rule needs for its decision."""
        return Score(
            value=self.score,
            classes=self.classes,
            unseen=self.geometry.unseen,
            runners_up=self.runners_up,
            pixel_shares=self.pixel_shares(rule) if rule and rule.judges_pixels else {},
        )

    @property
    def peak(self) -> tuple[float, float] | None:
        """Return the center of the heat map's highest point, in the original image's pixels."""
        if self.heat is None:
            return None
        rows, columns = self.heat.shape
        row, column = divmod(int(self.heat.argmax()), columns)
        return self.geometry.resized(columns, rows).original(column + 0.5, row + 0.5)

    def heat_on_image(self, zoom: float = 1.0) -> Array:
        """Lay the heat map over the original image, with -inf where the model does not look."""
        import cv2  # noqa: PLC0415 (slow to load)

        assert self.heat is not None
        placed = self.geometry.resized(self.heat.shape[1], self.heat.shape[0])
        x = placed.x
        y = placed.y
        size = (max(1, round(x.full * zoom)), max(1, round(y.full * zoom)))
        # From the center of each output pixel to a position in the map.
        columns, rows = (
            ((np.arange(length) + 0.5) / zoom * axis.scale + axis.shift).astype(np.float32)
            for length, axis in zip(size, (x, y), strict=True)
        )
        step = np.array([[x.scale / zoom, 0, columns[0] - 0.5], [0, y.scale / zoom, rows[0] - 0.5]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        heat = self.heat.astype(np.float32)
        laid = cv2.warpAffine(heat, step, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        seen = ((rows >= 0) & (rows <= y.length))[:, None] & (columns >= 0) & (columns <= x.length)
        return np.where(seen, laid, -np.inf)


def require_shape(output: Array, name: str, wanted: Sequence[int | None], because: str) -> None:
    """Refuse an output of another shape. `because` names the setting that needs this shape."""
    if not fits(output.shape, wanted):
        raise NoResult(
            f"The model's output {name} has the shape {shape_text(output.shape)}, "
            f"but the recipe's {because} means {shape_text(wanted)}."
        )


def require_probabilities(values: Array, name: str) -> None:
    """Refuse values that are outside 0 to 1 by more than a rounding error."""
    if values.size and (values.min() < -_ROUNDING or values.max() > 1 + _ROUNDING):
        raise NoResult(
            f"The model's output {name} has values from {values.min():.3g} to {values.max():.3g}, "
            "so they are not probabilities.",
            "Check `values` or `format` in the recipe.",
        )


def probabilities(output: Array, name: str, values: OutputValues, *, exclusive: bool) -> Array:
    """Return the probability of each class on the first axis. With `exclusive`, they sum to 1."""
    output = output.astype(np.float64)
    if values == "logits" and exclusive:
        odds = np.exp(output - output.max(axis=0))
        return np.asarray(odds / odds.sum(axis=0))
    if values == "logits":
        with np.errstate(over="ignore"):  # An overflow gives 0, which is correct.
            return np.asarray(1 / (1 + np.exp(-output)))
    require_probabilities(output, name)
    if exclusive and np.abs(output.sum(axis=0) - 1).max() > _ROUNDING:
        raise NoResult(
            f"The probabilities in the model's output {name} do not add up to 1.",
            'If they are logits, set values = "logits" in the recipe.',
        )
    return output.clip(0, 1)
