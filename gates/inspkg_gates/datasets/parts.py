"""A part is seen in several views, and takes the worst decision among them."""

import re
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from inspkg_gates.datasets.samples import Sample
from inspkg_gates.errors import NoResult
from inspkg_packager.base.text import listing
from inspkg_packager.recipe.schema import PartSpec
from inspkg_packager.recipe.thresholds import Decision, worst


def part_and_view(pattern: str, file_name: str) -> tuple[str, str]:
    found = re.search(pattern, file_name)
    if not (found and found["part"] and found["view"]):
        raise NoResult(f"The name {file_name} does not match the recipe's [part] pattern.")
    return found["part"], found["view"]


def with_parts(samples: Sequence[Sample], spec: PartSpec) -> list[Sample]:
    """By today's pattern, which may have changed since the set was made. A table's columns win."""

    def named(sample: Sample) -> Sample:
        if not spec.pattern or (sample.part and not sample.by_pattern):
            return sample
        part, view = part_and_view(spec.pattern, sample.image.rpartition("/")[2])
        return replace(sample, part=part, view=view, by_pattern=True)

    return [named(sample) for sample in samples]


def view_fault(spec: PartSpec, views: Sequence[str | None]) -> str | None:
    """Why these views do not make one whole part, if they do not."""
    if not spec.views:
        return None
    if missing := [view for view in spec.views if view not in views]:
        return f"The part lacks its view {listing(missing)}."
    # Two of a view suggests two parts under one name, and either may be the incomplete one.
    if repeated := [view for view, count in Counter(views).items() if count > 1]:
        return f"The part has its view {listing(repeated)} more than once."
    return None


def part_decision(spec: PartSpec, views: Sequence[tuple[str | None, Decision]]) -> Decision:
    if view_fault(spec, [view for view, _ in views]):
        return Decision.ERROR
    return worst(decision for _, decision in views)
