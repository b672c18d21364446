"""Decides whether a new model makes more mistakes than an old model on the same items."""

from collections.abc import Callable, Iterator, Sequence

from inspkg_gates.metrics.items import Item
from inspkg_packager.base.text import listing
from inspkg_packager.recipe.thresholds import Decision

_NAMES_SHOWN = 5

# Each kind is compared separately, because fewer false rejects must not excuse more escapes.
_MISTAKES: dict[str, Callable[[Item], bool]] = {
    "escapes": lambda item: item.escape,
    "false rejects": lambda item: item.false_reject,
    "good items not passed": lambda item: item.label == "good" and item.decision != Decision.OK,
    "errors": lambda item: item.error,
}


def increases(old: Sequence[Item], new: Sequence[Item]) -> Iterator[str]:
    """Describe each kind of mistake that the new model makes more often."""
    for kind, is_mistake in _MISTAKES.items():
        before = sum(map(is_mistake, old))
        now = sum(map(is_mistake, new))
        if now > before:
            names = (
                new_item.name
                for old_item, new_item in zip(old, new, strict=True)
                if is_mistake(new_item) and not is_mistake(old_item)
            )
            yield f"{kind} {before} -> {now} ({listing(names, _NAMES_SHOWN)})"


def counts(old: Sequence[Item], new: Sequence[Item]) -> str:
    """Describe how often the two models make each kind of mistake."""
    return ", ".join(
        f"{kind} {sum(map(is_mistake, old))} -> {sum(map(is_mistake, new))}"
        for kind, is_mistake in _MISTAKES.items()
    )
