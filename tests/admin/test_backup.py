"""Backing up a registry, and restoring it."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from plant import (
    BACKENDS,
    ask,
    failure,
    overwrite_stored,
    release,
    says,
)

pytestmark = pytest.mark.backends()


@pytest.mark.backends(*BACKENDS)
def test_a_restored_registry_is_the_same_registry(updated, move_out):
    before = ask("history"), ask("audit")
    says("backup b.zip")
    assert "already exists" in says("restore b.zip", code=2)
    move_out()
    says("restore b.zip")
    assert (ask("history"), ask("audit")) == before
    release(0.53)


BUSY = """
import itertools, inspkg
workspace = inspkg.Workspace.open()
for turn in itertools.islice(itertools.count(), 500):
    inspkg.set_thresholds(workspace, "cap", {"reject": 0.5 + turn / 1e5}, reason="busy")
    print(inspkg.export(workspace, "cap", reason="busy").version, flush=True)
"""


def test_a_backup_is_whole_while_the_registry_is_in_use(prepared):
    with subprocess.Popen([sys.executable, "-c", BUSY], stdout=subprocess.PIPE) as writer:
        try:
            writer.stdout.readline()
            for number in range(4):
                says(f"backup {number}.zip")
        finally:
            writer.kill()
    for number in range(4):
        says(f"restore {number}.zip --registry copy{number}")
        says(f"audit --registry copy{number}", home=Path(f"../auditor{number}"))


@pytest.mark.parametrize("victim", ["ledger.jsonl", "files/"])
def test_a_changed_backup_is_not_restored(exported, victim):
    says("backup good.zip")
    with zipfile.ZipFile("good.zip") as good, zipfile.ZipFile("bad.zip", "w") as bad:
        for name in good.namelist():
            data = good.read(name)
            bad.writestr(name, data.replace(b"0.5", b"0.9") if name.startswith(victim) else data)
    says("restore bad.zip --registry copy", code=1)
    assert failure("restore golden.csv --registry copy") == "BackupDamaged"
    assert not [path for path in Path().iterdir() if path.name.startswith(("copy", ".restoring"))]


def test_a_backup_with_a_damaged_file_says_so(exported):
    overwrite_stored(ask("show cap@1")["sha256"], b"x")
    assert ask("backup", code=1)["missing"] == ["the package cap@1"]
