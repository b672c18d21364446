"""Defines a recipe: the model, and how an image becomes a score."""

import math
import re
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from inspkg_packager.base import limits
from inspkg_packager.base.documents import Document, always_stored
from inspkg_packager.recipe import identity
from inspkg_packager.recipe.areas import ModelCrop, Region, Tiles
from inspkg_packager.recipe.inputs import ImageSpec, InputSpec, Letterbox, Normalize
from inspkg_packager.recipe.outputs import Anomaly, Classification, Detection, Output, Segmentation
from inspkg_packager.recipe.values import Positive, Share, require

_BOX_TOLERANCE = 2.0


class GateLimits(Document, frozen=True):
    """The [gate] table: the limits that a package must meet before it can be exported."""

    score_tolerance: Annotated[float, Meta(ge=0, lt=1)] = always_stored(0.01)
    max_escape_rate: Share | None = always_stored(None)
    max_false_reject_rate: Share | None = always_stored(None)
    max_review_rate: Share | None = always_stored(None)
    min_defects: Annotated[int, Meta(ge=1)] | None = always_stored(None)
    takt_ms: Positive | None = always_stored(None)
    allowance_ms: Annotated[float, Meta(ge=0, le=1e12)] | None = always_stored(None)
    no_worse_than: Annotated[str, Meta(min_length=1)] | None = always_stored(None)  # a site
    box_tolerance: Positive | None = None
    roll_m_per_min: Positive | None = None  # For roll material, these two give the takt time.
    roll_width_mm: Positive | None = None

    def __post_init__(self) -> None:
        require(
            (self.roll_m_per_min is None) == (self.roll_width_mm is None),
            "`roll_m_per_min` and `roll_width_mm` must be given together",
        )
        require(not (self.roll_m_per_min and self.takt_ms), "a roll's speed replaces `takt_ms`")

    @property
    def box_pixels(self) -> float:
        """Return by how many pixels a box may differ from the training tool's box."""
        return self.box_tolerance or _BOX_TOLERANCE

    def reproduces(self, reference: float, score: float) -> bool:
        """Return whether a score is within the tolerance of its reference score."""
        return abs(score - reference) <= self.score_tolerance * max(1.0, abs(reference))


class PartSpec(Document, frozen=True):
    """The [part] table: how several images, called views, belong to one part."""

    views: tuple[str, ...] = always_stored(())
    pattern: str | None = always_stored(None)

    def __post_init__(self) -> None:
        require(len(set(self.views)) == len(self.views), "`views` names a view twice")
        if self.pattern is not None:
            try:
                groups = re.compile(self.pattern).groupindex
            except (re.error, OverflowError, RecursionError) as error:
                raise ValueError(f"`pattern` is not a regular expression: {error}") from error
            require(
                "part" in groups and "view" in groups,
                "`pattern` must capture part and view, as in '(?P<part>.+)_(?P<view>[^_.]+)'",
            )


class FrameSpec(Document, frozen=True):
    """The [frames] table: in which ways a frame must be like the golden frames."""

    size: Literal["golden", "any"] = "golden"
    color: Literal["golden", "any"] = "golden"
    levels: Literal["golden", "any"] = "golden"


class RuntimeSpec(Document, frozen=True):
    """The [runtime] table: the settings for ONNX Runtime."""

    optimization: Literal["all", "extended", "basic", "none"] = always_stored("all")


class Recipe(Document, frozen=True):
    """All tables of one inspection's recipe."""

    name: str
    model: str
    image: ImageSpec
    input: InputSpec
    output: Output
    gate: GateLimits = always_stored(GateLimits())
    part: PartSpec = always_stored(PartSpec())
    runtime: RuntimeSpec = always_stored(RuntimeSpec())
    metadata: dict[str, Any] = always_stored({})
    frames: FrameSpec = FrameSpec()
    regions: Annotated[tuple[Region, ...], Meta(max_length=limits.REGIONS)] = ()
    tiles: Tiles | None = None
    ignore: str | None = None  # the path of a mask image
    model_crop: ModelCrop | None = None  # It is found in the model's graph, and is never typed.

    def __post_init__(self) -> None:
        names = {region.name for region in self.regions}
        require(len(names) == len(self.regions), "two `regions` have the same name")
        require(
            self.ignore is None or not isinstance(self.output, Classification),
            "a classifier does not say where a defect is, so it cannot use `ignore`. "
            "Use `regions` instead",
        )
        if self.gate.roll_m_per_min:
            require(bool(self.image.mm_per_pixel), "a roll's speed needs `mm_per_pixel` in [image]")
            require(not self.part.views, "a roll has no parts, so it cannot have `views`")
        if self.tiles and isinstance(self.output, Segmentation):
            least = (
                math.ceil(math.sqrt(self.output.min_pixels)) if self.output.min_pixels > 1 else 0
            )
            require(
                self.tiles.overlap_pixels(min(self.tiles.width, self.tiles.height)) >= least,
                f"`min_pixels` counts in each tile, so tiles must overlap by {least} pixels",
            )
        for step in self.input.steps:
            if isinstance(step, Normalize):
                require(
                    len(step.mean) == len(step.std) == self.image.channels,
                    f"`normalize` needs {self.image.channels} `mean` and `std` values "
                    f"for color {self.image.color}",
                )
            if isinstance(step, Letterbox):
                require(
                    step.fill < 2**self.image.bits,
                    "`fill` is too large for an image with this number of `bits`",
                )

    @property
    def defect_classes(self) -> tuple[str, ...]:
        """Return the classes that can have their own threshold."""
        match self.output:
            case Anomaly():
                return ()
            case Detection(classes=classes):
                return classes
            case output:
                return tuple(name for name in output.classes if name not in (output.good or ()))

    @property
    def has_own_score(self) -> bool:
        """Return whether the score differs on purpose from the training tool's score."""
        return bool(self.ignore) or (
            isinstance(self.output, Classification) and self.output.top_class
        )

    @property
    def pipeline(self) -> dict[str, Any]:
        """Return all settings that turn an image into a score, except model and score keys."""
        return identity.pipeline_of(msgspec.to_builtins(self))

    @property
    def score_keys(self) -> dict[str, float]:
        """Return the [output] keys that change decisions like a threshold."""
        return identity.score_keys_of(msgspec.to_builtins(self))

    @property
    def quantity_keys(self) -> dict[str, float]:
        """Return the score keys that change the score itself.

        Suppression never removes the best box, and a mask's `min_confidence` only draws findings.
        """
        others = ("nms_iou",) if isinstance(self.output, Detection) else ("min_confidence",)
        return {key: value for key, value in self.score_keys.items() if key not in others}

    @property
    def frame_keys(self) -> dict[str, float]:
        """Return the [frames] keys that are "any", as they are recorded with the thresholds."""
        return identity.frame_keys_of({"frames": msgspec.to_builtins(self.frames)})

    @property
    def threshold_keys(self) -> dict[str, float]:
        """Return all keys whose changes are recorded like changes of a threshold."""
        gate = msgspec.structs.asdict(self.gate)
        if site := gate.pop("no_worse_than"):
            gate[f"no_worse_than.{site}"] = 1
        gate_keys = {key: value for key, value in gate.items() if value is not None}
        return self.score_keys | self.frame_keys | gate_keys

    def takt_for(self, width: int, height: int) -> float | None:
        """Return the takt time. For a roll, it is the time in which a frame's area passes."""
        gate = self.gate
        if not (gate.roll_m_per_min and gate.roll_width_mm and self.image.mm_per_pixel):
            return gate.takt_ms
        mm2_per_ms = gate.roll_m_per_min / 60 * gate.roll_width_mm
        return width * height * self.image.mm_per_pixel**2 / mm2_per_ms

    @property
    def default_threshold_keys(self) -> dict[str, float]:
        """Return the default values of the `threshold_keys` that have a default."""
        fields = (*msgspec.structs.fields(self.output), *msgspec.structs.fields(self.gate))
        keys = self.threshold_keys
        defaults = {field.name: _default_of(field) for field in fields if field.name in keys}
        return {name: value for name, value in defaults.items() if value is not None}


def _default_of(key: msgspec.structs.FieldInfo) -> Any:
    return key.default_factory() if callable(key.default_factory) else key.default
