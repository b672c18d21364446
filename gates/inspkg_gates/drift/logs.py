"""Reads result logs row by row: inspkg's own, and those of other line software."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from inspkg_gates.drift.log_times import LogTimes
from inspkg_gates.errors import PartRepeated, TooManyViews, UnreadableTime
from inspkg_gates.tables.columns import ColumnNames, check_spelling
from inspkg_gates.tables.reader import read_in_pieces
from inspkg_gates.tables.table import Row, Table, column_name, folded, naming_the_guess
from inspkg_gates.tables.vocabulary import PLAIN, TableOptions, Vocabulary
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.sheets import unguarded
from inspkg_packager.base.text import listing, suggestion
from inspkg_packager.recipe.thresholds import Decision

log = logging.getLogger(__name__)

COLUMNS = (
    "time",
    "date",
    "site",
    "package",
    "image",
    "part",
    "view",
    "score",
    "decision",
    "defect",
)
# These are read without any check, so that no log is refused because of them.
_LATER_COLUMNS = ("lot", "over_takt", "image_sha256", "saved_frame")
_LOT_NAMES = ("lot", "lot_id", "lot_no", "lot_number", "batch", "batch_id", "batch_no")
_SERIAL_NAMES = ("serial", "serial_no", "serial_number")
_OVER_TAKT = {"0": False, "1": True}
_OWN_COLUMNS = [
    "time",
    "site",
    "package",
    "image",
    "part",
    "view",
    "score",
    "decision",
    "defect",
    "ms",
]
_SAVED_FRAME = re.compile(r"frames/[\d-]+/[\w.-]+")
OPEN_PARTS = 20_000  # A part ends at the latest when this many others were seen after it.
_NO_SCORE = {"nan", "-nan", "n/a", "null", "none"}
_LONGEST_PAUSE = timedelta(minutes=10)
_MOST_VIEWS = 1000


@dataclass(frozen=True)
class LogOptions:
    """Says how to read the logs of other line software."""

    table: TableOptions = PLAIN
    # For each of our column names: its name in the log, or "" if the log has no such column.
    columns: Mapping[str, str] = field(default_factory=dict)
    time_format: str | None = None
    is_baseline: bool = False  # A baseline may have the log's columns, or the standard columns.


class LogRow(NamedTuple):
    """The result for one image in a log."""

    file: Path
    time: datetime | None  # as it was written, with or without an offset
    site: str | None
    package: str | None
    image: str
    part: str
    view: str
    item: int  # the same for the rows of one part, even if its name is used again
    score: float | None
    decision: Decision | None
    defect: str
    lot: str  # or a serial number
    over_takt: bool | None  # None if it is not known
    image_sha256: str
    saved_frame: str  # a path that starts at the log's folder
    rounding: float  # how far the real score may be from the logged score

    @property
    def image_path(self) -> str:
        """Return the image's full path. A relative path starts at the folder of the log."""
        path = self.image.replace("\\", "/")
        if not path or ":" in path or path.startswith("/"):
            return self.image
        return str(self.file.parent.absolute() / path)

    @property
    def saved_path(self) -> Path | None:
        """Return where the line saved this frame. The file may have been dropped."""
        is_saved = _SAVED_FRAME.fullmatch(self.saved_frame)
        return self.file.parent.absolute() / self.saved_frame if is_saved else None


def read_logs(files: Sequence[Path], options: LogOptions, needs: str = "score") -> Iterator[LogRow]:
    """Yield the rows of the logs. `needs` is the column that each log must have."""
    column_names = column_names_of(options)
    words = options.table.words
    items = _Items()
    for file in files:
        pieces = read_in_pieces(file, (needs,), options.table.encoding, column_names)
        for number, table in enumerate(pieces):
            with naming_the_guess(table.guessed_encoding):
                _check_columns(table, options)
                if number == 0:
                    times = _times_for(table, options)
                yield from _entries(table, times, words, items)
            if number == 0:
                for note in table.notes:
                    log.warning("%s", note)


def column_names_of(options: LogOptions) -> ColumnNames:
    """Return how the columns of a log are named."""
    names = (*COLUMNS, *_LATER_COLUMNS)
    for name in options.columns.keys() - set(names):
        raise BadInput(f"inspkg knows no log column called {name}.", suggestion(name, names))
    known = [name for name in names if name in COLUMNS or name in options.columns]
    return ColumnNames(known=known, chosen=options.columns)


def _check_columns(table: Table, options: LogOptions) -> None:
    written = {column_name(cell) for cell in table.header}
    absent = [
        name for name in options.columns.values() if name and column_name(name) not in written
    ]
    if absent and not options.is_baseline:
        raise BadInput(f"{table.path} has no column {listing(absent)}.")
    others = [name for name in table.columns if name not in COLUMNS]
    check_spelling(table, others, ("decision", "part", "package", "time"))


def _times_for(first_piece: Table, options: LogOptions) -> LogTimes:
    """Use the given format, unless a baseline has its times in another form."""
    times = LogTimes(options.time_format)
    if options.is_baseline:
        try:
            times.of(first_piece.rows[:1])
        except UnreadableTime:
            return LogTimes(None)
    return times


def _entries(table: Table, times: LogTimes, words: Vocabulary, items: "_Items") -> Iterator[LogRow]:
    decisions: dict[str, Decision | None] = {}
    has_times = "time" in table.columns or "date" in table.columns
    has_decisions = "decision" in table.columns
    for row in table.rows:
        if row["score"].casefold() in _NO_SCORE:
            row.cells["score"] = ""
    lot_column = next((name for name in _LOT_NAMES if name in table.columns), "")
    serial_column = next((name for name in _SERIAL_NAMES if name in table.columns), "")
    is_own = table.columns[: len(_OWN_COLUMNS)] == _OWN_COLUMNS
    moments = times.of(table.rows) if has_times else [None] * len(table.rows)
    for row, score, time in zip(table.rows, table.numbers("score"), moments, strict=True):
        cell = row.cells.get
        word = cell("decision", "")
        if word not in decisions:
            decisions[word] = words.decision(word, row.place) if has_decisions else None
        site = cell("site")
        part = unguarded(cell("part", ""))
        view = unguarded(cell("view", ""))
        lot = unguarded(cell(lot_column, ""))
        # inspkg names the views of a part. A row with a result and no view stands alone.
        is_alone = is_own and not view and (score is not None or bool(cell("image")))
        yield LogRow(
            file=table.path,
            time=time,
            site=site or None,
            package=cell("package") or None,
            image=unguarded(cell("image", "")),
            part=part,
            view=view,
            item=items.number(row, site, lot, "" if is_alone else part, view, time),
            score=score,
            decision=decisions[word],
            defect=unguarded(cell("defect", "")),
            lot=lot or cell(serial_column, ""),
            over_takt=_OVER_TAKT.get(cell("over_takt", "")),
            image_sha256=cell("image_sha256", ""),
            saved_frame=cell("saved_frame", ""),
            rounding=0.0 if is_own or score is None else _rounding(row["score"]),
        )


def _rounding(score: str) -> float:
    """Return half of the last decimal place of a score, as it is written."""
    exponent = Decimal(folded(score).replace(",", ".").replace("\u2212", "-")).as_tuple().exponent
    return 0.5 * 10.0 ** min(int(exponent), 0)


class _Items:
    """Numbers the images or parts in a log.

    Trays reuse part names, so a part ends when one of its views appears again, or after a pause.
    Parts of different lots are never one part.
    """

    def __init__(self) -> None:
        self._count = 0
        self._last: dict[str | None, str] = {}  # each site's part
        self._open: dict[tuple[str | None, str, str], tuple[int, list[str], datetime | None]] = {}

    def number(
        self, row: Row, site: str | None, lot: str, part: str, view: str, time: datetime | None
    ) -> int:
        self._count += 1
        if not part:
            return self._count
        time = time and time.replace(tzinfo=None)
        number, views, last = self._open.pop((site, lot, part), (self._count, [], None))
        if (view and view in views) or (time and last and abs(time - last) > _LONGEST_PAUSE):
            number = self._count
            views = []
        # A row with no view may follow named views later. It says that the part is incomplete.
        if views and not view and not any(views) and self._last.get(site) != part:
            raise PartRepeated(row.place, part)
        self._last[site] = part
        views.append(view)
        if len(views) > _MOST_VIEWS:
            raise TooManyViews(row.place, part, _MOST_VIEWS)
        if len(self._open) >= OPEN_PARTS:
            self._open = dict(list(self._open.items())[-OPEN_PARTS // 2 :])
        # inspkg ends an incomplete part with an ERROR row that has no view and no image.
        if view or row["image"] or row["decision"] != Decision.ERROR:
            self._open[site, lot, part] = (number, views, time)
        return number
