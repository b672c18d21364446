"""Finds the logs in folders, and names the files there that are not logs."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from inspkg_gates.errors import ErrorInGuessedText, NoHeader, UnreadableText
from inspkg_gates.images.folders import files_under
from inspkg_gates.logs.folder import DROPPED, FRAMES, NOT_AN_IMAGE
from inspkg_gates.logs.rows import LogOptions, column_names_of
from inspkg_gates.tables.reader import read_in_pieces
from inspkg_packager.base.disk import file_sha256
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import listing

_TABLES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls")
_TEXT = re.compile(r"\.(txt|log)$|\.(txt|log|csv)\.[\d_-]+$")  # a table, or notes and messages
_PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")  # what the rows of a log point to


@dataclass(frozen=True)
class LogFiles:
    """The logs to read, and the other files in their folders."""

    logs: list[Path]
    others: list[Path]


def log_files(paths: Iterable[str | Path], options: LogOptions, needs: str = "score") -> LogFiles:
    """Return the given files and the logs in the given folders, without identical copies."""
    logs: list[Path] = []
    others: list[Path] = []
    for path in map(Path, paths):
        found = _in_folder(path, options, needs) if path.is_dir() else LogFiles([path], [])
        logs += found.logs
        others += found.others
    return LogFiles(_without_copies(logs), others)


def _in_folder(folder: Path, options: LogOptions, needs: str) -> LogFiles:
    found = LogFiles(logs=[], others=[])
    for file in files_under(folder):
        suffix = file.suffix.lower()
        if suffix in _PICTURES or file.stem == "feedback" or file.name == DROPPED:
            continue
        if suffix == NOT_AN_IMAGE and file.parent.parent.name == FRAMES:
            continue
        if suffix in _TABLES:
            is_log = file.stat().st_size > 0  # A line program may have only just created it.
        else:
            is_log = bool(_TEXT.search(file.name.lower())) and _has_header(file, options, needs)
        (found.logs if is_log else found.others).append(file)
    if not found.logs:
        names = listing((file.name for file in found.others), 5)
        why = f"These files are not tables with the column {needs}: {names}." if names else ""
        raise BadInput(f"{folder} contains no log.", why)
    return found


def _has_header(file: Path, options: LogOptions, needs: str) -> bool:
    """Return whether a text file is a log. Any other fault shows when the log is read."""
    try:
        next(read_in_pieces(file, (needs,), options.table.encoding, column_names_of(options)), None)
    except BadInput as error:
        cause = error.error if isinstance(error, ErrorInGuessedText) else error
        return not isinstance(cause, NoHeader | UnreadableText)
    return True


def _without_copies(files: list[Path]) -> list[Path]:
    found = {file.resolve(): file for file in files}
    sizes = Counter(file.stat().st_size for file in found.values())
    # Explorer's "a - Copy.csv" must not count twice. Only files of equal size are hashed.
    distinct = {
        file_sha256(file) if sizes[file.stat().st_size] > 1 else file: file
        for file in found.values()
    }
    return list(distinct.values())
