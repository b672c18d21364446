"""A killed command, a full disk or a damaged file never leaves a station or a registry broken."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from plant import release, second_product

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(sys.platform != "linux", reason="needs fork and resource limits"),
]


def script(name, *words):
    command = [sys.executable, Path(__file__).parents[1] / "support" / name, *words]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    return int(done.stdout)


@pytest.mark.parametrize("harm", ["kill", "full-disk"])
@pytest.mark.parametrize(
    "command", ["export", "apply", "standby", "changeover", "rollback", "recovery"]
)
def test_every_write_step(command, harm):
    assert script("crashes.py", "steps", command, harm) >= 8


def test_a_really_full_disk_stops_no_rollback_changeover_or_pruning(updated):
    namespace = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*namespace, "true"]).returncode:
        pytest.skip("This system does not let a test mount a small file system")
    for reject in (0.53, 0.54):
        release(reject)
    release(0.51, apply=False)
    second_product("--standby")
    command = [*namespace, sys.executable, Path(__file__).parents[1] / "support" / "full_disk.py"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("reader", ["package", "delivery", "receipts", "invitation"])
def test_mutated_files_get_clear_refusals_only(reader):
    assert script("fuzz.py", reader, "100") > 50
