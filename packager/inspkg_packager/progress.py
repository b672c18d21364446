"""How long work reports its progress, without knowing who watches."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

T = TypeVar("T")


class Progress(Protocol):
    def __call__(self, items: Iterable[T], title: str, total: int) -> Iterable[T]: ...


def silent(items: Iterable[T], title: str, total: int) -> Iterable[T]:
    return items
