"""Downloads a package into the station's folder. An interrupted download continues later.

A large file that the station already has, such as the model of an earlier version, is copied and
not downloaded. The hash of the whole package is checked in either case.
"""

import logging
import shutil
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path

from inspkg.line.agent.client import Client
from inspkg.line.errors import NotEnoughSpace, WrongDownload
from inspkg_packager.base import disk, limits
from inspkg_packager.base.errors import Refused
from inspkg_packager.base.references import Release
from inspkg_packager.package.pieces import LARGE_BYTES, Piece, with_positions
from inspkg_packager.protocol import calls

log = logging.getLogger("inspkg")

_CHUNK_BYTES = 2**16
# After this time the agent polls again, to show that it is running and to receive a withdrawal.
_TURN_SECONDS = 20
_SPARE_BYTES = 50 * 2**20  # A full disk would stop a rollback.


class Downloads:
    """A station's download folder. It contains at most one package."""

    def __init__(self, station: Path, client: Client) -> None:
        self._folder = station / "downloads"
        self._client = client
        self._copies: dict[Release, list[tuple[Path, range]]] = {}  # Finding them takes time.

    def finished_file(self, release: Release) -> Path | None:
        """Return the package's file, if it is complete and has the hash that was ordered."""
        path = self._path(release)
        if path.is_file() and disk.file_sha256(path) == release.sha256:
            return path
        return None

    def fetch_more(self, release: Release, installed: Iterable[Path]) -> None:
        """Start or continue a download, until it is complete or the time for one turn is over.

        `installed` has the folders of the packages whose files may be copied.
        """
        path = self._path(release)
        partial = path.with_suffix(".part")
        if partial.exists():
            # Fetch the last byte again, so that the range also exists for a complete file.
            start = max(0, partial.stat().st_size - 1)
        else:
            start = 0
            self.clear()
            disk.make_folder(self._folder)
        try:
            if release not in self._copies:
                self._copies[release] = self._find_copies(release, installed, written=start)
            is_complete = self._take_turn(release, partial, start)
        except Refused:
            self.clear()
            raise
        if not is_complete:
            return
        if disk.file_sha256(partial) != release.sha256:
            self.clear()
            raise WrongDownload(release)
        disk.move(partial, path)

    def clear(self) -> None:
        """Delete the download folder."""
        self._copies.clear()
        disk.remove_folder(self._folder)

    def _find_copies(
        self, release: Release, installed: Iterable[Path], written: int
    ) -> list[tuple[Path, range]]:
        """List the installed files that the package contains, with their positions in it."""
        pieces: Sequence[Piece] = ()
        if large := _large_files(installed):
            with suppress(Refused):  # Without the list, the whole package is downloaded.
                pieces = self._client.get(f"{_url(release)}/pieces", calls.Pieces).pieces
        self._check_space(release, sum(piece.size for piece in pieces), written)
        found = ((_file_with(piece, large), at) for piece, at in with_positions(pieces))
        return [(source, at) for source, at in found if source]

    def _take_turn(self, release: Release, partial: Path, start: int) -> bool:
        """Copy or download the bytes from `start` on, and return whether the file is complete."""
        deadline = time.monotonic() + _TURN_SECONDS
        for source, at in self._copies[release]:
            if at.stop <= start or not source.is_file():
                continue
            if start < at.start:
                has_all_sent = self._append(release, partial, start, at.start, deadline)
                written = partial.stat().st_size
                if written != at.start:  # It was cut off, or a proxy has sent the whole file.
                    return has_all_sent and written > at.stop
            with partial.open("ab") as file:
                file.truncate(at.start)
                file.writelines(disk.chunks(source))
            start = at.stop
        return self._append(release, partial, start, None, deadline)

    def _append(
        self, release: Release, partial: Path, start: int, stop: int | None, deadline: float
    ) -> bool:
        """Download from the byte `start` up to `stop` or the end. Return whether that is done."""
        byte_range = f"bytes={start}-{stop - 1 if stop else ''}"
        request = self._client.request("GET", _url(release), headers={"Range": byte_range})
        with request as response, partial.open("ab") as file:
            if response.status != HTTPStatus.PARTIAL_CONTENT:
                start = 0  # The server sends the whole file.
            file.truncate(start)
            length = response.headers.get("Content-Length", "")  # A proxy may have removed it.
            size = start + (int(length) if length.isdecimal() else 0)
            self._check_space(release, size, written=start)
            log.info("Downloading %s from byte %d to byte %d.", release, start, size)
            written = start
            while chunk := response.read1(_CHUNK_BYTES):
                written += file.write(chunk)
                if written > size:
                    self._check_space(release, size=written, written=written)
                if written != size and time.monotonic() > deadline:
                    return False
            return written >= size

    def _check_space(self, release: Release, size: int, written: int) -> None:
        if size > limits.PACKAGE_BYTES:
            raise Refused(
                f"{release} has {size:,} bytes. The limit is {limits.PACKAGE_BYTES:,} bytes."
            )
        needed = 2 * size - written + _SPARE_BYTES  # for the file and for its unpacked contents
        free = shutil.disk_usage(self._folder).free
        if needed > free:
            raise NotEnoughSpace(release, needed_bytes=needed, free_bytes=free)

    def _path(self, release: Release) -> Path:
        return self._folder / f"{release.sha256[:16]}.inspkg"


def _url(release: Release) -> str:
    return f"/v1/packages/{release.sha256}"


def _large_files(folders: Iterable[Path]) -> list[Path]:
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return [path for path in files if path.stat().st_size >= LARGE_BYTES]


def _file_with(piece: Piece, files: Iterable[Path]) -> Path | None:
    """Return one of the files that has exactly this piece's content."""
    for path in files:
        with suppress(OSError):  # The piece can still be downloaded.
            if path.stat().st_size == piece.size and disk.file_sha256(path) == piece.sha256:
                return path
    return None
