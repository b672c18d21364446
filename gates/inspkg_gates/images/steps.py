"""Runs a recipe's steps, and keeps track of where the original image's pixels went."""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from inspkg_gates.errors import NoResult
from inspkg_gates.images.pixels import Array
from inspkg_packager.base import limits
from inspkg_packager.recipe.inputs import (
    CenterCrop,
    Crop,
    Letterbox,
    Normalize,
    Resize,
    Scale,
    Step,
)


@dataclass(frozen=True)
class ImageAxis:
    """One direction of an image on its way to the model: now = original * scale + shift."""

    full: int
    length: int
    seen: tuple[float, float]  # the range of the original that is left
    scale: float = 1.0
    shift: float = 0.0

    def resized(self, length: int) -> "ImageAxis":
        """Return the axis after a resize to `length` pixels."""
        factor = length / self.length
        return replace(self, length=length, scale=self.scale * factor, shift=self.shift * factor)

    def window(self, start: int, length: int) -> "ImageAxis":
        """Return the axis after a crop, or after padding if `start` is negative."""
        moved = replace(self, length=length, shift=self.shift - start)
        return replace(moved, seen=(moved.original(0), moved.original(length)))

    def original(self, position: float) -> float:
        """Convert a position to the original image, within the part that the model sees."""
        return min(max((float(position) - self.shift) / self.scale, self.seen[0]), self.seen[1])


@dataclass(frozen=True)
class Geometry:
    """Relates positions in a processed image to positions in the original image."""

    x: ImageAxis
    y: ImageAxis

    @classmethod
    def of(cls, pixels: Array) -> "Geometry":
        """Return the geometry of an image before any step."""
        height, width = pixels.shape[:2]
        return cls(
            x=ImageAxis(full=width, length=width, seen=(0.0, width)),
            y=ImageAxis(full=height, length=height, seen=(0.0, height)),
        )

    def resized(self, width: int, height: int) -> "Geometry":
        """Return the geometry after a resize."""
        return Geometry(self.x.resized(width), self.y.resized(height))

    def window(self, left: int, top: int, width: int, height: int) -> "Geometry":
        """Return the geometry after a crop or after padding."""
        return Geometry(self.x.window(left, width), self.y.window(top, height))

    def original(self, x: float, y: float) -> tuple[float, float]:
        """Convert a point to the pixels of the original image."""
        return self.x.original(x), self.y.original(y)

    @property
    def unseen(self) -> float:
        """Return the share of the original image that the model does not see."""
        left, right = self.x.seen
        top, bottom = self.y.seen
        return round(1 - (right - left) * (bottom - top) / (self.x.full * self.y.full), 4)


def run_steps(pixels: Array, steps: tuple[Step, ...]) -> tuple[Array, Geometry]:
    """Run the steps on an image, and return its new pixels and geometry.

    A gray image keeps one channel until a step treats the channels differently. That saves two
    thirds of the work.
    """
    geometry = Geometry.of(pixels)
    for step in steps:
        pixels, geometry = _run(step, pixels, geometry)
    return pixels, geometry


def _run(step: Step, pixels: Array, geometry: Geometry) -> tuple[Array, Geometry]:
    height, width = pixels.shape[:2]
    match step:
        case Scale():
            return pixels.astype(np.float32) / np.float32(step.divide), geometry
        case Normalize():
            return (pixels - np.array(step.mean, "f4")) / np.array(step.std, "f4"), geometry
        case Resize():
            size = _resized_size(step, width, height)
            return _resize(pixels, *size, step.method), geometry.resized(*size)
        case Letterbox():
            return _letterbox(step, pixels, geometry)
        case CenterCrop():  # torchvision rounds halves to even, as Python does
            left = round((width - step.width) / 2)
            top = round((height - step.height) / 2)
        case Crop():
            left = step.x
            top = step.y
    if not (left >= 0 and top >= 0 and left + step.width <= width and top + step.height <= height):
        raise NoResult(
            f"The image is too small. The recipe's {step.width} x {step.height} crop at "
            f"({left}, {top}) does not fit in {width} x {height} pixels."
        )
    cropped = pixels[top : top + step.height, left : left + step.width]
    return cropped, geometry.window(left, top, step.width, step.height)


def _resized_size(step: Resize, width: int, height: int) -> tuple[int, int]:
    if step.width and step.height:
        return step.width, step.height
    assert step.shorter
    longer = int(step.shorter * max(width, height) / min(width, height))  # torchvision truncates
    if longer * step.shorter > limits.IMAGE_PIXELS:
        raise NoResult(
            "The image would be too large after the resize step. "
            f"The limit is {limits.IMAGE_PIXELS:,} pixels."
        )
    return (step.shorter, longer) if width <= height else (longer, step.shorter)


def _letterbox(step: Letterbox, pixels: Array, geometry: Geometry) -> tuple[Array, Geometry]:
    height, width = pixels.shape[:2]
    ratio = min(step.width / width, step.height / height)
    width = max(1, round(width * ratio))
    height = max(1, round(height * ratio))
    left = (step.width - width) // 2
    top = (step.height - height) // 2
    canvas = np.full((step.height, step.width, pixels.shape[2]), step.fill, pixels.dtype)
    canvas[top : top + height, left : left + width] = _resize(pixels, width, height, step.method)
    return canvas, geometry.resized(width, height).window(-left, -top, step.width, step.height)


def _resize(pixels: Array, width: int, height: int, method: str) -> Array:
    library, name = method.split("-", 1)
    name = name.upper().replace("-", "_")
    if library == "opencv":
        import cv2  # noqa: PLC0415 (slow to load)

        flag = getattr(cv2, f"INTER_{name}")
        source = np.ascontiguousarray(pixels)
        return np.atleast_3d(cv2.resize(source, (width, height), interpolation=flag))
    # Pillow has no 16-bit color, so each channel is resized alone, and 16 bits as floats.
    deep = pixels.dtype == np.uint16
    planes = np.moveaxis(pixels.astype(np.float32) if deep else pixels, 2, 0)
    resample = Image.Resampling[name]
    images = (Image.fromarray(plane).resize((width, height), resample) for plane in planes)
    resized: Array = np.dstack([np.asarray(image) for image in images])
    return resized.round().clip(0, 65535).astype(np.uint16) if deep else resized
