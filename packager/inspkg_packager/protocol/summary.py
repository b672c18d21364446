"""The daily summary of a result log. A registry stores nothing else from such a log."""

from datetime import date
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from inspkg_packager.base.documents import Document, Sha256, always_stored
from inspkg_packager.package.figures import Unit
from inspkg_packager.recipe.thresholds import Decision

_KEPT_SCORES = 100
_KEPT_DEFECTS = 30

Count = Annotated[int, Meta(ge=0, lt=2**40)]


class Scores(Document, frozen=True):
    """A distribution of `count` image scores. Each point represents an equal share of them."""

    points: tuple[float, ...]  # in rising order
    count: Count
    # The equivalent number of independent scores, if parts are known. Views of a part are similar.
    worth: Annotated[float, Meta(gt=0)] | None = always_stored(None)


class Summary(Document, frozen=True):
    """The results of one package at one site, for one day or shift."""

    site: str | None
    package: Sha256 | None
    day: date | None
    unit: Unit  # of the two counts
    decisions: dict[Decision, Count]
    defects: dict[str, Count]  # of what was NG
    scores: Scores
    shift: str | None = None  # the time at which the shift begins
    over_takt: Count | None = None  # in `unit`; None if the log does not say

    def for_the_record(self, stored_format: int = 1) -> "Summary":
        """Return a smaller summary, whose size does not grow with the number of results.

        `stored_format` is the format that all its readers know. Format 1 refuses `over_takt`.
        """
        scores = replace(self.scores, points=_fewer_points(self.scores.points))
        over_takt = self.over_takt if stored_format > 1 else None
        defects = _most_frequent(self.defects)
        return replace(self, scores=scores, defects=defects, over_takt=over_takt)


def _fewer_points(points: tuple[float, ...]) -> tuple[float, ...]:
    """Divide the points into equal groups, and keep the middle point of each group."""
    groups = min(_KEPT_SCORES, len(points))
    middles = (points[(2 * group + 1) * len(points) // (2 * groups)] for group in range(groups))
    return tuple(float(f"{point:.9g}") for point in middles)  # Nine digits identify a float32.


def _most_frequent(defects: dict[str, int]) -> dict[str, int]:
    """Keep the most frequent defects, and count all others under "other"."""
    ranked = sorted(defects.items(), key=lambda item: -item[1])
    kept = dict(ranked[:_KEPT_DEFECTS])
    if rest := sum(count for _, count in ranked[_KEPT_DEFECTS:]):
        kept["other"] = kept.get("other", 0) + rest
    return kept
