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
    seen: tuple[float, float]  # the stretch of the original that is left
    scale: float = 1.0
    shift: float = 0.0

    def resized(self, length: int) -> "ImageAxis":
        factor = length / self.length
        return replace(self, length=length, scale=self.scale * factor, shift=self.shift * factor)

    def window(self, start: int, length: int) -> "ImageAxis":
        """A crop, or padding if `start` is negative."""
        moved = replace(self, length=length, shift=self.shift - start)
        return replace(moved, seen=(moved.original(0), moved.original(length)))

    def original(self, position: float) -> float:
        return min(max((float(position) - self.shift) / self.scale, self.seen[0]), self.seen[1])


@dataclass(frozen=True)
class Geometry:
    x: ImageAxis
    y: ImageAxis

    @classmethod
    def of(cls, pixels: Array) -> "Geometry":
        height, width = pixels.shape[:2]
        return cls(ImageAxis(width, width, (0.0, width)), ImageAxis(height, height, (0.0, height)))

    def resized(self, width: int, height: int) -> "Geometry":
        return Geometry(self.x.resized(width), self.y.resized(height))

    def window(self, left: int, top: int, width: int, height: int) -> "Geometry":
        return Geometry(self.x.window(left, width), self.y.window(top, height))

    def original(self, x: float, y: float) -> tuple[float, float]:
        return self.x.original(x), self.y.original(y)

    @property
    def unseen(self) -> float:
        (left, right), (top, bottom) = self.x.seen, self.y.seen
        return round(1 - (right - left) * (bottom - top) / (self.x.full * self.y.full), 4)


def run_steps(pixels: Array, steps: tuple[Step, ...]) -> tuple[Array, Geometry]:
    """Gray stays one channel until a step tells the channels apart: a third of the work."""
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
            left, top = round((width - step.width) / 2), round((height - step.height) / 2)
        case Crop():
            left, top = step.x, step.y
    if not (left >= 0 and top >= 0 and left + step.width <= width and top + step.height <= height):
        raise NoResult(
            f"The {step.width} x {step.height} crop at ({left}, {top}) does not fit in "
            f"{width} x {height} pixels."
        )
    cropped = pixels[top : top + step.height, left : left + step.width]
    return cropped, geometry.window(left, top, step.width, step.height)


def _resized_size(step: Resize, width: int, height: int) -> tuple[int, int]:
    if step.width and step.height:
        return step.width, step.height
    assert step.shorter
    longer = int(step.shorter * max(width, height) / min(width, height))  # torchvision truncates
    if longer * step.shorter > limits.IMAGE_PIXELS:
        raise NoResult(f"Resized, the image would have over {limits.IMAGE_PIXELS:,} pixels.")
    return (step.shorter, longer) if width <= height else (longer, step.shorter)


def _letterbox(step: Letterbox, pixels: Array, geometry: Geometry) -> tuple[Array, Geometry]:
    height, width = pixels.shape[:2]
    ratio = min(step.width / width, step.height / height)
    width, height = max(1, round(width * ratio)), max(1, round(height * ratio))
    left, top = (step.width - width) // 2, (step.height - height) // 2
    canvas = np.full((step.height, step.width, pixels.shape[2]), step.fill, pixels.dtype)
    canvas[top : top + height, left : left + width] = _resize(pixels, width, height, step.method)
    return canvas, geometry.resized(width, height).window(-left, -top, step.width, step.height)


def _resize(pixels: Array, width: int, height: int, method: str) -> Array:
    library, name = method.split("-", 1)
    name = name.upper().replace("-", "_")
    if library == "opencv":
        import cv2

        flag = getattr(cv2, f"INTER_{name}")
        source = np.ascontiguousarray(pixels)
        return np.atleast_3d(cv2.resize(source, (width, height), interpolation=flag))
    # Pillow has no deep color, so channels go one by one, and 16 bits go as floats.
    deep = pixels.dtype == np.uint16
    planes = np.moveaxis(pixels.astype(np.float32) if deep else pixels, 2, 0)
    resample = Image.Resampling[name]
    images = (Image.fromarray(plane).resize((width, height), resample) for plane in planes)
    resized: Array = np.dstack([np.asarray(image) for image in images])
    return resized.round().clip(0, 65535).astype(np.uint16) if deep else resized
