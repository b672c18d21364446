"""Compares the shape of a tensor with the shape that is expected."""

from collections.abc import Sequence

from inspkg_packager.base.errors import BadInput

TensorShape = Sequence[int | str | None]  # a name or None stands for a free dimension


def misfit(cause: str, next_step: str = "") -> BadInput:
    return BadInput(f"The model does not fit its recipe: {cause}", next_step)


def fits(shape: TensorShape, wanted: Sequence[int | None]) -> bool:
    """Whether a declared or actual shape agrees with `wanted`, where None is any size."""
    return len(shape) == len(wanted) and all(
        not isinstance(size, int) or want in (None, size)
        for size, want in zip(shape, wanted, strict=True)
    )


def shape_text(shape: TensorShape) -> str:
    return " x ".join("any" if size is None else str(size) for size in shape) or "a single number"
