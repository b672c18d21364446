"""The array type for pixels: height x width x channels, with one channel for gray."""

from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]

LARGE_PIXELS = 8_000_000
_STRIP_PIXELS = 500_000


def is_large(pixels: Array) -> bool:
    """Return whether an image is so large that no step should copy all of it."""
    return bool(pixels.shape[0] * pixels.shape[1] > LARGE_PIXELS)


def strips(pixels: Array) -> Iterator[slice]:
    """Divide an image's rows into strips that are small enough to copy."""
    rows = max(1, _STRIP_PIXELS // pixels.shape[1])
    return (slice(top, top + rows) for top in range(0, len(pixels), rows))
