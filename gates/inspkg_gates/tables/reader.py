"""The one reader for tables: CSV, TSV and Excel, as people really save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from charset_normalizer import from_bytes
from python_calamine import CalamineError

from inspkg_gates.tables.table import Row, Table, column_name
from inspkg_gates.tables.workbooks import Lines, sheets_of
from inspkg_packager.base import limits
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import listing

_WORKBOOKS = (".xlsx", ".xlsm", ".xls")

_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "cp949", "cp932"]

_DELIMITERS = ",;\t|"

_FOREIGN_WORD = re.compile(r"[A-Za-z]*[^\0-\x7f][^\s,;]{0,12}")

_SAMPLE_BYTES, _PIECE_ROWS = 2**20, 5000  # of a log

_HEADER_WITHIN = 50  # rows: titles and notes may stand above it


def read_table(path: Path, required: Sequence[str], encoding: str | None = None) -> Table:
    """The `required` columns must be ones whose every cell the caller checks."""
    _check_size(path)
    pieces = list(_pieces(path, required, encoding, _Naming({}, {}), is_log=False))
    if not pieces:
        raise BadInput(f"{path} has no rows below its header.")
    return pieces[0]


def read_in_pieces(
    path: Path,
    required: Sequence[str],
    encoding: str | None,
    renamed: Mapping[str, str],
    synonyms: Mapping[str, str],
) -> Iterator[Table]:
    """For a log: text of any length, whose last row may have been cut short."""
    if path.suffix.lower() in _WORKBOOKS:
        _check_size(path)
    return _pieces(path, required, encoding, _Naming(renamed, synonyms), is_log=True)


@dataclass(frozen=True)
class _Naming:
    renamed: Mapping[str, str]
    synonyms: Mapping[str, str]  # which count only where the column proper is absent

    def __call__(self, cells: Sequence[str]) -> list[str]:
        names = [self.renamed.get(name, name) for name in map(column_name, cells)]
        return [n if self.synonyms.get(n) in names else self.synonyms.get(n, n) for n in names]


def _check_size(path: Path) -> None:
    if path.stat().st_size > limits.TABLE_BYTES:
        raise BadInput(f"{path} has more than {limits.TABLE_BYTES:,} bytes, the limit for a table.")


def _pieces(
    path: Path, required: Sequence[str], encoding: str | None, naming: _Naming, *, is_log: bool
) -> Iterator[Table]:
    guesses: dict[str, str] = {}
    try:
        with ExitStack() as files:
            if path.suffix.lower() in _WORKBOOKS:
                readings = sheets_of(path)
            else:
                if encoding is None:
                    encoding, guesses = _encoding_of(path, _SAMPLE_BYTES if is_log else -1)
                texts = (
                    files.enter_context(path.open(encoding=encoding, newline=""))
                    for _ in _DELIMITERS
                )
                readings = {
                    mark: _lines(text, mark, is_log)
                    for mark, text in zip(_DELIMITERS, texts, strict=True)
                }
            header, lines = _find_header(path, readings, required, naming)
            guessed, columns = next(iter(guesses), None), [name for name in header if name]
            rows = _rows(path, header, lines, guessed, naming)
            while piece := list(islice(rows, _PIECE_ROWS if is_log else limits.TABLE_ROWS + 1)):
                if len(piece) > limits.TABLE_ROWS:
                    raise BadInput(f"{path} has more than {limits.TABLE_ROWS:,} rows, the limit.")
                _check_code_page(path, piece, required, guesses)
                yield Table(path, columns, piece, guessed)
    except (csv.Error, CalamineError) as error:
        raise BadInput(f"{path} is not a readable table: {error}.") from error
    except (LookupError, UnicodeError) as error:
        raise BadInput(
            f"{path} cannot be read as {encoding}: {error}.", "Give the right one with --encoding."
        ) from error


def _check_code_page(
    path: Path, rows: Sequence[Row], required: Sequence[str], guesses: Mapping[str, str]
) -> None:
    """A wrong one shows in a label or a file's name. In free text alone it would not."""
    if len(guesses) < 2:
        return
    foreign = {name for row in rows for name, cell in row.cells.items() if not cell.isascii()}
    if foreign and foreign.isdisjoint((*required, "decision")):
        samples = (f"{name} ({_FOREIGN_WORD.findall(text)[-1]})" for name, text in guesses.items())
        raise BadInput(
            f"{path} can be read in several encodings: {listing(samples)}.",
            "Give the right one with --encoding, or save the table as CSV UTF-8 or xlsx.",
        )


def _encoding_of(path: Path, most_bytes: int) -> tuple[str, dict[str, str]]:
    """And, unless that is Unicode, the text's reading in each likely code page, best first."""
    with path.open("rb") as file:
        sample = file.read(most_bytes)
        if file.read(1):  # Up to a line's end, which in UTF-16 has a second byte.
            end = sample.rfind(b"\n") + 1
            sample = sample[: end + (sample[end : end + 1] == b"\0" and end % 2)]
    # At its default threshold, the library drops some right readings of Japanese.
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=0.3)
    if (best := matches.best()) is None:
        raise BadInput(f"{path} is not text in a known encoding.", "Give one with --encoding.")
    guesses = {m.encoding: str(m) for m in matches if best.encoding.startswith("cp")}
    return "utf_8" if best.encoding == "ascii" else best.encoding, guesses


def _lines(text: TextIO, delimiter: str, is_log: bool) -> Lines:
    def whole_lines() -> Iterator[str]:
        before = ""
        for line in chain([text.readline().removeprefix("\ufeff")], text):
            # A writer that is at work, or has crashed, leaves a last line with fewer cells.
            is_torn = line[-1:] not in "\r\n" and line.count(delimiter) < before.count(delimiter)
            if not (is_log and is_torn):
                yield (before := line)

    return enumerate(csv.reader(whole_lines(), delimiter=delimiter, skipinitialspace=True), start=1)


def _find_header(
    path: Path, readings: dict[str, Lines], required: Sequence[str], naming: _Naming
) -> tuple[list[str], Lines]:
    """The delimiter or sheet under which a row has the required columns."""
    found: dict[str, tuple[list[str], Lines]] = {}
    nearest: list[str] = []
    for reading, lines in readings.items():
        for _, cells in islice(lines, _HEADER_WITHIN):
            names = naming(cells)
            if set(required) <= set(names):
                found[reading] = names, lines
                break
            nearest = max(nearest, names, key=lambda n: (len({*n} & {*required}), len({*n} - {""})))
    if not found:
        raise BadInput(
            f"{path} has no header row with the columns {listing(required)}.",
            f"The nearest is: {listing(name[:40] for name in nearest if name)}." if nearest else "",
        )
    if len(found) > 1 and path.suffix.lower() in _WORKBOOKS:
        raise BadInput(f"{path} has such a table on the sheets {listing(found)}.", "Keep one.")
    header, lines = next(iter(found.values()))
    if twice := [name for name, count in Counter(header).items() if name and count > 1]:
        raise BadInput(f"{path} has the column {listing(twice)} twice.")
    return header, lines


def _rows(
    path: Path, header: list[str], lines: Lines, guessed: str | None, naming: _Naming
) -> Iterator[Row]:
    width = max(index for index, name in enumerate(header) if name) + 1
    for number, raw in lines:
        cells = [cell.strip() for cell in raw]
        is_header = cells and not cells[0][:1].isdigit() and naming(cells[:1]) == header[:1]
        if not any(cells) or (is_header and naming(cells) == header):
            continue
        place = f"{path}, row {number}"
        if guessed and not "".join(cells).isascii():
            place += f" (read as {guessed}; --encoding overrides that)"
        if any(cells[width:]):
            raise BadInput(
                f"{place} has more cells than the header has columns.",
                "A decimal comma or a comma in a name needs quotes around its cell.",
            )
        if not "".join(cells).isprintable() and any(_holds_a_row(cell, width) for cell in cells):
            raise BadInput(f"{place} has a quote that is never closed, and swallows later rows.")
        yield Row(place, {name: cell for name, cell in zip(header, cells, strict=False) if name})


def _holds_a_row(cell: str, width: int) -> bool:
    later = cell.splitlines()[1:]
    return any(line.count(mark) >= width - 1 for line in later for mark in _DELIMITERS)
