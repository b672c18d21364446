"""Chooses between the training, validation and test images of a dataset."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Literal, TypeVar

from inspkg_gates.tables.table import column_name
from inspkg_packager.base.text import listing

Use = Literal["training", "tuning", "evaluation"]  # A golden set is read as for evaluation.
Split = Literal["training", "validation", "test"]

_T = TypeVar("_T")

_WORDS: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "training"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing", "test_public", "holdout"), "test"),
}
_ORDER: dict[Use, tuple[Split, ...]] = {
    "training": ("training", "validation", "test"),
    "tuning": ("validation", "test", "training"),
    "evaluation": ("test", "validation", "training"),
}


def split_of(word: str) -> Split | None:
    """Return the split that a folder name or a cell means, such as val, val2017 or Split.VAL."""
    return _WORDS.get(re.sub(r"^split\.|(20\d\d|\.)$", "", column_name(word)))


def choose_split(use: Use, splits: Collection[Split], only_good: Collection[Split] = ()) -> Split:
    """Choose among the splits that exist. A split with only good images cannot tune a threshold."""
    chosen = next(split for split in _ORDER[use] if split in splits)
    if use == "tuning" and chosen in only_good and "test" in splits and "test" not in only_good:
        return "test"
    return chosen


def wrong_split(use: Use, split: Split) -> list[str]:
    """Return a warning if the only split of a dataset was not meant for this use."""
    if use == "training" and split != "training":
        return [f"These images are marked as {split} images, and not as training images."]
    if use != "training" and split == "training":
        return ["These images are marked as training images. Results on the line may be worse."]
    return []


def in_one_split(
    use: Use, marked: Sequence[tuple[_T, Split | None, bool]]
) -> tuple[list[_T], list[str]]:
    """Return the items for a use, and warnings.

    Each item comes with its split, and with whether it is defective. An item with no split stays.
    """
    counts = Counter(split for _, split, _ in marked if split)
    if not counts:
        return [item for item, _, _ in marked], []
    with_defects = {split for _, split, is_defective in marked if is_defective}
    chosen = choose_split(use, counts, only_good=counts.keys() - with_defects)
    warnings = wrong_split(use, chosen)
    kept = {chosen}
    has_unmarked = counts.total() < len(marked)
    if has_unmarked and warnings:  # The items with no split are better than the wrong split.
        kept.clear()
        warnings.clear()
    if others := [f"{count:,} for {split}" for split, count in counts.items() if split not in kept]:
        warnings.append(f"Left out the images of the other splits: {listing(others)}.")
    return [item for item, split, _ in marked if split is None or split in kept], warnings
