"""Upright rectangles, and what they have in common."""

from collections.abc import Sequence

Bounds = tuple[float, float, float, float]
"""x1, y1, x2 and y2."""


def common(a: Bounds, b: Bounds) -> Bounds:
    """Return what two rectangles have in common. It is inside out if they do not meet."""
    return max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])


def around(boxes: Sequence[Bounds]) -> Bounds:
    """Return the smallest rectangle that contains all the others."""
    x1, y1, x2, y2 = zip(*boxes, strict=True)
    return min(x1), min(y1), max(x2), max(y2)


def area(box: Bounds) -> float:
    """Return the area of a rectangle, or 0 if it is inside out."""
    return max(0.0, box[2] - box[0]) * max(0.0, box[3] - box[1])
