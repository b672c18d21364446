"""Reads result logs row by row: inspkg's own, and those of other line software."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from inspkg_gates.datasets.sources import check_spelling
from inspkg_gates.images.files import is_litter
from inspkg_gates.tables.reader import read_in_pieces
from inspkg_gates.tables.table import Row, Table, column_name
from inspkg_gates.tables.vocabulary import PLAIN, TableOptions, Vocabulary
from inspkg_packager.base.disk import file_sha256
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.sheets import unguarded
from inspkg_packager.base.text import listing, suggestion
from inspkg_packager.recipe.thresholds import Decision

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
_SYNONYMS = {
    **dict.fromkeys(("timestamp", "datetime", "date_time"), "time"),
    **dict.fromkeys(("anomaly_score", "pred_score"), "score"),
    **dict.fromkeys(("result", "verdict", "judgment", "judgement"), "decision"),
    **dict.fromkeys(("file", "filename", "file_name", "image_path"), "image"),
    "part_id": "part",
    "defect_type": "defect",
}
_NO_SCORE = {"nan", "-nan", "n/a", "null", "none"}
_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.] ?(\d\d?)[-/.] ?(\d\d?)\.?")
_DAY_FIRST = re.compile(r"(\d\d?)\.(\d\d?)\.(\d{4})")
_OPEN_PARTS = 10_000
_ONE_PART = timedelta(minutes=10)
_MOST_VIEWS = 1000


@dataclass(frozen=True)
class LogOptions:
    table: TableOptions = PLAIN
    columns: Mapping[str, str] = field(default_factory=dict)  # ours: theirs, or "" for none
    time_format: str | None = None


class LogRow(NamedTuple):
    file: Path
    time: datetime | None  # as it was written, with or without an offset
    site: str | None
    package: str | None
    image: str
    part: str
    view: str
    item: int  # the same for the rows of one part, even if its name comes round again
    score: float | None
    decision: Decision | None
    defect: str


def log_files(paths: Iterable[str | Path]) -> list[Path]:
    found: dict[Path, Path] = {}
    for path in map(Path, paths):
        inside = (p for p in path.rglob("*") if p.suffix.lower() in _SUFFIXES)
        files = (
            sorted(p for p in inside if not is_litter(p.name) and p.stem != "feedback")
            if path.is_dir()
            else [path]
        )
        if not files:
            raise BadInput(f"{path} holds no log.")
        found |= {file.resolve(): file for file in files}
    sizes = Counter(file.stat().st_size for file in found.values())
    # Explorer's "a - Copy.csv" must not count twice.
    distinct = {file_sha256(f) if sizes[f.stat().st_size] > 1 else f: f for f in found.values()}
    return list(distinct.values())


def read_logs(files: Sequence[Path], options: LogOptions, needs: str = "score") -> Iterator[LogRow]:
    for name in options.columns.keys() - set(COLUMNS):
        raise BadInput(f"A log has no column {name} to name.", suggestion(name, COLUMNS))
    renamed = {column_name(theirs): ours for ours, theirs in options.columns.items() if theirs}
    renamed = dict.fromkeys(options.columns, "") | renamed
    synonyms = {theirs: ours for theirs, ours in _SYNONYMS.items() if ours not in options.columns}
    words, items = options.table.words, _Items()
    for file in files:
        for table in read_in_pieces(file, (needs,), options.table.encoding, renamed, synonyms):
            if absent := [
                t for ours, t in options.columns.items() if t and ours not in table.columns
            ]:
                raise BadInput(f"{file} has no column {listing(absent)}.")
            others = [name for name in table.columns if name not in COLUMNS]
            check_spelling(table, others, ("decision", "part", "package", "time"))
            yield from _entries(table, options.time_format, words, items)


def _entries(
    table: Table, form: str | None, words: Vocabulary, items: "_Items"
) -> Iterator[LogRow]:
    decisions: dict[str, Decision | None] = {}
    is_timed, is_decided = (
        not {"time", "date"}.isdisjoint(table.columns),
        "decision" in table.columns,
    )
    for row in (row for row in table.rows if row["score"].casefold() in _NO_SCORE):
        row.cells["score"] = ""
    for row, score in zip(table.rows, table.numbers("score"), strict=True):
        cells = row.cells.get
        if (word := cells("decision", "")) not in decisions:
            decisions[word] = words.decision(word, row.place) if is_decided else None
        time = _time(row, form) if is_timed else None
        site, part, view = cells("site"), unguarded(cells("part", "")), unguarded(cells("view", ""))
        place = (table.path, time, site or None, cells("package") or None)
        names = (
            unguarded(cells("image", "")),
            part,
            view,
            items.number(row, site, part, view, time),
        )
        yield LogRow(*place, *names, score, decisions[word], unguarded(cells("defect", "")))


def _time(row: Row, form: str | None) -> datetime:
    day, text = row["date"], row["time"]
    if day and (not text or re.match(r"\d\d?:", text)):  # Excel gives a date alone a midnight.
        text = f"{day.removesuffix(' 00:00:00')} {text}".strip()
    try:
        time = datetime.strptime(text, form) if form else _unambiguous(text)  # noqa: DTZ007
    except (ValueError, re.error) as error:
        raise BadInput(
            f"{row.place}: the time {text!r} "
            + (f"is not like {form}." if form else "cannot be read in only one way."),
            'Say how it is written, as in --time-format "%m/%d/%Y %I:%M:%S %p".',
        ) from error
    if not 1971 < time.year < 2999:  # A lost clock must not cost the rest of the log.
        return datetime(1972, 1, 1, tzinfo=UTC)
    return time.astimezone() if text.endswith("Z") else time  # A shift is in no line's UTC.


def _unambiguous(text: str) -> datetime:
    with suppress(ValueError):
        if text[4:5] == "-" or text[8:9] == "T":
            return datetime.fromisoformat(text)
    if len(text) == 14 and text.isdecimal():
        return datetime.fromisoformat(f"{text[:8]}T{text[8:]}")
    if found := _YEAR_FIRST.match(text):
        year, month, day = found.groups()
    elif found := _DAY_FIRST.match(text):
        day, month, year = found.groups()
    else:
        raise ValueError
    clock = re.sub(r"^\d:", r"0\g<0>", text[found.end() :].lstrip(" T")) or "00:00"
    return datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{clock.replace(' ', '')}")


class _Items:
    """A part ends when one of its views comes again, or after a pause: trays reuse numbers."""

    def __init__(self) -> None:
        self._count = 0
        self._last: dict[str | None, str] = {}  # each site's part
        self._open: dict[tuple[str | None, str], tuple[int, list[str], datetime | None]] = {}

    def number(
        self, row: Row, site: str | None, part: str, view: str, time: datetime | None
    ) -> int:
        self._count += 1
        if not part:
            return self._count
        time = time and time.replace(tzinfo=None)
        number, views, last = self._open.pop((site, part), (self._count, [], None))
        if (view and view in views) or (time and last and abs(time - last) > _ONE_PART):
            number, views = self._count, []
        if views and not view and self._last.get(site) != part:
            raise BadInput(
                f"{row.place}: the part {part} comes again after others. With no view, that may be "
                "the same part or the next on its tray.",
                "Name the camera's column with --column view=NAME, or count images: --column part=",
            )
        self._last[site] = part
        views.append(view)
        if len(views) > _MOST_VIEWS:
            raise BadInput(
                f"{row.place}: over {_MOST_VIEWS:,} rows name {part}, so it is no one part.",
                "To count images, leave that column out with --column part=",
            )
        if len(self._open) >= 2 * _OPEN_PARTS:
            self._open = dict(list(self._open.items())[-_OPEN_PARTS:])
        self._open[site, part] = (number, views, time)
        return number
