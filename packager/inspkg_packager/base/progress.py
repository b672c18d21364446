"""How long work reports its progress, without knowing who watches."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Protocol, TypeVar

T = TypeVar("T")

sign_of_life: ContextVar[Callable[[], None]] = ContextVar("sign_of_life", default=lambda: None)
"""Called whenever a disk has answered, so that a watcher can tell slow work from a stall."""


class Progress(Protocol):
    def __call__(self, items: Iterable[T], title: str, total: int) -> Iterable[T]: ...


def silent(items: Iterable[T], title: str, total: int) -> Iterable[T]:
    return items
