"""A day of one package's results at one site: all that a registry keeps of a result log."""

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
    """Each point stands for an equal share of `count` image scores."""

    points: tuple[float, ...]  # in rising order
    count: Count
    # How many independent scores they are worth, where parts are known: views are alike.
    worth: Annotated[float, Meta(gt=0)] | None = always_stored(None)


class Summary(Document, frozen=True):
    site: str | None
    package: Sha256 | None
    day: date | None
    unit: Unit  # of the two counts
    decisions: dict[Decision, Count]
    defects: dict[str, Count]  # of what was NG
    scores: Scores
    shift: str | None = None  # when it begins

    def for_the_record(self) -> "Summary":
        """Small, whatever the line's volume."""
        points, kept = self.scores.points, min(_KEPT_SCORES, len(self.scores.points))
        spread = (points[(2 * n + 1) * len(points) // (2 * kept)] for n in range(kept))
        ranked = sorted(self.defects.items(), key=lambda item: -item[1])
        defects = dict(ranked[:_KEPT_DEFECTS])
        if rest := sum(count for _, count in ranked[_KEPT_DEFECTS:]):
            defects["other"] = defects.get("other", 0) + rest
        # Nine digits tell any two float32 apart.
        scores = replace(self.scores, points=tuple(float(f"{point:.9g}") for point in spread))
        return replace(self, scores=scores, defects=defects)
