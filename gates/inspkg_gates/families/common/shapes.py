"""Compares the shape of a tensor with the shape that is expected."""

from collections.abc import Sequence

TensorShape = Sequence[int | str | None]  # a name or None stands for a dynamic dimension


def fits(shape: TensorShape, wanted: Sequence[int | None]) -> bool:
    """Return whether a declared or actual shape agrees with `wanted`, where None is any size."""
    return len(shape) == len(wanted) and all(
        not isinstance(size, int) or want in (None, size)
        for size, want in zip(shape, wanted, strict=True)
    )


def shape_text(shape: TensorShape) -> str:
    """Return a shape as text, such as "1 x 3 x any x any"."""
    return " x ".join("any" if size is None else str(size) for size in shape) or "a single number"
