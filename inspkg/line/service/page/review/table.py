"""Lists verdicts in the table that `feedback add` and `feedback figures` read."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import timedelta

from inspkg.line.service.page.parts import Part
from inspkg.line.service.page.review.records import Queued, Verdict
from inspkg_gates.sources.verdicts import short_hash
from inspkg_gates.tables.table import folded
from inspkg_packager.base.sheets import Cell, Sheet, csv_bytes
from inspkg_packager.recipe.thresholds import Decision

TABLE = "feedback.csv"  # Readers of result logs skip a file with this name.
OLDER_TABLE = "older-verdicts.csv"  # of the parts whose frames were deleted

_COLUMNS = (
    *("image", "part", "view", "time", "site", "line_decision", "line_score", "line_defect"),
    *("file_hash", "verdict", "by", "judged_at", "serial", "lot", "version"),
)
_ONE_PART_WITHIN = timedelta(minutes=1)


def table_of(judged: Iterable[Queued]) -> bytes:
    """Return a CSV file with one row for each view of the parts that have a verdict."""
    names = _PartNames()
    rows: list[list[Cell]] = []
    for queued in judged:
        if queued.verdict:
            rows += _rows(queued, queued.verdict, names.of(queued.part))
    return csv_bytes(Sheet("Feedback", _COLUMNS, rows))


def older_table_of(queued: Queued, verdict: Verdict) -> bytes:
    """Return a CSV file for one part. Its name stays unique among the rows of other such files."""
    return csv_bytes(Sheet("Feedback", _COLUMNS, list(_rows(queued, verdict, queued.part.id))))


def _rows(queued: Queued, verdict: Verdict, name: str | None) -> Iterator[list[Cell]]:
    part = queued.part
    for view, file in zip(part.views, queued.files, strict=True):
        # In a defective part, a view that was OK may not show the defect.
        is_judged = verdict.label == "good" or view.decision != Decision.OK
        cells: dict[str, Cell] = {
            "image": file.name,
            "part": name,
            "view": view.name,
            "time": view.time.isoformat(" ", "seconds"),
            "site": queued.site,
            "line_decision": view.decision,
            "line_score": view.score,
            "line_defect": view.defect,
            "file_hash": short_hash(file.sha256),
            "verdict": verdict.label if is_judged else None,
            "by": verdict.by,
            "judged_at": verdict.time.isoformat(" ", "seconds"),
            "serial": part.name,
            "lot": part.lot,
            "version": part.version,
        }
        yield [cells[column] for column in _COLUMNS]


class _PartNames:
    """Gives the names that join the rows of a part. Trays use names again, so some get a number."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()
        self._last: dict[str, list[Part]] = {}  # the pieces of the last part with each name

    def of(self, part: Part) -> str | None:
        if not any(view.name for view in part.views):
            return None  # A set of single images accepts no parts.
        name = (part.name or "").strip() or part.id
        key = folded(name)
        pieces = self._last.get(key, [])
        if not (pieces and all(_is_same_part(piece, part) for piece in pieces)):
            pieces = []
            self._uses[key] += 1
        self._last[key] = [*pieces, part]
        return name if self._uses[key] == 1 else f"{name} ({self._uses[key]})"


def _is_same_part(earlier: Part, later: Part) -> bool:
    """If a recipe lists no views, each view that is sent alone is also queued alone."""
    return (
        earlier.lot == later.lot
        and later.views[0].time - earlier.views[0].time < _ONE_PART_WITHIN
        and {view.name for view in earlier.views}.isdisjoint(view.name for view in later.views)
    )
