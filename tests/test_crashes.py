import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and resource limits")


def script(name, *words):
    command = [sys.executable, Path(__file__).with_name(name), *words]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    return int(done.stdout)


@pytest.mark.parametrize("harm", ["kill", "full-disk"])
@pytest.mark.parametrize("command", ["export", "apply", "rollback", "recovery"])
def test_every_write_step(command, harm):
    assert script("crashes.py", "steps", command, harm) >= 8


@pytest.mark.parametrize("reader", ["package", "delivery", "receipts", "invitation"])
def test_mutated_files_get_clear_refusals_only(reader):
    assert script("fuzz.py", reader, "100") > 50
