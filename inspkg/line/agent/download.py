"""Downloads a package into the station's folder. An interrupted download continues later."""

import logging
import shutil
import time
from http import HTTPStatus
from pathlib import Path

from inspkg.line.agent.client import Client
from inspkg.line.errors import NotEnoughSpace, WrongDownload
from inspkg_packager.base import disk, limits
from inspkg_packager.base.errors import Refused
from inspkg_packager.base.references import Release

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

    def finished_file(self, release: Release) -> Path | None:
        """Return the package's file, if it is complete and has the hash that was ordered."""
        path = self._path(release)
        if path.is_file() and disk.file_sha256(path) == release.sha256:
            return path
        return None

    def fetch_more(self, release: Release) -> None:
        """Start or continue a download, until it is complete or the time for one turn is over."""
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
            is_complete = self._append(release, partial, start)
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
        disk.remove_folder(self._folder)

    def _append(self, release: Release, partial: Path, start: int) -> bool:
        """Download from the byte `start` on, and return whether the file is complete."""
        request = self._client.request(
            "GET", f"/v1/packages/{release.sha256}", headers={"Range": f"bytes={start}-"}
        )
        with request as response, partial.open("ab") as file:
            if response.status != HTTPStatus.PARTIAL_CONTENT:
                start = 0  # The server sends the whole file.
            file.truncate(start)
            length = response.headers.get("Content-Length", "")  # A proxy may have removed it.
            size = start + (int(length) if length.isdecimal() else 0)
            self._check_space(release, size, written=start)
            log.info("Downloading %s from byte %d of %d.", release, start, size)
            written = start
            deadline = time.monotonic() + _TURN_SECONDS
            while chunk := response.read1(_CHUNK_BYTES):
                written += file.write(chunk)
                if written > size:
                    self._check_space(release, size=written, written=written)
                if time.monotonic() > deadline:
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
