"""Recognizes the many parts whose decision stays the same, without deciding each of them again.

The bounds of a decision never fall when the score rises. So if two scores are both certain to
keep a decision, every score between them is certain to keep it too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

from inspkg.monitor.replay.candidate import ReplayedPart
from inspkg_gates.logs.rows import LogRow
from inspkg_packager.recipe.thresholds import Decision

_MOST_KINDS = 10_000  # A log might give each view a name of its own.

# Everything but the score that the replay of a scored row depends on.
_kind_of_row = attrgetter("package", "site", "view", "decision", "rounding")

_KindOfPart = tuple[object, ...]  # whether it has a name, and the kind of each row
_ViewDecisions = tuple[Decision | None, ...]  # A log may not state them, so a kind has several.


@dataclass
class _ScoreRanges:
    """For each view of a part, the scores that are known to keep its decision."""

    decision: Decision  # of the part
    ranges: list[tuple[float, float]]

    def contain(self, rows: Sequence[LogRow]) -> bool:
        for row, (lowest, highest) in zip(rows, self.ranges, strict=True):
            if row.score is None or not lowest <= row.score <= highest:
                return False
        return True

    def widen(self, scores: Sequence[float]) -> None:
        self.ranges = [
            (min(lowest, score), max(highest, score))
            for score, (lowest, highest) in zip(scores, self.ranges, strict=True)
        ]


class UnchangedParts:
    """Learns from the parts that a candidate has decided."""

    def __init__(self) -> None:
        self._known: dict[_KindOfPart, dict[_ViewDecisions, _ScoreRanges]] = {}

    def decision_of(self, rows: Sequence[LogRow]) -> Decision | None:
        """Return a part's decision if it is certain to stay the same, or else None."""
        for known in self._known.get(_kind_of_part(rows), {}).values():
            if known.contain(rows):
                return known.decision
        return None

    def learn(self, rows: Sequence[LogRow], part: ReplayedPart) -> None:
        """Remember a part, if its scores alone have proven that no view changes."""
        scores = [
            view.score
            for view in part.views
            if view.source == "score" and view.score is not None and view.bounds.best == view.was
        ]
        is_proven = len(scores) == len(rows) and not part.doubt and part.was == part.at_least
        if is_proven and len(self._known) < _MOST_KINDS:
            of_this_kind = self._known.setdefault(_kind_of_part(rows), {})
            first = _ScoreRanges(part.at_least, [(score, score) for score in scores])
            of_this_kind.setdefault(tuple(view.was for view in part.views), first).widen(scores)


def _kind_of_part(rows: Sequence[LogRow]) -> _KindOfPart:
    return (bool(rows[0].part), *map(_kind_of_row, rows))
