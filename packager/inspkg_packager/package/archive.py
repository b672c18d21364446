"""One fixed ZIP layout: stored, sorted, always ZIP64, with no dates and no comments.

ZIP readers forgive too much to notice tampering. Here every byte that is not file content follows
from the members' names, sizes and CRCs, and reading demands exactly those bytes.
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

from zlib_ng import zlib_ng as zlib  # whose CRC is five times as fast

from inspkg_packager.base import disk, limits
from inspkg_packager.base.errors import Refused
from inspkg_packager.base.names import is_member_name

_LOCAL = struct.Struct("<4s5H3I2H")
_LOCAL_ZIP64 = struct.Struct("<2H2Q")
_LOCAL_MAGIC = b"PK\3\4"
_VERSION = 45  # ZIP64
_IN_ZIP64 = 0xFFFFFFFF
_FIXED = (_VERSION, 0x0800, 0, 0, 0x21)  # UTF-8 names; stored; midnight, 1980-01-01


@dataclass(frozen=True)
class Member:
    name: str
    size: int
    crc: int
    offset: int

    @property
    def header(self) -> bytes:
        name = self.name.encode()
        sizes = _LOCAL_ZIP64.pack(1, 16, self.size, self.size)
        fields = (self.crc, _IN_ZIP64, _IN_ZIP64, len(name), len(sizes))
        return _LOCAL.pack(_LOCAL_MAGIC, *_FIXED, *fields) + name + sizes

    @property
    def directory_entry(self) -> bytes:
        name = self.name.encode()
        sizes = struct.pack("<2H3Q", 1, 24, self.size, self.size, self.offset)
        fields = (self.crc, _IN_ZIP64, _IN_ZIP64, len(name), len(sizes), 0, 0, 0, 0, _IN_ZIP64)
        return struct.pack("<4s6H3I5H2I", b"PK\1\2", _VERSION, *_FIXED, *fields) + name + sizes

    @property
    def start(self) -> int:
        return self.offset + len(self.header)

    @property
    def end(self) -> int:
        return self.start + self.size


def write_archive(folder: Path, names: Sequence[str], path: Path) -> None:
    members: list[Member] = []
    with disk.create(path) as archive:
        for name in sorted(names):
            offset, size, crc = archive.tell(), 0, 0
            archive.write(Member(name, size, crc, offset).header)
            with (folder / name).open("rb") as file:
                while chunk := file.read(disk.CHUNK):
                    size, crc = size + archive.write(chunk), zlib.crc32(chunk, crc)
            members.append(Member(name, size, crc, offset))
            archive.seek(offset)
            archive.write(members[-1].header)
            archive.seek(0, os.SEEK_END)
        archive.write(_directory(members))


class _Hashing:
    """Hashes large pieces on a thread of its own, while the reader's caller hashes them again."""

    def __init__(self) -> None:
        self._digest, self._waiting = hashlib.sha256(), deque[Future[None]]()
        self._thread = ThreadPoolExecutor(1)  # which starts with its first piece, and ends with us

    def update(self, piece: bytes) -> None:
        if len(piece) < disk.CHUNK or not threading.main_thread().is_alive():  # Pools end with it.
            self._wait_until(0)
            self._digest.update(piece)
        else:
            self._waiting.append(self._thread.submit(self._digest.update, piece))
            self._wait_until(8)

    def so_far(self) -> "hashlib._Hash":
        self._wait_until(0)
        return self._digest.copy()

    def _wait_until(self, left: int) -> None:
        while len(self._waiting) > left:
            self._waiting.popleft().result()


class ArchiveReader:
    """Checks the layout at once, then reads the members in order, hashing the file as it goes."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._digest = _Hashing()
        self.members = _read_layout(file)

    def peek(self, member: Member) -> bytes:
        self._file.seek(member.start)
        return self._file.read(member.size)

    def chunks(self, member: Member) -> Iterator[bytes]:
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
        """The hash of the whole file, once every member has been read."""
        digest = self._digest.so_far()
        digest.update(_directory(self.members))
        return digest.hexdigest()


def _read_layout(file: BinaryIO) -> list[Member]:
    length = file.seek(0, os.SEEK_END)
    if length > limits.PACKAGE_BYTES:
        raise Refused(f"It has {length:,} bytes; the limit is {limits.PACKAGE_BYTES:,}.")
    members: list[Member] = []
    offset = 0
    while member := _read_member(file, offset):
        members.append(member)
        offset = member.end
        if offset > length:
            raise Refused(f"It ends in the middle of {member.name}.")
        if len(members) > limits.PACKAGE_FILES:
            raise Refused(f"It holds more than {limits.PACKAGE_FILES:,} files.")
    if not members:
        raise Refused("It is not an inspkg package.")
    names = [member.name for member in members]
    if names != sorted(names) or len({name.casefold() for name in names}) < len(names):
        raise Refused("Its files are out of order, or one stands twice.")
    directory = _directory(members)
    file.seek(offset)
    if file.read(len(directory) + 1) != directory:
        raise Refused("Its ZIP structure was changed or cut short.")
    return members


def _read_member(file: BinaryIO, offset: int) -> Member | None:
    file.seek(offset)
    fixed = file.read(_LOCAL.size)
    if len(fixed) < _LOCAL.size or not fixed.startswith(_LOCAL_MAGIC):
        return None
    *_, crc, _, _, name_length, _ = _LOCAL.unpack(fixed)
    name, sizes = file.read(name_length), file.read(_LOCAL_ZIP64.size)
    size = int.from_bytes(sizes[-8:], "little")
    member = Member(name.decode(errors="replace"), size, crc, offset)
    if not is_member_name(member.name) or fixed + name + sizes != member.header:
        raise Refused("Its ZIP structure was changed, or another tool packed it again.")
    return member


def _directory(members: Sequence[Member]) -> bytes:
    entries = b"".join(member.directory_entry for member in members)
    count, start = len(members), members[-1].end
    zip64_end = (44, _VERSION, _VERSION, 0, 0, count, count, len(entries), start)
    return (
        entries
        + struct.pack("<4sQ2H2I4Q", b"PK\6\6", *zip64_end)
        + struct.pack("<4sIQI", b"PK\6\7", 0, start + len(entries), 1)
        + struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, 0xFFFF, 0xFFFF, _IN_ZIP64, _IN_ZIP64, 0)
    )
