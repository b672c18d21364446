"""The [image] and [input] tables of a recipe: how an image becomes the model's input."""

from typing import Annotated, Literal

from msgspec import Meta

from inspkg_packager.base import limits
from inspkg_packager.base.documents import Document, always_stored
from inspkg_packager.recipe.values import Length, Offset, Positive, require

Layout = Literal["nchw", "nhwc", "chw", "hwc"]  # with no `n`, the input has no batch axis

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
    "torch-bilinear",
    "torch-bicubic",
]


class ImageSpec(Document, frozen=True):
    """The [image] table: how an image file is decoded."""

    color: Literal["rgb", "bgr", "gray"]
    bits: Annotated[int, Meta(ge=8, le=16)] = always_stored(8)
    exif: Literal["refuse", "apply", "ignore"] = always_stored("refuse")
    alpha: Literal["refuse", "ignore"] = "refuse"
    mm_per_pixel: Annotated[float, Meta(ge=1e-9, le=1e6)] | None = None

    @property
    def channels(self) -> int:
        """Return the number of color channels."""
        return 1 if self.color == "gray" else 3


class _Step(Document, frozen=True, tag_field="op"):
    pass


class Resize(_Step, frozen=True, tag="resize"):
    """Resizes to a fixed size, or until the shorter side has a given length."""

    method: Method
    width: Length | None = None
    height: Length | None = None
    shorter: Length | None = None
    longest: Length | None = None  # with `shorter`: the most that the longer side may have

    def __post_init__(self) -> None:
        given = (bool(self.width), bool(self.height), bool(self.shorter))
        require(
            given in ((True, True, False), (False, False, True)),
            "resize needs either `width` and `height`, or `shorter`",
        )
        if self.longest:
            require(bool(self.shorter), "`longest` can be used only with `shorter`")
            require(self.longest >= (self.shorter or 0), "`longest` must not be below `shorter`")


class Letterbox(_Step, frozen=True, tag="letterbox"):
    """Resizes with the same aspect ratio, and fills the rest with one value."""

    width: Length
    height: Length
    method: Method
    fill: Annotated[float, Meta(ge=0, le=65535)]
    stride: Length | None = None  # fills only up to the next multiple of this


class CenterCrop(_Step, frozen=True, tag="center-crop"):
    """Keeps a rectangle in the center of the image."""

    width: Length
    height: Length


class Crop(_Step, frozen=True, tag="crop"):
    """Keeps a rectangle at a fixed position."""

    x: Offset
    y: Offset
    width: Length
    height: Length


class Scale(_Step, frozen=True, tag="scale"):
    """Divides every pixel value by a number."""

    divide: Positive


class Normalize(_Step, frozen=True, tag="normalize"):
    """Subtracts a mean from each channel, and divides by a standard deviation."""

    mean: tuple[Annotated[float, Meta(ge=-1e12, le=1e12)], ...]
    std: tuple[Positive, ...]


Step = Resize | Letterbox | CenterCrop | Crop | Scale | Normalize


class InputSpec(Document, frozen=True):
    """The [input] table: the model's input, and the steps that prepare an image for it."""

    name: str
    layout: Layout
    steps: tuple[Step, ...]
    size_input: str | None = None  # a second input, which takes the image's size
    size_order: Literal["width-height", "height-width"] | None = None

    def __post_init__(self) -> None:
        require(
            (self.size_input is None) == (self.size_order is None),
            "`size_input` and `size_order` must be given together",
        )
        scaled = False
        for step in self.steps:
            require(scaled or not isinstance(step, Normalize), "`normalize` must follow `scale`")
            require(not (scaled and isinstance(step, Scale)), "`scale` may appear only once")
            scaled = scaled or isinstance(step, Scale)
            if isinstance(step, Resize | Letterbox):
                require(
                    (step.width or 0) * (step.height or 0) <= limits.IMAGE_PIXELS,
                    f"the result of a step may have at most {limits.IMAGE_PIXELS:,} pixels",
                )

    @property
    def scaled(self) -> bool:
        """Return whether the steps include `scale`."""
        return any(isinstance(step, Scale) for step in self.steps)
