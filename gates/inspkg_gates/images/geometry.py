"""Keeps track of where a frame's pixels go on their way to the model, and maps positions back."""

from dataclasses import dataclass, replace

import numpy as np

from inspkg_gates.images.bounds import Bounds
from inspkg_gates.images.pixels import Array
from inspkg_packager.recipe.areas import ModelCrop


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
    """Relates positions in a processed image to positions in the frame."""

    x: ImageAxis
    y: ImageAxis

    @classmethod
    def of_size(cls, width: int, height: int) -> "Geometry":
        """Return the geometry of a frame before any step."""
        return cls(
            x=ImageAxis(full=width, length=width, seen=(0.0, width)),
            y=ImageAxis(full=height, length=height, seen=(0.0, height)),
        )

    @classmethod
    def of(cls, pixels: Array) -> "Geometry":
        """Return the geometry of these pixels before any step."""
        return cls.of_size(pixels.shape[1], pixels.shape[0])

    @property
    def size(self) -> tuple[int, int]:
        """Return the width and the height of the processed image."""
        return self.x.length, self.y.length

    @property
    def seen(self) -> Bounds:
        """Return the rectangle of the frame that the processed image shows."""
        return self.x.seen[0], self.y.seen[0], self.x.seen[1], self.y.seen[1]

    @property
    def pixel_area(self) -> float:
        """Return how many of the frame's pixels one processed pixel covers."""
        return 1 / (self.x.scale * self.y.scale)

    def resized(self, width: int, height: int) -> "Geometry":
        """Return the geometry after a resize."""
        return Geometry(self.x.resized(width), self.y.resized(height))

    def stretched_to(self, plane: Array) -> "Geometry":
        """Return the geometry of a map or a mask that covers the processed image."""
        return self.resized(plane.shape[-1], plane.shape[-2])

    def at_frame_scale(self) -> "Geometry":
        """Return the geometry after a resize back to the size of the frame's own pixels."""
        width, height = (max(1, round(axis.length / axis.scale)) for axis in (self.x, self.y))
        return self.resized(width, height)

    def window(self, left: int, top: int, width: int, height: int) -> "Geometry":
        """Return the geometry after a crop or after padding."""
        return Geometry(self.x.window(left, width), self.y.window(top, height))

    def cropped(self, crop: ModelCrop) -> "Geometry":
        """Return the geometry after a crop inside the model."""
        fine = 1_000_000  # The crop is in shares, and need not end at a pixel of the input.
        left, top, right, bottom = (round(fine * at) for at in (crop.x1, crop.y1, crop.x2, crop.y2))
        kept = self.resized(fine, fine).window(left, top, right - left, bottom - top)
        if crop.padded_back:
            return Geometry(replace(self.x, seen=kept.x.seen), replace(self.y, seen=kept.y.seen))
        return kept

    def original(self, x: float, y: float) -> tuple[float, float]:
        """Convert a point to the frame's pixels, within the part that the model sees."""
        return self.x.original(x), self.y.original(y)

    def in_frame(self, points: Array, *, clip: bool) -> Array:
        """Convert an array of x and y to the frame's pixels. `clip` keeps them in what is seen."""
        placed: Array = (points - np.array([self.x.shift, self.y.shift])) / np.array(
            [self.x.scale, self.y.scale]
        )
        return placed.clip(self.seen[:2], self.seen[2:]) if clip else placed
