"""Measures an xlsx file before it is loaded, because a small file can need all the memory.

The library keeps every cell between A1 and the farthest cell, and copies a shared text into each
cell that uses it. If it cannot get the memory, it ends the process without an error that we could
catch.
"""

import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from inspkg_packager.base import limits
from inspkg_packager.base.errors import BadInput

_BLOCK_BYTES = 2**22
# An empty cell with a format closes its own tag, and needs no memory.
_FILLED_CELL = re.compile(rb'[<:]c\s(?:[^>]*?\s)??r=["\']([A-Z]{1,4})(\d{1,9})[^>]*+(?<!/)>')
_SHARED_TEXT_USE = re.compile(rb't="s"[^>]*+>\s*<(?:\w+:)?v>(\d{1,9})<')
_SHARED_TEXT_END = re.compile(rb"</(?:\w+:)?si>|<(?:\w+:)?si/>")
_SAVE_AS_CSV = 'Save the table as "CSV UTF-8".'


def check_unpacked_size(path: Path) -> None:
    """Refuse a workbook with too much text, or with a cell that is too far from A1."""
    try:
        with ZipFile(path) as book:
            _check(path, book)
    except (BadZipFile, EOFError, RuntimeError, zlib.error) as error:
        raise BadInput(f"{path} is a damaged workbook: {error}.") from error


def _check(path: Path, book: ZipFile) -> None:
    parts = {part.filename.lower().replace("\\", "/"): part for part in book.infolist()}
    if "xl/workbook.xml" not in parts:
        raise BadInput(f"{path} is not an xlsx workbook.", 'Save it as xlsx or as "CSV UTF-8".')
    size = sum(part.file_size for name, part in parts.items() if name.endswith((".xml", ".rels")))
    _check_bytes(path, size)
    shared = parts.get("xl/sharedstrings.xml")
    lengths = [len(text) for text in _SHARED_TEXT_END.split(book.read(shared) if shared else b"")]
    cells = 0
    for name, part in parts.items():
        if not (name.endswith(".xml") and "sheet" in name):
            continue
        columns = {b""}
        last_row = 0
        for block in _whole_rows(book, part.filename):
            filled = _FILLED_CELL.findall(block)
            columns |= {column for column, _ in filled}
            last_row = max([last_row, *map(int, {row for _, row in filled})])
            uses = map(int, _SHARED_TEXT_USE.findall(block))
            size += sum(lengths[index] for index in uses if index < len(lengths))
            _check_bytes(path, size)
        last_column = max(columns, key=_column_number)
        cells += _column_number(last_column) * last_row
        if cells > limits.WORKBOOK_CELLS:
            raise BadInput(
                f"{path} has a sheet that reaches to column {last_column.decode()} and row "
                f"{last_row}. The limit for a workbook is {limits.WORKBOOK_CELLS:,} cells.",
                "Press Ctrl+End in each sheet to find a cell that is far from the table, and "
                f"delete that cell. If the table is really this large: {_SAVE_AS_CSV}",
            )


def _check_bytes(path: Path, size: int) -> None:
    if size > limits.WORKBOOK_BYTES:
        raise BadInput(
            f"{path} has more than {limits.WORKBOOK_BYTES:,} bytes when it is unpacked, the limit "
            "for a workbook.",
            _SAVE_AS_CSV,
        )


def _whole_rows(book: ZipFile, name: str) -> Iterator[bytes]:
    """Yield the XML of a sheet in blocks that do not divide a row."""
    rest = b""
    with book.open(name) as sheet:
        while block := sheet.read(_BLOCK_BYTES):
            rows, _, rest = (rest + block).rpartition(b"row>")
            yield rows
            if len(rest) > _BLOCK_BYTES:
                yield rest
                rest = b""
    yield rest


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))
