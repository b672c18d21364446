"""Defines the kinds of number in a recipe, and how a wrong value is refused."""

from typing import Annotated

from msgspec import Meta

Length = Annotated[int, Meta(ge=1, le=1_000_000)]

Offset = Annotated[int, Meta(ge=0)]

Share = Annotated[float, Meta(ge=0, le=1)]

Positive = Annotated[float, Meta(gt=0, le=1e12)]


def require(condition: bool, message: str) -> None:
    """Raise ValueError unless the condition is true. msgspec adds the key to the message."""
    if not condition:
        raise ValueError(message)
