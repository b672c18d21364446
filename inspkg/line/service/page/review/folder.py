"""Reads and writes the REVIEW parts of one inspection, in one folder.

1. A part is a record, ID.json, and a file for each view, such as ID.0.png.
2. The record is written last and deleted first. So a crash never leaves half of a part.
3. The files are the only source of truth. People may move or delete them at any time.
"""

import os
import re
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from inspkg.line.service.page.review.records import Queued
from inspkg.line.service.page.review.table import OLDER_TABLE, TABLE, older_table_of, table_of
from inspkg_packager.base import disk
from inspkg_packager.base.documents import decode, encode
from inspkg_packager.base.errors import Refused

_OWN_FILE = re.compile(r"(?P<id>\d{8}-\d{6}-\d{6}-\d+)\.(json|\d+\.[a-z]+)")
_ABANDONED_SECONDS = 3600  # Until then, another service may still write the record.


class ReviewFolder:
    """One folder of the queue. Only one thread at a time may change it, but any may read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.parts: dict[str, Queued] = {}  # It is replaced, and never changed.
        self.sizes: dict[str, int] = {}  # of each part's frames
        self.is_table_behind = True
        self._read_at: dict[str, int] = {}  # the time of each record when it was read

    def refresh(self) -> None:
        """Take in what others have changed, and delete the frames that have no record."""
        parts = {}
        sizes = {}
        for part_id, files in self._listing().items():
            record = files.pop(f"{part_id}.json", None)
            sizes[part_id] = sum(file.st_size for file in files.values())
            if record is None:
                self._delete_abandoned(files)
            elif (queued := self._read(part_id, record)) and _is_whole(queued, files):
                parts[part_id] = queued
        self.is_table_behind |= parts != self.parts
        self.parts = parts
        self.sizes = sizes
        self._read_at = {each: at for each, at in self._read_at.items() if each in parts}

    def add(self, queued: Queued, contents: list[bytes]) -> None:
        """Store a new part with the content of each of its files."""
        self.sizes[queued.part.id] = sum(map(len, contents))
        for file, content in zip(queued.files, contents, strict=True):
            disk.write(self.path / file.name, content)
        self._write_record(queued)

    def update(self, queued: Queued) -> None:
        """Store the changed verdict of a part."""
        self._write_record(queued)
        self.is_table_behind = True

    def delete(self, queued: Queued) -> None:
        """Delete a part's files. Its verdict is a person's work, so that is kept in a table."""
        if queued.verdict:
            table = older_table_of(queued, queued.verdict)
            with (self.path / OLDER_TABLE).open("ab") as older:
                older.write(table.partition(b"\n")[2] if older.tell() else table)
        part_id = queued.part.id
        (self.path / f"{part_id}.json").unlink(missing_ok=True)
        self.parts = {each: kept for each, kept in self.parts.items() if each != part_id}
        self.sizes.pop(part_id, None)
        self.is_table_behind = True
        for file in queued.files:
            with suppress(OSError):  # A viewer has it open. It is deleted later, as abandoned.
                (self.path / file.name).unlink()

    def write_table(self) -> None:
        """Write the table of the verdicts. This fails while Excel has the table open."""
        self.is_table_behind = False  # A verdict that is given from now on sets it again.
        judged = [queued for _, queued in sorted(self.parts.items()) if queued.verdict]
        try:
            if judged:
                disk.write(self.path / TABLE, table_of(judged))
            else:
                (self.path / TABLE).unlink(missing_ok=True)
        except OSError:
            self.is_table_behind = True
            raise

    def _write_record(self, queued: Queued) -> None:
        disk.write(self.path / f"{queued.part.id}.json", encode(queued))
        self.parts = self.parts | {queued.part.id: queued}

    def _listing(self) -> dict[str, dict[str, os.stat_result]]:
        files: dict[str, dict[str, os.stat_result]] = defaultdict(dict)
        with suppress(FileNotFoundError), os.scandir(self.path) as entries:
            for entry in entries:
                if found := _OWN_FILE.fullmatch(entry.name):
                    with suppress(FileNotFoundError):
                        files[found["id"]][entry.name] = entry.stat()
        return files

    def _read(self, part_id: str, record: os.stat_result) -> Queued | None:
        if part_id in self.parts and self._read_at.get(part_id) == record.st_mtime_ns:
            return self.parts[part_id]
        path = self.path / f"{part_id}.json"
        try:
            queued = decode(path.read_bytes(), Queued, path.name)
        except OSError:  # A virus scanner may have it open.
            return self.parts.get(part_id)
        except Refused:  # A damaged record stays on the disk, for people.
            return None
        self._read_at[part_id] = record.st_mtime_ns
        return queued

    def _delete_abandoned(self, files: dict[str, os.stat_result]) -> None:
        for name, file in files.items():
            if time.time() - file.st_mtime > _ABANDONED_SECONDS:
                with suppress(OSError):
                    (self.path / name).unlink()


def _is_whole(queued: Queued, files: dict[str, os.stat_result]) -> bool:
    present = [file for file in queued.files if file.name in files]
    return len(present) == len(queued.files) == len(queued.part.views)
