"""Runs a package's self-test in a process of its own, before the station is locked.

So a model that crashes or hangs neither takes the agent with it, nor keeps a rollback waiting.
"""

import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from inspkg_packager.base import disk
from inspkg_packager.base.documents import Document, decode, encode
from inspkg_packager.base.errors import EnvironmentFailure, InspkgError, Refused
from inspkg_packager.package.verification import Package, verify_file
from inspkg_packager.station.folder import Station
from inspkg_packager.station.install import SelfTest

_PATIENCE_SECONDS, _ASK_SECONDS = 900, 10


class _Verdict(Document, frozen=True):
    sha256: str | None = None  # of the package that passed
    provider: str | None = None
    tested_on: str = ""
    cause: str = ""
    worth_retrying: bool = False


def self_test_in_process(
    station: Path, file: Path, is_wanted: Callable[[], bool]
) -> SelfTest | None:
    """The self-test to give `install`, which repeats what the trial found.

    `is_wanted` is asked now and then, and at the end. If it says no, so does this.
    """
    try:
        verdict = _run(station, file, is_wanted)
    finally:
        with suppress(OSError):
            disk.remove_folder(file.with_suffix(""))
    if verdict is None or not is_wanted():
        return None
    if verdict.worth_retrying:
        raise EnvironmentFailure(verdict.cause)

    def self_test(package: Package, _: Path, provider: str | None) -> str:
        if (package.release.sha256, provider) != (verdict.sha256, verdict.provider):
            raise Refused(verdict.cause or f"{package.release} is not what was tested.")
        return verdict.tested_on

    return self_test


def _run(station: Path, file: Path, is_wanted: Callable[[], bool]) -> _Verdict | None:
    answer, failed = file.with_suffix(".json"), "It failed its self-test on this machine:"
    answer.unlink(missing_ok=True)
    command = [sys.executable, "-P", "-m", __name__, str(station), str(file), str(answer)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as child:
        try:
            for _ in range(_PATIENCE_SECONDS // _ASK_SECONDS):
                with suppress(subprocess.TimeoutExpired):
                    said = child.communicate(timeout=_ASK_SECONDS)[1]
                    break
                if not is_wanted():
                    return None
            else:
                return _Verdict(cause=f"{failed} it took over {_PATIENCE_SECONDS} seconds.")
        finally:
            child.kill()
    if child.returncode == 0:
        return decode(answer.read_bytes(), _Verdict, "The self-test's result")
    last_words = said.decode(errors="replace").strip().rpartition("\n")[2][:300]
    return _Verdict(cause=f"{failed} it crashed with code {child.returncode}. {last_words}".strip())


def _try(station: Path, file: Path) -> _Verdict:
    from inspkg_gates.engine.self_test import self_test

    try:
        disk.remove_folder(folder := file.with_suffix(""))
        package = verify_file(file, (opened := Station(station)).roster.exporter_key, folder)
        provider = opened.state.provider
        return _Verdict(package.release.sha256, provider, self_test(package, folder, provider))
    except InspkgError as error:
        return _Verdict(cause=str(error))
    except OSError as error:
        return _Verdict(cause=f"The self-test could not be run: {error}.", worth_retrying=True)


if __name__ == "__main__":
    station, file, answer = map(Path, sys.argv[1:])
    answer.write_bytes(encode(_try(station, file)))
