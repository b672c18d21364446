"""Puts lists, counts and suggestions into words for a message."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_TEXT_AND_NUMBER = re.compile(r"([^0-9]*)0*([0-9]*)")


def listing(items: Iterable[object], most: int = 10) -> str:
    """Join the first `most` items with commas, and say how many more there are."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 image" or "2 images"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def natural_key(name: str) -> list[tuple[str, int, str]]:
    """Return a key for sorting, with which line2 comes before line10."""
    return [(text, len(digits), digits) for text, digits in _TEXT_AND_NUMBER.findall(name)]


def in_natural_order(names: Iterable[str]) -> list[str]:
    """Sort names as people do."""
    return sorted(names, key=natural_key)


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return a next step for an unknown name: the closest known name, or all known names."""
    names = sorted(known)
    if close := get_close_matches(word, names, n=1, cutoff=0.75):
        return f"Did you mean {close[0]}?"
    return f"Choose from: {listing(names, 20)}." if names else ""
