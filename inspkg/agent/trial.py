"""Runs a package's self-test in a process of its own, before the station is locked.

So a model that crashes or hangs neither takes the agent with it, nor keeps a rollback waiting.
"""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from inspkg_packager import disk
from inspkg_packager.documents import Document, decode, encode
from inspkg_packager.errors import EnvironmentFailure, InspkgError, Refused
from inspkg_packager.package import Package, verify_file
from inspkg_packager.station.folder import Station
from inspkg_packager.station.install import SelfTest

_PATIENCE_SECONDS = 900


class _Verdict(Document, frozen=True):
    sha256: str | None = None  # of the package that passed
    tested_on: str = ""
    cause: str = ""
    worth_retrying: bool = False


def tried(station: Path, file: Path) -> SelfTest:
    """The self-test to give `install`, which repeats what the trial found."""
    verdict = _run(station, file)
    if verdict.worth_retrying:
        raise EnvironmentFailure(verdict.cause)

    def self_test(package: Package, _: Path) -> str:
        if package.release.sha256 != verdict.sha256:
            raise Refused(verdict.cause or f"{package.release} is not the package that was tested.")
        return verdict.tested_on

    return self_test


def _run(station: Path, file: Path) -> _Verdict:
    answer, failed = file.with_suffix(".json"), "It failed its self-test on this machine:"
    answer.unlink(missing_ok=True)
    command = [sys.executable, "-P", "-m", __name__, str(station), str(file), str(answer)]
    try:
        done = subprocess.run(command, capture_output=True, timeout=_PATIENCE_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        return _Verdict(cause=f"{failed} it had not finished after {_PATIENCE_SECONDS} seconds.")
    finally:
        with suppress(OSError):
            disk.remove_folder(file.with_suffix(""))
    if done.returncode == 0:
        return decode(answer.read_bytes(), _Verdict, "The self-test's result")
    last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:300]
    return _Verdict(cause=f"{failed} it crashed with code {done.returncode}. {last_words}".strip())


def _try(station: Path, file: Path) -> _Verdict:
    from inspkg_gates.self_test import self_test

    try:
        disk.remove_folder(folder := file.with_suffix(""))
        package = verify_file(file, Station(station).roster.exporter_key, folder)
        return _Verdict(package.release.sha256, self_test(package, folder))
    except InspkgError as error:
        return _Verdict(cause=str(error))
    except OSError as error:
        return _Verdict(cause=f"The self-test could not be run: {error}.", worth_retrying=True)


if __name__ == "__main__":
    station, file, answer = map(Path, sys.argv[1:])
    answer.write_bytes(encode(_try(station, file)))
