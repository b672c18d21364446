"""Reads result logs row by row: inspkg's own, and those of other line software."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from statistics import median_high
from typing import NamedTuple

from inspkg_gates.errors import UnreadableTime
from inspkg_gates.logs.folder import OWN_COLUMNS
from inspkg_gates.logs.items import Items
from inspkg_gates.logs.times import LogTimes
from inspkg_gates.tables.columns import ColumnNames, check_spelling
from inspkg_gates.tables.reader import read_in_pieces
from inspkg_gates.tables.table import Table, column_name, folded, naming_the_guess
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
_SAVED_FRAME = re.compile(r"frames/[\d-]+/[\w.-]+")
_NO_SCORE = {"nan", "-nan", "n/a", "null", "none"}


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
    items = Items()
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
            times.of(first_piece.only([0]))
        except UnreadableTime:
            return LogTimes(None)
    return times


def _entries(table: Table, times: LogTimes, words: Vocabulary, items: Items) -> Iterator[LogRow]:
    """Read one piece of a log. Each column is read as a whole, which is much faster."""
    count = len(table.row_numbers)
    is_own = tuple(table.columns[: len(OWN_COLUMNS)]) == OWN_COLUMNS
    moments = times.of(table) if {"time", "date"} & table.cells.keys() else [None] * count
    score_texts = ["" if text.casefold() in _NO_SCORE else text for text in table.column("score")]
    scores = replace(table, cells={"score": score_texts}).numbers("score")
    decisions = _decisions(table, words) if "decision" in table.cells else [None] * count
    images = _unguarded(table, "image")
    parts = _unguarded(table, "part")
    views = _unguarded(table, "view")
    lots = _unguarded(table, _first_of(_LOT_NAMES, table))
    serials = table.column(_first_of(_SERIAL_NAMES, table))
    sites = table.column("site")

    names = parts
    if is_own:  # inspkg names the views of a part. A row with a result and no view stands alone.
        results = zip(parts, views, images, scores, strict=True)
        names = [
            part if view or (score is None and not image) else ""
            for part, view, image, score in results
        ]
    # inspkg ends an incomplete part with an ERROR row that has no view and no image.
    ends = (
        not view and not image and word == "ERROR"
        for view, image, word in zip(views, images, table.column("decision"), strict=True)
    )
    part_rows = zip(sites, lots, names, views, moments, ends, strict=True)

    columns: dict[str, Iterable[object]] = {
        "file": [table.path] * count,
        "time": moments,
        "site": [site or None for site in sites],
        "package": [package or None for package in table.column("package")],
        "image": images,
        "part": parts,
        "view": views,
        "item": items.numbers(part_rows, table.place),
        "score": scores,
        "decision": decisions,
        "defect": _unguarded(table, "defect"),
        "lot": [lot or serial for lot, serial in zip(lots, serials, strict=True)],
        "over_takt": map(_OVER_TAKT.get, table.column("over_takt")),
        "image_sha256": table.column("image_sha256"),
        "saved_frame": table.column("saved_frame"),
        "rounding": [0.0] * count if is_own else _roundings(score_texts),
    }
    return map(LogRow._make, zip(*(columns[name] for name in LogRow._fields), strict=True))


def _decisions(table: Table, words: Vocabulary) -> list[Decision]:
    cells = table.column("decision")
    meanings = {
        word: words.decision(word, table.place(cells.index(word))) for word in dict.fromkeys(cells)
    }
    return [meanings[word] for word in cells]


def _unguarded(table: Table, column: str) -> list[str]:
    cells = table.column(column)
    return list(map(unguarded, cells)) if "'" in "".join(cells) else cells


def _first_of(columns: Sequence[str], table: Table) -> str:
    return next((name for name in columns if name in table.cells), "")


def _roundings(scores: Sequence[str]) -> list[float]:
    """Excel writes 0.0000 as 0. So a bare 0 is as exact as most other scores near it."""
    by_text = {score: _rounding(score) for score in set(scores)}
    if "0" in by_text and (others := [by_text[s] for s in scores if s not in ("", "0")]):
        by_text["0"] = median_high(others)
    return [by_text[score] for score in scores]


@lru_cache(maxsize=2**14)  # Rounded scores repeat often.
def _rounding(score: str) -> float:
    """Return half of the last decimal place of a score, as it is written."""
    if not score:
        return 0.0
    exponent = Decimal(folded(score).replace(",", ".").replace("\u2212", "-")).as_tuple().exponent
    return 0.5 * 10.0 ** min(int(exponent), 0)
