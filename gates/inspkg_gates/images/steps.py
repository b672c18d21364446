"""Runs a recipe's steps on an image."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from inspkg_gates.errors import NoResult
from inspkg_gates.images.geometry import Geometry
from inspkg_gates.images.pixels import Array
from inspkg_gates.images.resizing import resize, resize_converted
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

_ValueSteps = Sequence[Scale | Normalize]


def run_steps(pixels: Array, steps: Sequence[Step], geometry: Geometry) -> tuple[Array, Geometry]:
    """Run the steps on an image, and return its new pixels and geometry.

    A gray image keeps one channel until a step treats the channels differently. That saves two
    thirds of the work. `scale` and `normalize` wait until a resize needs them, which saves memory.
    """
    waiting: list[Scale | Normalize] = []
    for step in steps:
        if isinstance(step, Scale | Normalize):
            waiting.append(step)
        elif isinstance(step, Crop | CenterCrop):
            pixels, geometry = _crop(step, pixels, geometry)
        else:
            before = geometry.size
            size = _resized_size(step, *before)
            pixels = _resize(pixels, waiting, size, step.method)
            geometry = geometry.resized(*size)
            waiting = []
            if isinstance(step, Letterbox):
                pixels, geometry = _pad(pixels, geometry, padded_size(step, *before), step.fill)
    return _change_values(waiting, pixels), geometry


def padded_size(step: Letterbox, width: int, height: int) -> tuple[int, int]:
    """Return the width and the height of an image after a letterbox step."""
    if not step.stride:
        return step.width, step.height
    width, height = _resized_size(step, width, height)
    return width + (step.width - width) % step.stride, height + (step.height - height) % step.stride


def _resized_size(step: Resize | Letterbox, width: int, height: int) -> tuple[int, int]:
    """Return the width and the height of an image after a resize, before any padding."""
    if isinstance(step, Letterbox):
        ratio = min(step.width / width, step.height / height)
        return max(1, round(width * ratio)), max(1, round(height * ratio))
    if step.width and step.height:
        return step.width, step.height
    shorter, longer = _resized_sides(step, min(width, height), max(width, height))
    if longer * shorter > limits.IMAGE_PIXELS:
        raise NoResult(
            "The image would be too large after the resize step. "
            f"The limit is {limits.IMAGE_PIXELS:,} pixels."
        )
    return (shorter, longer) if width <= height else (longer, shorter)


def _resized_sides(step: Resize, low: int, high: int) -> tuple[int, int]:
    """Round as torchvision does, or with `longest` as the DETR processor of transformers does."""
    assert step.shorter
    shorter: float = step.shorter
    if step.longest and high / low * shorter > step.longest:
        shorter = step.longest * low / high
    if round(shorter) == low:
        return low, high
    return max(1, round(shorter)), int(shorter * high / low)


def _change_values(steps: _ValueSteps, pixels: Array) -> Array:
    for step in steps:
        if isinstance(step, Scale):
            pixels = pixels.astype(np.float32) / np.float32(step.divide)
        else:
            pixels = (pixels - np.array(step.mean, "f4")) / np.array(step.std, "f4")
    return pixels


def _resize(pixels: Array, waiting: _ValueSteps, size: tuple[int, int], method: str) -> Array:
    if waiting:
        return resize_converted(pixels, partial(_change_values, waiting), *size, method)
    return resize(pixels, *size, method)


def _crop(step: Crop | CenterCrop, pixels: Array, geometry: Geometry) -> tuple[Array, Geometry]:
    width, height = geometry.size
    if isinstance(step, Crop):
        left = step.x
        top = step.y
    else:  # torchvision rounds halves to even, as Python does
        left = round((width - step.width) / 2)
        top = round((height - step.height) / 2)
    if not (left >= 0 and top >= 0 and left + step.width <= width and top + step.height <= height):
        raise NoResult(
            f"The image is too small. The recipe's {step.width} x {step.height} crop at "
            f"({left}, {top}) does not fit in {width} x {height} pixels."
        )
    cropped = pixels[top : top + step.height, left : left + step.width]
    return cropped, geometry.window(left, top, step.width, step.height)


def _pad(
    pixels: Array, geometry: Geometry, size: tuple[int, int], fill: float
) -> tuple[Array, Geometry]:
    width, height = geometry.size
    left = (size[0] - width) // 2
    top = (size[1] - height) // 2
    canvas = np.full((size[1], size[0], pixels.shape[2]), fill, pixels.dtype)
    canvas[top : top + height, left : left + width] = pixels
    return canvas, geometry.window(-left, -top, *size)
