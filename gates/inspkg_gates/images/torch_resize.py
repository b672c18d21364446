"""PyTorch's antialiased resize of 8-bit images, which a line PC must do without PyTorch.

It has Pillow's filters, but rounds their weights to 16 bits. The difference from Pillow is at most
one gray level in each pass, and that is enough to move a detector's scores by 0.02 or more.
"""

from functools import lru_cache

import numpy as np

from inspkg_gates.images.pixels import Array, strips

_RADIUS = {"bilinear": 1, "bicubic": 2}
_MOST_BITS = 22
_BLOCK = 16  # output lines for each matrix product

_Block = tuple[slice, Array]  # some input lines, and their weights for each output line


def resize_like_torch(pixels: Array, width: int, height: int, name: str) -> Array:
    """Resize an 8-bit image, first its rows and then its columns."""
    if width != pixels.shape[1]:
        parts = (_resize_lines(pixels[rows].swapaxes(0, 1), width, name) for rows in strips(pixels))
        pixels = np.hstack(list(parts)).swapaxes(0, 1)
    return pixels if height == len(pixels) else _resize_lines(pixels, height, name)


def _resize_lines(pixels: Array, length: int, name: str) -> Array:
    """Resize the first axis. The sums are whole numbers, so float64 gives them exactly."""
    blocks, unit = _weights(len(pixels), length, name)
    sums = (np.tensordot(weights, pixels[lines], axes=1) for lines, weights in blocks)
    return np.vstack([np.floor(each / unit + 0.5).clip(0, 255).astype(np.uint8) for each in sums])


@lru_cache(maxsize=32)
def _weights(source: int, length: int, name: str) -> tuple[list[_Block], int]:
    """Return the rounded weights in blocks, and the number that stands for a weight of 1."""
    step = source / length
    stretch = max(step, 1.0)
    reach = _RADIUS[name] * stretch
    blocks = []
    for first in range(0, length, _BLOCK):
        centers = step * (np.arange(first, min(first + _BLOCK, length)) + 0.5)
        start = max(int(centers[0] - reach + 0.5), 0)
        stop = min(int(centers[-1] + reach + 0.5), source)
        distances = np.abs(np.arange(start, stop) - centers[:, None] + 0.5) * (1 / stretch)
        weights = _filter(distances, name)
        blocks.append((slice(start, stop), weights / weights.sum(axis=1, keepdims=True)))
    largest = max(weights.max() for _, weights in blocks)
    too_large = (bits for bits in range(_MOST_BITS) if int(0.5 + largest * 2 ** (bits + 1)) >> 15)
    unit = 2 ** next(too_large, _MOST_BITS)
    return [(lines, np.trunc(w * unit + np.copysign(0.5, w))) for lines, w in blocks], unit


def _filter(distance: Array, name: str) -> Array:
    if name == "bilinear":
        return np.asarray((1 - distance).clip(0))
    near = (1.5 * distance - 2.5) * distance**2 + 1
    far = ((-0.5 * distance + 2.5) * distance - 4) * distance + 2
    return np.asarray(np.select([distance < 1, distance < 2], [near, far]))
