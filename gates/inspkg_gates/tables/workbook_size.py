"""Measures an xlsx file before it is loaded, because a small file can need all the memory.

The library keeps every cell between A1 and the farthest cell, and copies a shared text into each
cell that uses it. If it cannot get the memory, it ends the process without an error that we could
catch.
"""

import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from zipfile import BadZipFile, ZipFile, ZipInfo

from inspkg_packager.base import limits
from inspkg_packager.base.errors import BadInput

_BLOCK_BYTES = 2**22
# An empty cell with a format has no value or formula inside, and needs no memory.
_FILLED_CELL = re.compile(
    rb'[<:]c\s(?:[^>]*?\s)??r=["\']([A-Za-z]{1,4})(\d{1,9})[^>]*+(?<!/)>\s*<(?!/)'
)
_CELL_WITHOUT_PLACE = re.compile(rb"[<:]c(?:>|\s(?![^>]*\br=))")
_CELL = re.compile(rb"<(?:\w+:)?c[\s/>]")
_ROW = re.compile(rb"<(?:\w+:)?row\b(?:[^>]*?\sr=[\"'](\d{1,9}))?")
_SHARED_TEXT_USE = re.compile(rb't="s"[^>]*+>\s*<(?:\w+:)?v>(\d{1,9})<')
_SHARED_TEXT_END = re.compile(rb"</(?:\w+:)?si>|<(?:\w+:)?si/>")
_SAVE_AS_CSV = 'Save the table as "CSV UTF-8".'


@dataclass
class _Extent:
    last_column: int = 0
    last_row: int = 0
    shared_bytes: int = 0  # of the shared texts, counted once for each cell that uses them


def check_unpacked_size(path: Path) -> None:
    """Refuse a workbook with too much text, or with a cell that is too far from A1."""
    try:
        with ZipFile(path) as book:
            _check(path, book)
    except (BadZipFile, EOFError, RuntimeError, zlib.error) as error:
        raise BadInput(f"{path} is a damaged workbook: {error}.") from error


def _check(path: Path, book: ZipFile) -> None:
    """Make the checks in the order of their cost, so that a refusal is quick."""
    parts = {part.filename.lower().replace("\\", "/"): part for part in book.infolist()}
    if "xl/workbook.xml" not in parts:
        raise BadInput(f"{path} is not an xlsx workbook.", 'Save it as xlsx or as "CSV UTF-8".')
    size = sum(part.file_size for name, part in parts.items() if name.endswith((".xml", ".rels")))
    _check_bytes(path, size)
    sheets = [part for name, part in parts.items() if name.endswith(".xml") and "sheet" in name]
    blocks = (block for sheet in sheets for block in _whole_rows(book, sheet))
    for count in accumulate(block.count(b"/c>") + block.count(b":c>") for block in blocks):
        if count > limits.WORKBOOK_CELLS:
            raise BadInput(f"{path} has too many cells. {_cell_limit()}", _SAVE_AS_CSV)
    shared = parts.get("xl/sharedstrings.xml")
    lengths = [len(text) for text in _SHARED_TEXT_END.split(book.read(shared) if shared else b"")]
    area = 0
    for sheet in sheets:
        extent = _extent(_whole_rows(book, sheet), lengths)
        size += extent.shared_bytes
        _check_bytes(path, size)
        area += extent.last_column * extent.last_row
        if area > limits.WORKBOOK_CELLS:
            raise BadInput(
                f"{path} has a sheet that reaches to column {extent.last_column:,} and row "
                f"{extent.last_row:,}. {_cell_limit()}",
                "Press Ctrl+End in each sheet to find a cell that is far from the table, and "
                'delete that cell. If the table is really this large, save it as "CSV UTF-8".',
            )


def _extent(blocks: Iterator[bytes], shared_lengths: list[int]) -> _Extent:
    extent = _Extent()
    for block in blocks:
        filled = _FILLED_CELL.findall(block)
        columns = map(_column_number, {column for column, _ in filled})
        extent.last_column = max([extent.last_column, *columns])
        extent.last_row = max([extent.last_row, *map(int, {row for _, row in filled})])
        if _CELL_WITHOUT_PLACE.search(block):  # Such a cell or row follows the one before it.
            _, *rows = _ROW.split(block)
            for number, cells in zip(rows[::2], rows[1::2], strict=True):
                extent.last_row = max(extent.last_row, int(number or extent.last_row + 1))
                extent.last_column = max(extent.last_column, len(_CELL.findall(cells)))
        uses = map(int, _SHARED_TEXT_USE.findall(block))
        extent.shared_bytes += sum(shared_lengths[n] for n in uses if n < len(shared_lengths))
    return extent


def _cell_limit() -> str:
    return f"The limit for a workbook is {limits.WORKBOOK_CELLS:,} cells."


def _check_bytes(path: Path, size: int) -> None:
    if size > limits.WORKBOOK_BYTES:
        raise BadInput(
            f"{path} has more than {limits.WORKBOOK_BYTES:,} bytes when it is unpacked, the limit "
            "for a workbook.",
            _SAVE_AS_CSV,
        )


def _whole_rows(book: ZipFile, part: ZipInfo) -> Iterator[bytes]:
    """Yield the XML of a sheet in blocks that do not divide a row."""
    rest = b""
    with book.open(part) as sheet:
        while block := sheet.read(_BLOCK_BYTES):
            rows, _, rest = (rest + block).rpartition(b"row>")
            yield rows
            if len(rest) > _BLOCK_BYTES:
                yield rest
                rest = b""
    yield rest


def _column_number(letters: bytes) -> int:
    return sum(
        (letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters.upper()[::-1])
    )
