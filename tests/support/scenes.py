"""Frames for tests: a lit part with sensor noise, and ways to break it."""

import numpy as np


def scene(seed, width=128, height=96, tint=None):
    """A bright disk on a darker table. `tint` gives it three channels."""
    chance = np.random.default_rng(seed)
    y, x = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    light = np.where(np.hypot(x, y) < 0.7, 150, 60) * chance.uniform(0.9, 1.1)
    pixels = light[..., None] * tint if tint else light
    return (pixels + chance.normal(0, 3, pixels.shape)).clip(0, 255).astype(np.uint8)


def noise(level, deviation, shape=(96, 128)):
    return np.random.default_rng(level).normal(level, deviation, shape).clip(0, 255).astype("u1")


def banded(frame, share, level, place=0, axis=0):
    """`share` of the rows, or of the columns, have one value. `place` runs from 0 to 1."""
    length = frame.shape[axis]
    band = round(share * length)
    start = round(place * (length - band))
    changed = frame.copy()
    changed.swapaxes(0, axis)[start : start + band] = level
    return changed
