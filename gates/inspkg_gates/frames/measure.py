"""Measures a frame from a sample of its pixels. docs/formats/frames.md defines each number.

Packages contain limits for these numbers, so their definitions must not change. Between two runs
of a model the processor's caches are cold, so the time depends on the number of NumPy calls.
"""

from functools import lru_cache
from itertools import groupby
from math import dist, sqrt

import numpy as np

from inspkg_gates.images.pixels import Array
from inspkg_packager.package.frames import Band, BandDirection, FrameMeasures

_GRID = 32  # rows and columns of the sample
_BLOCKS = 8  # in each direction. A block's mean keeps the picture and removes most sensor noise.
_BAND_LINES = 64  # lines that are searched for a blank band
_BAND_POINTS = 1024  # at most, on each of those lines
_THINNEST_BAND = 4  # pixels

_BLOCK_POINTS = (_GRID // _BLOCKS) ** 2
_BLOCK_OF_LINE = np.arange(_GRID) * _BLOCKS // _GRID
_BLOCK_OF_POINT = np.add.outer(_BLOCK_OF_LINE * _BLOCKS, _BLOCK_OF_LINE).ravel()
_ONE_LINE = b"\1" * (_GRID - 1)


def measure_frame(pixels: Array, bits: int) -> FrameMeasures:
    """Measure height x width x channels, before any conversion to the recipe's color."""
    height, width, channels = pixels.shape
    sample = _sample(pixels)
    gray = sample.ravel() if channels == 1 else sample.sum(axis=2).ravel()
    white = channels * (2**bits - 1)
    brightness, contrast = _levels(gray, white)
    return FrameMeasures(
        width=width,
        height=height,
        brightness=brightness,
        contrast=contrast,
        color=None if channels == 1 else _color_share(sample),
        bands=_bands(pixels, gray, white),
        used_bits=int(np.bitwise_or.reduce(sample, axis=None)) if bits > 8 else 0,
    )


def _sample(pixels: Array) -> Array:
    rows = _positions(pixels.shape[0])
    columns = _positions(pixels.shape[1])
    if pixels.flags.c_contiguous:  # `take` is faster, but would copy all of any other array.
        return pixels.take(rows, axis=0).take(columns, axis=1)
    return pixels[rows[:, None], columns]


@lru_cache(maxsize=1024)
def _positions(length: int) -> Array:
    """Return one position in each 32nd of the length, unevenly, so no pattern matches them."""
    places = (_GRID * i + i * (i + 1) // 2 % _GRID for i in range(_GRID))
    return np.array([place * length // _GRID**2 for place in places])


def _levels(gray: Array, white: int) -> tuple[float, float]:
    """Return the brightness and the contrast, in percent of white."""
    points = gray.astype(np.float64)
    sums = np.bincount(_BLOCK_OF_POINT, weights=points).tolist()
    mean = sum(sums) / _GRID**2
    between_blocks = dist(sums, [mean * _BLOCK_POINTS] * len(sums)) / (_BLOCKS * _BLOCK_POINTS)
    between_points = sqrt(float(points.dot(points)) / _GRID**2 - mean**2)
    # Fine stripes can vanish from the blocks, so a part of the points' deviation counts too.
    contrast = max(between_blocks, between_points / 4)
    return _percent(mean / white), _percent(contrast / white)


def _percent(share: float) -> float:
    return round(share * 1_000_000) / 10_000


def _color_share(sample: Array) -> float:
    colored = (sample[..., 0] != sample[..., 1]) | (sample[..., 1] != sample[..., 2])
    return _percent(int(np.count_nonzero(colored)) / _GRID**2)


def _bands(pixels: Array, gray: Array, white: int) -> tuple[Band, ...]:
    """Return the frame's blank bands. The search starts only if the sample has a blank line."""
    bands = []
    same_beside = gray[1:] == gray[:-1]
    if _has_blank_line(same_beside.tobytes(), stride=_GRID):
        bands += _row_bands(pixels, "rows", white)
    same_below = (gray[_GRID:] == gray[:-_GRID]).reshape(-1, _GRID)
    if _has_blank_line(same_below.tobytes("F"), stride=_GRID - 1):
        bands += _row_bands(pixels.swapaxes(0, 1), "columns", white)
    return tuple(bands)


def _has_blank_line(same: bytes, stride: int) -> bool:
    """Find a blank line. `same` says for each point, line by line, if the next one equals it."""
    if _ONE_LINE not in same:  # This quick test is enough for nearly every frame.
        return False
    return any(same.startswith(_ONE_LINE, start) for start in range(0, len(same), stride))


def _row_bands(pixels: Array, direction: BandDirection, white: int) -> list[Band]:
    """Return, for each value, the widest band of rows that have only that value."""
    height, width = pixels.shape[:2]
    rows = (2 * np.arange(_BAND_LINES) + 1) * height // (2 * _BAND_LINES)
    lines = pixels[rows, :: -(-width // _BAND_POINTS)]
    are_blank = (lines[:, 1:] == lines[:, :-1]).all(axis=(1, 2))
    # The first column shows where the value changes between two of these rows, as in stripes.
    column = pixels[:, 0]
    changes = np.flatnonzero((column[1:] != column[:-1]).any(axis=1))
    stretches = np.searchsorted(changes, rows)
    stretch_of_row = np.where(are_blank, stretches, -1).tolist()
    values = lines[:, 0].sum(axis=1).tolist()
    widest: dict[int, float] = {}
    for (stretch, value), run in groupby(zip(stretch_of_row, values, strict=True)):
        share = len(list(run)) / _BAND_LINES
        if stretch >= 0 and share * height >= _THINNEST_BAND:
            widest[value] = max(widest.get(value, 0), share)
    return [
        Band(direction=direction, level=_percent(value / white), share=_percent(share))
        for value, share in widest.items()
    ]
