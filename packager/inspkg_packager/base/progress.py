"""Lets long work report its progress, without knowing how the progress is shown."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Protocol, TypeVar

T = TypeVar("T")

sign_of_life: ContextVar[Callable[[], None]] = ContextVar("sign_of_life", default=lambda: None)
"""Is called after each disk access, so that a watcher can see that slow work has not stopped."""


class Progress(Protocol):
    """Shows the progress of a loop."""

    def __call__(self, items: Iterable[T], title: str, total: int) -> Iterable[T]:
        """Yield the same items, and show how many of `total` are done."""


def silent(items: Iterable[T], title: str, total: int) -> Iterable[T]:
    """Return the items, and show no progress."""
    return items
