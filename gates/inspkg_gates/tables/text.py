"""Turns a text file into rows of cells: its encoding, and its possible delimiters."""

import codecs
import csv
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TextIO

from charset_normalizer import from_bytes

from inspkg_gates.errors import UnreadableText
from inspkg_gates.tables.table import Lines
from inspkg_packager.base.errors import BadInput

DELIMITERS = ",;\t|"
CUT_ROW = "\uffff"  # It stands for the incomplete last row of a log. No text has this character.

_BLOCK_BYTES = 2**20
_START_BYTES = 200
_MARKUP = re.compile(
    rb"(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|head|meta|style|div|table)", re.IGNORECASE
)


@dataclass(frozen=True)
class Encoding:
    """The encoding of a file. `is_guess` is true for a code page that the user did not give."""

    name: str
    is_guess: bool = False


_UTF_8 = Encoding("utf_8")


def encoding_of(path: Path) -> Encoding:
    """Return UTF-8 for a UTF-8 file. For any other file, ask charset_normalizer.

    The library does not decide about UTF-8, because it reads some UTF-8 tables as a code page.
    """
    with path.open("rb") as file:
        start = file.peek()[:_START_BYTES]
        if _MARKUP.match(start):
            raise BadInput(
                f"{path} is a web page or an XML file, and not a workbook or a CSV file.",
                'Open it in Excel, and save it as xlsx or as "CSV UTF-8".',
            )
        if start.startswith(codecs.BOM_UTF8):
            return _UTF_8
        if b"\0" in start:  # UTF-16 can be valid UTF-8 too, but only UTF-16 has zero bytes here.
            return _detected(path, file.read(_BLOCK_BYTES))
        decoder = codecs.getincrementaldecoder("utf_8")()
        # A block ends with a whole line, so that the library gets only whole characters.
        while block := file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES):
            try:
                decoder.decode(block)
            except UnicodeDecodeError:
                return _detected(path, block)
    return _UTF_8


def _detected(path: Path, sample: bytes) -> Encoding:
    match = from_bytes(sample).best()
    if match is None:
        raise UnreadableText(path, encoding=None)
    return Encoding(match.encoding, is_guess=not match.encoding.startswith("utf_"))


@contextmanager
def lines_by_delimiter(path: Path, encoding: str, *, is_log: bool) -> Iterator[dict[str, Lines]]:
    """Open a file once for each delimiter, so that the caller can choose the correct one."""
    try:
        with ExitStack() as files:
            readings: dict[str, Lines] = {}
            for delimiter in DELIMITERS:
                text = files.enter_context(path.open(encoding=encoding, newline=""))
                lines = _complete_lines(text, delimiter, is_log)
                rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
                readings[delimiter] = enumerate(rows, start=1)
            yield readings
    except (LookupError, UnicodeError) as error:
        raise UnreadableText(path, encoding, str(error)) from error


def _complete_lines(text: TextIO, delimiter: str, is_log: bool) -> Iterator[str]:
    previous = ""
    for line in chain([text.readline().removeprefix("\ufeff")], text):
        # A program that is still writing, or has crashed, leaves a last line with fewer cells.
        is_unfinished = line[-1:] not in "\r\n"
        is_cut = is_log and is_unfinished and line.count(delimiter) < previous.count(delimiter)
        previous = line
        yield CUT_ROW if is_cut else line
