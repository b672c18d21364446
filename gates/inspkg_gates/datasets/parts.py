"""Groups images into parts. A part gets the worst decision of its views."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from inspkg_gates.datasets.samples import Sample
from inspkg_gates.errors import NoResult, PatternTooSlow
from inspkg_packager.base import limits
from inspkg_packager.base.text import listing
from inspkg_packager.recipe.schema import PartSpec
from inspkg_packager.recipe.thresholds import Decision, worst


def part_and_view(pattern: str, file_name: str) -> tuple[str, str]:
    """Read the part and the view from a file name, with the recipe's pattern."""
    import regex  # noqa: PLC0415 (slow to load, and most recipes have no pattern)

    try:  # Python's own re has no time limit, and some patterns need years for one name.
        found = regex.search(pattern, file_name, timeout=limits.PATTERN_SECONDS, concurrent=False)
    except TimeoutError as error:
        raise PatternTooSlow(file_name) from error
    if not (found and found["part"] and found["view"]):
        raise NoResult(f"The file name {file_name} does not match the recipe's [part] pattern.")
    return found["part"], found["view"]


def part_folder(image: Path, view: str) -> Path:
    """Return the folder that has all views of an image's part. Each view may have its own."""
    return image.parent.parent if image.parent.name == view else image.parent


def with_parts(samples: Sequence[Sample], spec: PartSpec) -> list[Sample]:
    """Give each sample its part and view, by the current pattern of the recipe.

    The pattern may have changed since the set was made. A part from a table's column is kept.
    """

    def named(sample: Sample) -> Sample:
        if not spec.pattern or (sample.part and not sample.by_pattern):
            return sample
        part, view = part_and_view(spec.pattern, sample.image.rpartition("/")[2])
        return replace(sample, part=part, view=view, by_pattern=True)

    return [named(sample) for sample in samples]


def view_fault(spec: PartSpec, views: Sequence[str | None]) -> str | None:
    """Return why these views do not form one complete part, or None if they do."""
    if not spec.views:
        return None
    if missing := [view for view in spec.views if view not in views]:
        return f"The part has no image for the view {listing(missing)}."
    # A repeated view suggests two parts with one name, and either of them may be incomplete.
    if repeated := [view for view, count in Counter(views).items() if count > 1]:
        return f"The part has the view {listing(repeated)} more than once."
    return None


def part_decision(spec: PartSpec, views: Sequence[tuple[str | None, Decision]]) -> Decision:
    """Return the worst decision of a part's views, or ERROR if its views are wrong."""
    if view_fault(spec, [view for view, _ in views]):
        return Decision.ERROR
    return worst(decision for _, decision in views)
