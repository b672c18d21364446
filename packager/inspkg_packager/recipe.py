"""A recipe: the model, and how an image becomes a score. docs/recipe.md describes each key."""

import re
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from inspkg_packager import identity, limits
from inspkg_packager.documents import Document, always_stored

Length = Annotated[int, Meta(ge=1, le=1_000_000)]
Offset = Annotated[int, Meta(ge=0)]
Share = Annotated[float, Meta(ge=0, le=1)]
Positive = Annotated[float, Meta(gt=0, le=1e12)]
Layout = Literal["nchw", "nhwc"]
Values = Literal["logits", "probabilities"]
Method = Literal[
    "pillow-bilinear",
    "pillow-bicubic",
    "pillow-nearest",
    "pillow-box",
    "pillow-hamming",
    "pillow-lanczos",
    "pillow-mks2013",
    "pillow-mks2021",
    "opencv-linear",
    "opencv-area",
    "opencv-cubic",
    "opencv-nearest",
    "opencv-lanczos4",
    "opencv-linear-exact",
    "opencv-nearest-exact",
]


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


class ImageSpec(Document, frozen=True):
    color: Literal["rgb", "bgr", "gray"]
    bits: Annotated[int, Meta(ge=8, le=16)] = always_stored(8)
    exif: Literal["refuse", "apply", "ignore"] = always_stored("refuse")

    @property
    def channels(self) -> int:
        return 1 if self.color == "gray" else 3


class _Step(Document, frozen=True, tag_field="op"):
    pass


class Resize(_Step, frozen=True, tag="resize"):
    method: Method
    width: Length | None = None
    height: Length | None = None
    shorter: Length | None = None

    def __post_init__(self) -> None:
        given = (bool(self.width), bool(self.height), bool(self.shorter))
        _require(
            given in ((True, True, False), (False, False, True)),
            "resize takes either `width` and `height`, or `shorter`",
        )


class Letterbox(_Step, frozen=True, tag="letterbox"):
    width: Length
    height: Length
    method: Method
    fill: Annotated[float, Meta(ge=0, le=65535)]


class CenterCrop(_Step, frozen=True, tag="center-crop"):
    width: Length
    height: Length


class Crop(_Step, frozen=True, tag="crop"):
    x: Offset
    y: Offset
    width: Length
    height: Length


class Scale(_Step, frozen=True, tag="scale"):
    divide: Positive


class Normalize(_Step, frozen=True, tag="normalize"):
    mean: tuple[Annotated[float, Meta(ge=-1e12, le=1e12)], ...]
    std: tuple[Positive, ...]


Step = Resize | Letterbox | CenterCrop | Crop | Scale | Normalize


class InputSpec(Document, frozen=True):
    name: str
    layout: Layout
    steps: tuple[Step, ...]

    def __post_init__(self) -> None:
        scaled = False
        for step in self.steps:
            _require(scaled or not isinstance(step, Normalize), "`normalize` must follow `scale`")
            _require(not (scaled and isinstance(step, Scale)), "`scale` may stand only once")
            scaled = scaled or isinstance(step, Scale)
            if isinstance(step, Resize | Letterbox):
                _require(
                    (step.width or 0) * (step.height or 0) <= limits.IMAGE_PIXELS,
                    f"a step may make at most {limits.IMAGE_PIXELS:,} pixels",
                )

    @property
    def scaled(self) -> bool:
        return any(isinstance(step, Scale) for step in self.steps)


class _Output(Document, frozen=True, tag_field="task"):
    name: str

    @property
    def task(self) -> str:
        return str(self.__struct_config__.tag)


class Anomaly(_Output, frozen=True, tag="anomaly"):
    map: str | None = None


class Classification(_Output, frozen=True, tag="classification"):
    values: Values
    classes: Annotated[tuple[str, ...], Meta(min_length=1)]
    good: tuple[str, ...] = always_stored(())

    def __post_init__(self) -> None:
        _check_classes(self.classes, self.good)
        _require(
            len(self.classes) == 1 or 0 < len(self.good) < len(self.classes),
            "`good` must name some of the `classes`, but not all",
        )


class Detection(_Output, frozen=True, tag="detection"):
    format: Literal["yolov8", "yolov5", "boxes"]
    classes: Annotated[tuple[str, ...], Meta(min_length=1)]
    min_confidence: Annotated[float, Meta(gt=0, lt=1)] = always_stored(0.05)
    nms_iou: Share = always_stored(0.7)

    def __post_init__(self) -> None:
        _check_classes(self.classes, ())


class Segmentation(_Output, frozen=True, tag="segmentation"):
    values: Values
    classes: Annotated[tuple[str, ...], Meta(min_length=1)] = always_stored(("defect",))
    good: tuple[str, ...] | None = always_stored(None)
    min_pixels: Annotated[int, Meta(ge=1)] = always_stored(1)

    def __post_init__(self) -> None:
        _check_classes(self.classes, self.good or ())
        _require(
            len(self.classes) == 1 or self.good is not None,
            "with several `classes`, `good` must name the background (or be [] if there is none)",
        )
        _require(len(self.good or ()) < len(self.classes), "one class at least must be a defect")


Output = Anomaly | Classification | Detection | Segmentation


class GateLimits(Document, frozen=True):
    score_tolerance: Annotated[float, Meta(ge=0, lt=1)] = always_stored(0.01)
    max_escape_rate: Share | None = always_stored(None)
    max_false_reject_rate: Share | None = always_stored(None)
    max_review_rate: Share | None = always_stored(None)
    min_defects: Annotated[int, Meta(ge=1)] | None = always_stored(None)
    takt_ms: Positive | None = always_stored(None)
    allowance_ms: Annotated[float, Meta(ge=0, le=1e12)] | None = always_stored(None)
    no_worse_than: Annotated[str, Meta(min_length=1)] | None = always_stored(None)  # a site

    def reproduces(self, reference: float, score: float) -> bool:
        return abs(score - reference) <= self.score_tolerance * max(1.0, abs(reference))


class PartSpec(Document, frozen=True):
    views: tuple[str, ...] = always_stored(())
    pattern: str | None = always_stored(None)

    def __post_init__(self) -> None:
        _require(len(set(self.views)) == len(self.views), "`views` names a view twice")
        if self.pattern is not None:
            try:
                groups = re.compile(self.pattern).groupindex
            except (re.error, OverflowError, RecursionError) as error:
                raise ValueError(f"`pattern` is not a regular expression: {error}") from error
            _require(
                "part" in groups and "view" in groups,
                "`pattern` must capture part and view, as in '(?P<part>.+)_(?P<view>[^_.]+)'",
            )


class FrameSpec(Document, frozen=True):
    """In which ways a frame must be like the golden frames."""

    size: Literal["golden", "any"] = "golden"
    color: Literal["golden", "any"] = "golden"
    levels: Literal["golden", "any"] = "golden"


class RuntimeSpec(Document, frozen=True):
    optimization: Literal["all", "extended", "basic", "none"] = always_stored("all")


class Recipe(Document, frozen=True):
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

    def __post_init__(self) -> None:
        for step in self.input.steps:
            if isinstance(step, Normalize):
                _require(
                    len(step.mean) == len(step.std) == self.image.channels,
                    f"`normalize` needs {self.image.channels} `mean` and `std` values "
                    f"for color {self.image.color}",
                )
            if isinstance(step, Letterbox):
                _require(step.fill < 2**self.image.bits, "`fill` is more than `bits` can hold")

    @property
    def defect_classes(self) -> tuple[str, ...]:
        """The classes that can have a threshold of their own."""
        match self.output:
            case Anomaly():
                return ()
            case Detection(classes=classes):
                return classes
            case output:
                return tuple(name for name in output.classes if name not in (output.good or ()))

    @property
    def pipeline(self) -> dict[str, Any]:
        """All that leads from an image to a score, but for the model and the score keys."""
        return identity.pipeline_of(msgspec.to_builtins(self))

    @property
    def score_keys(self) -> dict[str, float]:
        return identity.score_keys_of(msgspec.to_builtins(self))

    @property
    def quantity_keys(self) -> dict[str, float]:
        """The score keys that change what the score is. Suppression never drops the best box."""
        return {key: value for key, value in self.score_keys.items() if key != "nms_iou"}

    @property
    def frame_keys(self) -> dict[str, float]:
        """The [frames] keys that are "any", as they are recorded beside thresholds."""
        return identity.frame_keys_of({"frames": msgspec.to_builtins(self.frames)})

    @property
    def threshold_keys(self) -> dict[str, float]:
        gate = msgspec.structs.asdict(self.gate)
        if site := gate.pop("no_worse_than"):
            gate[f"no_worse_than.{site}"] = 1
        gate_keys = {key: value for key, value in gate.items() if value is not None}
        return self.score_keys | self.frame_keys | gate_keys

    @property
    def default_threshold_keys(self) -> dict[str, float]:
        fields = (*msgspec.structs.fields(self.output), *msgspec.structs.fields(self.gate))
        keys = self.threshold_keys
        defaults = {f.name: _default_of(f) for f in fields if f.name in keys}
        return {name: value for name, value in defaults.items() if value is not None}


def _default_of(key: msgspec.structs.FieldInfo) -> Any:
    return key.default_factory() if callable(key.default_factory) else key.default


def _check_classes(classes: tuple[str, ...], good: tuple[str, ...]) -> None:
    _require(len(set(classes)) == len(classes), "`classes` names a class twice")
    _require(len(set(good)) == len(good), "`good` names a class twice")
    for name in good:
        _require(name in classes, f"`good` names {name!r}, which is not among the `classes`")
