"""Fetches a package into the station's folder, going on from wherever it broke off."""

import logging
import shutil
import time
from pathlib import Path

from inspkg.line.agent.client import Client
from inspkg_packager.base import disk, limits
from inspkg_packager.base.errors import EnvironmentFailure, Refused
from inspkg_packager.base.references import Release

log = logging.getLogger("inspkg")

_PIECE = 2**16
_TURN_SECONDS = 20  # Then the agent polls again, to show that it lives and to hear of a recall.
_SPARE_BYTES = 50 * 2**20  # A full disk would stop a rollback.


class Downloads:
    def __init__(self, station: Path, client: Client) -> None:
        self.folder, self._client = station / "downloads", client

    def whole(self, release: Release) -> Path | None:
        """The file, if it is all there and has the hash that was ordered."""
        path = self._path(release)
        return path if path.is_file() and disk.file_sha256(path) == release.sha256 else None

    def go_on(self, release: Release) -> None:
        path = self._path(release)
        if not (part := path.with_suffix(".part")).exists():
            self.clear()
            self.folder.mkdir()
        # One byte again, so that a part which is already whole still asks for a range that exists.
        start = max(0, part.stat().st_size - 1) if part.exists() else 0
        try:
            is_all = self._append(release, part, start)
        except Refused:
            self.clear()
            raise
        if is_all and disk.file_sha256(part) != release.sha256:
            self.clear()
            raise Refused(f"The download of {release} is not the package that was ordered.")
        if is_all:
            disk.move(part, path)

    def clear(self) -> None:
        disk.remove_folder(self.folder)

    def _append(self, release: Release, part: Path, start: int) -> bool:
        asking = ("GET", f"/v1/packages/{release.sha256}", b"", {"Range": f"bytes={start}-"})
        with self._client.request(*asking) as response, part.open("ab") as file:
            start = start if response.status == 206 else 0
            file.truncate(start)
            length = response.headers.get("Content-Length", "")  # which a proxy may have dropped
            size = start + (int(length) if length.isdecimal() else 0)
            self._check_room(release, size, start)
            log.info("Downloading %s from byte %d of %d.", release, start, size)
            done, deadline = start, time.monotonic() + _TURN_SECONDS
            while piece := response.read1(_PIECE):
                if (done := done + file.write(piece)) > size:
                    self._check_room(release, done, done)
                if time.monotonic() > deadline:
                    return False
            return done >= size

    def _check_room(self, release: Release, size: int, held: int) -> None:
        if size > limits.PACKAGE_BYTES:
            raise Refused(f"{release} has {size:,} bytes; the limit is {limits.PACKAGE_BYTES:,}.")
        needed, free = 2 * size - held + _SPARE_BYTES, shutil.disk_usage(self.folder).free
        if needed > free:
            raise EnvironmentFailure(
                f"{release} needs {needed // 10**6:,} MB, and the station has {free // 10**6:,}.",
                "Free some space there, perhaps with: inspkg station prune",
            )

    def _path(self, release: Release) -> Path:
        return self.folder / f"{release.sha256[:16]}.inspkg"
