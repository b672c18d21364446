"""Runs a package's self-test in a separate process, before the station is locked.

So a model that crashes or hangs cannot stop the agent, and cannot delay a rollback. The other
process runs self_test_child.py. This module must not import NumPy.
"""

import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from inspkg_packager.base import disk
from inspkg_packager.base.documents import Document, decode
from inspkg_packager.base.errors import EnvironmentFailure, Refused
from inspkg_packager.package.verification import Package
from inspkg_packager.station.install import SelfTest

_CHILD_MODULE = "inspkg.line.agent.self_test_child"
_TIME_LIMIT_SECONDS = 900
_ASK_EVERY_SECONDS = 10
_ERROR_CHARACTERS = 300
_FAILED = "The package failed its self-test on this machine."


class SelfTestVerdict(Document, frozen=True):
    """What the other process has found."""

    sha256: str | None = None  # of the package that passed
    provider: str | None = None
    tested_on: str = ""
    cause: str = ""
    worth_retrying: bool = False


def self_test_in_process(
    station: Path, file: Path, is_wanted: Callable[[], bool]
) -> SelfTest | None:
    """Run the self-test, and return a function for `install` that only reports the verdict.

    `is_wanted` is called regularly and at the end. If it returns False, this returns None.
    """
    try:
        verdict = _run(station, file, is_wanted)
    finally:
        with suppress(OSError):
            disk.remove_folder(unpack_folder(file))
    if verdict is None or not is_wanted():
        return None
    if verdict.worth_retrying:
        raise EnvironmentFailure(verdict.cause)

    def report_verdict(package: Package, _: Path, provider: str | None) -> str:
        if package.release.sha256 != verdict.sha256 or provider != verdict.provider:
            mismatch = f"The self-test did not run with {package.release} on the current provider."
            raise Refused(verdict.cause or mismatch)
        return verdict.tested_on

    return report_verdict


def unpack_folder(file: Path) -> Path:
    """Return the folder into which a package file is unpacked for its self-test."""
    return file.with_suffix("")


def _run(station: Path, file: Path, is_wanted: Callable[[], bool]) -> SelfTestVerdict | None:
    answer = file.with_suffix(".json")
    answer.unlink(missing_ok=True)
    command = [sys.executable, "-P", "-m", _CHILD_MODULE, str(station), str(file), str(answer)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as child:
        try:
            for _ in range(_TIME_LIMIT_SECONDS // _ASK_EVERY_SECONDS):
                with suppress(subprocess.TimeoutExpired):
                    error_output = child.communicate(timeout=_ASK_EVERY_SECONDS)[1]
                    break
                if not is_wanted():
                    return None
            else:
                too_slow = f"{_FAILED} The self-test took over {_TIME_LIMIT_SECONDS} seconds."
                return SelfTestVerdict(cause=too_slow)
        finally:
            child.kill()
    if child.returncode == 0:
        return decode(answer.read_bytes(), SelfTestVerdict, "The self-test's result")
    last_line = error_output.decode(errors="replace").strip().rpartition("\n")[2]
    crash = f"The self-test crashed with code {child.returncode}. {last_line[:_ERROR_CHARACTERS]}"
    return SelfTestVerdict(cause=f"{_FAILED} {crash}".strip())
