"""Writes and reads one fixed ZIP layout: not compressed, sorted, ZIP64, no dates or comments.

Ordinary ZIP readers accept many changes to a file, so they cannot detect tampering. In this layout,
the members' names, sizes and CRCs determine every byte that is not file content. The reader
requires exactly those bytes.
"""

import hashlib
import os
import struct
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from zlib_ng import zlib_ng as zlib  # Its CRC is five times as fast as zlib's.

from inspkg_packager.base import disk, lfs, limits
from inspkg_packager.base.errors import Refused
from inspkg_packager.base.names import is_member_name

# The records of a ZIP file, and the magic bytes that start each of them.
_LOCAL = struct.Struct("<4s5H3I2H")
_LOCAL_MAGIC = b"PK\3\4"
_LOCAL_ZIP64 = struct.Struct("<2H2Q")
_ENTRY = struct.Struct("<4s6H3I5H2I")
_ENTRY_MAGIC = b"PK\1\2"
_ENTRY_ZIP64 = struct.Struct("<2H3Q")
_END_ZIP64 = struct.Struct("<4sQ2H2I4Q")
_END_ZIP64_MAGIC = b"PK\6\6"
_LOCATOR = struct.Struct("<4sIQI")
_LOCATOR_MAGIC = b"PK\6\7"
_END = struct.Struct("<4s4H2IH")
_END_MAGIC = b"PK\5\6"

_VERSION = 45  # ZIP64
_IN_ZIP64 = 0xFFFFFFFF  # means that the real value is in a ZIP64 field
_FIXED = (_VERSION, 0x0800, 0, 0, 0x21)  # UTF-8 names; not compressed; midnight, 1980-01-01

_QUEUED_PIECES = 8  # how far the hashing thread may be behind the reader


@dataclass(frozen=True)
class Member:
    """One file in an archive. `offset` is the position of its header."""

    name: str
    size: int
    crc: int
    offset: int

    @property
    def header(self) -> bytes:
        """Return the bytes that come before the file's content."""
        name = self.name.encode()
        sizes = _LOCAL_ZIP64.pack(1, 16, self.size, self.size)
        fields = (self.crc, _IN_ZIP64, _IN_ZIP64, len(name), len(sizes))
        return _LOCAL.pack(_LOCAL_MAGIC, *_FIXED, *fields) + name + sizes

    @property
    def directory_entry(self) -> bytes:
        """Return the file's entry in the directory at the end of the archive."""
        name = self.name.encode()
        sizes = _ENTRY_ZIP64.pack(1, 24, self.size, self.size, self.offset)
        fields = (self.crc, _IN_ZIP64, _IN_ZIP64, len(name), len(sizes), 0, 0, 0, 0, _IN_ZIP64)
        return _ENTRY.pack(_ENTRY_MAGIC, _VERSION, *_FIXED, *fields) + name + sizes

    @property
    def start(self) -> int:
        """Return the position of the first byte of content."""
        return self.offset + len(self.header)

    @property
    def end(self) -> int:
        """Return the position after the last byte of content."""
        return self.start + self.size


def write_archive(folder: Path, names: Sequence[str], path: Path) -> None:
    """Pack the named files of a folder into a new archive."""
    with disk.create(path) as archive:
        members = [_write_member(archive, name, folder / name) for name in sorted(names)]
        archive.write(_directory(members))


def _write_member(archive: BinaryIO, name: str, source: Path) -> Member:
    """Append one file. Its header is written twice, because size and CRC are known only later."""
    offset = archive.tell()
    archive.write(Member(name, size=0, crc=0, offset=offset).header)
    size = 0
    crc = 0
    with source.open("rb") as file:
        while chunk := file.read(disk.CHUNK):
            size += archive.write(chunk)
            crc = zlib.crc32(chunk, crc)
    member = Member(name, size=size, crc=crc, offset=offset)
    archive.seek(offset)
    archive.write(member.header)
    archive.seek(0, os.SEEK_END)
    return member


class _BackgroundHash:
    """Hashes the whole archive on its own thread, while the caller hashes each member."""

    def __init__(self) -> None:
        self._digest = hashlib.sha256()
        self._waiting = deque[Future[None]]()
        self._thread = ThreadPoolExecutor(1)  # It starts at the first piece, and ends with `self`.

    def update(self, piece: bytes) -> None:
        # A thread pool accepts no work after the main thread has ended.
        if len(piece) < disk.CHUNK or not threading.main_thread().is_alive():
            self._wait_until(0)
            self._digest.update(piece)
        else:
            self._waiting.append(self._thread.submit(self._digest.update, piece))
            self._wait_until(_QUEUED_PIECES)

    def so_far(self) -> "hashlib._Hash":
        self._wait_until(0)
        return self._digest.copy()

    def _wait_until(self, left: int) -> None:
        while len(self._waiting) > left:
            self._waiting.popleft().result()


class ArchiveReader:
    """Checks the layout first. Then reads the members in order, and hashes the whole file."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._digest = _BackgroundHash()
        self.members = _read_layout(file)

    def peek(self, member: Member) -> bytes:
        """Return a member's content without checking or hashing it."""
        self._file.seek(member.start)
        return self._file.read(member.size)

    def chunks(self, member: Member) -> Iterator[bytes]:
        """Yield a member's content in pieces, and refuse it at the end if its CRC is wrong."""
        self._digest.update(member.header)
        self._file.seek(member.start)
        crc = 0
        for done in range(0, member.size, disk.CHUNK):
            chunk = self._file.read(min(disk.CHUNK, member.size - done))
            crc = zlib.crc32(chunk, crc)
            self._digest.update(chunk)
            yield chunk
        if crc != member.crc:
            raise Refused(f"{member.name} was changed or damaged.")

    def sha256(self) -> str:
        """Return the hash of the whole file. Every member must have been read, in order."""
        digest = self._digest.so_far()
        digest.update(_directory(self.members))
        return digest.hexdigest()


def _read_layout(file: BinaryIO) -> list[Member]:
    length = file.seek(0, os.SEEK_END)
    if length > limits.PACKAGE_BYTES:
        raise Refused(f"The file has {length:,} bytes; the limit is {limits.PACKAGE_BYTES:,}.")
    members: list[Member] = []
    offset = 0
    while member := _read_member(file, offset):
        members.append(member)
        offset = member.end
        if offset > length:
            raise Refused(f"The file ends in the middle of {member.name}.")
        if len(members) > limits.PACKAGE_FILES:
            raise Refused(f"The archive contains more than {limits.PACKAGE_FILES:,} files.")
    if not members:
        file.seek(0)
        if lfs.is_pointer(file.read(100)):
            raise Refused(f"The file {lfs.CAUSE}", lfs.NEXT_STEP)
        raise Refused("The file is not an inspkg package.")
    names = [member.name for member in members]
    if names != sorted(names) or len({name.casefold() for name in names}) < len(names):
        raise Refused("The files in the archive are in the wrong order, or a name appears twice.")
    directory = _directory(members)
    file.seek(offset)
    if file.read(len(directory) + 1) != directory:
        raise Refused("The ZIP structure was changed, or the file is incomplete.")
    return members


def _read_member(file: BinaryIO, offset: int) -> Member | None:
    file.seek(offset)
    fixed = file.read(_LOCAL.size)
    if len(fixed) < _LOCAL.size or not fixed.startswith(_LOCAL_MAGIC):
        return None
    *_, crc, _, _, name_length, _ = _LOCAL.unpack(fixed)
    name = file.read(name_length)
    sizes = file.read(_LOCAL_ZIP64.size)
    size = int.from_bytes(sizes[-8:], "little")
    member = Member(name.decode(errors="replace"), size=size, crc=crc, offset=offset)
    if not is_member_name(member.name) or fixed + name + sizes != member.header:
        raise Refused("The ZIP structure was changed, or another tool packed the files again.")
    return member


def _directory(members: Sequence[Member]) -> bytes:
    entries = b"".join(member.directory_entry for member in members)
    count = len(members)
    start = members[-1].end
    zip64_end = (44, _VERSION, _VERSION, 0, 0, count, count, len(entries), start)
    return (
        entries
        + _END_ZIP64.pack(_END_ZIP64_MAGIC, *zip64_end)
        + _LOCATOR.pack(_LOCATOR_MAGIC, 0, start + len(entries), 1)
        + _END.pack(_END_MAGIC, 0, 0, 0xFFFF, 0xFFFF, _IN_ZIP64, _IN_ZIP64, 0)
    )
