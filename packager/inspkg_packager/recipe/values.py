"""The kinds of number that a recipe holds, and how a wrong value is refused."""

from typing import Annotated

from msgspec import Meta

Length = Annotated[int, Meta(ge=1, le=1_000_000)]

Offset = Annotated[int, Meta(ge=0)]

Share = Annotated[float, Meta(ge=0, le=1)]

Positive = Annotated[float, Meta(gt=0, le=1e12)]


def require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)
