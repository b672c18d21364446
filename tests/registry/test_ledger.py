"""Reading and writing the ledger: rights, hidden entries, and many writers."""

import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from msgspec.structs import replace
from sqlalchemy import event

from inspkg import Workspace
from inspkg_packager.signing.signed import BadSignature
from inspkg_registry.errors import EntryNotTrusted
from inspkg_registry.ledger.entries import ThresholdsSet
from inspkg_registry.views.stations.history import StationHistory
from plant import (
    BACKENDS,
    SITE,
    active,
    ask,
    does,
    enroll,
    fails_with,
    failure,
    says,
    sql,
)

pytestmark = pytest.mark.backends(*BACKENDS[:2])


def test_an_old_receipt_cannot_be_hidden(updated):
    does("rollback --station station")
    last = ask("history")[-1]["entry"]
    does("threshold set cap reject=0.51")
    says("status")  # From here on, this person's snapshot has it.
    sql(f"UPDATE entry_index SET site = 'x', inspection = 'x' WHERE number = {last}")
    for line in ("history", f"history --site {SITE}", "where cap@2"):
        assert f"entry {last}" in fails_with("EntryNotTrusted", line)
    assert f"entry {last}" in says("audit", code=1)
    assert f"entry {last}" in fails_with(
        "EntryNotTrusted", f"apply cap@2 --site {SITE}", why="for a test"
    )
    assert active() == {"cap": 1}
    says("audit --rebuild-index")
    assert failure(f"apply cap@2 --site {SITE}", why="for a test") == "RolledBackBefore"


def test_a_damaged_snapshot_is_computed_again(updated):
    before = ask("status")
    (saved,) = Path("../home/overviews").iterdir()
    saved.write_bytes(saved.read_bytes()[:-9])
    assert ask("status") == before


def test_roles(running):
    operator, engineer = enroll("op", "operator"), enroll("eng")
    for line in ("threshold set cap reject=0.51", "export cap", "golden set cap golden.csv"):
        assert "needs the engineer role" in fails_with(
            "MissingRole", line, why="for a test", home=operator
        )
    assert "needs the engineer role" in fails_with(
        "MissingRole", f"site remove {SITE}", why="for a test", home=operator
    )
    assert "needs the admin role" in fails_with(
        "MissingRole", "people retire op", why="for a test", home=engineer
    )
    assert "already enrolled" in does("people add twin --key op.pem", code=1)
    assert [p["name"] for p in ask("people list")] == ["admin", "recovery key", "op", "eng"]
    says("audit")


def test_a_stranger_can_read_but_not_write(running):
    stranger = Path("../stranger")
    assert failure("threshold set cap reject=0.51", why="for a test", home=stranger) == "NoKey"
    assert ask("status", home=stranger)[0]["version"] == 1
    says("key show", home=stranger)
    assert (
        failure("threshold set cap reject=0.51", why="for a test", home=stranger)
        == "KeyNotEnrolled"
    )


@pytest.mark.backends("default", only=True)
def test_no_private_key_lies_in_the_registry(running):
    for path in Path(".inspkg").rglob("*"):
        assert path.is_dir() or b"PRIVATE KEY" not in path.read_bytes()


WRITERS = """
import multiprocessing, inspkg
set_thresholds, forking = inspkg.set_thresholds, multiprocessing.get_context("fork")
all_at_once = forking.Barrier(16)

def write(number):
    workspace = inspkg.Workspace.open()
    all_at_once.wait()
    for turn in range(5):
        values = {"reject": 1 + number + turn / 8}
        set_thresholds(workspace, "cap", values, reason=f"{number}.{turn}")

with forking.Pool(16) as writers:
    writers.map(write, range(16), chunksize=1)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.backends("default", "postgresql+folder")
@pytest.mark.long
def test_sixteen_writers_at_once_lose_nothing_and_leave_one_chain(prepared):
    subprocess.run([sys.executable, "-c", WRITERS], check=True, timeout=300)
    history = ask("threshold history")
    assert {c["reason"] for c in history[1:]} == {f"{n}.{t}" for n in range(16) for t in range(5)}
    assert all(after["old"] == before["new"] for before, after in pairwise(history))
    assert ask("audit")["entries"] == 3 + 80


def test_a_transaction_reads_the_head_and_the_roster_once(running):
    ledger = Workspace.open().ledger
    statements = []
    with ledger.database.transaction() as session:
        first = (ledger.head, ledger.roster())
        event.listen(session.connection(), "before_cursor_execute", lambda *a: statements.append(a))
        assert (ledger.head, ledger.roster()) == first
    assert statements == []


def test_the_head_follows_own_writes_a_rollback_and_other_writers(prepared):
    workspace = Workspace.open()
    before = workspace.head
    change = ThresholdsSet("cap", {"reject": 0.5}, {"reject": 0.6}, "for a test", None)
    with pytest.raises(KeyboardInterrupt), workspace.writing():
        workspace.record(change)
        assert workspace.head.number == before.number + 1
        assert workspace.inspections.thresholds("cap") == {"reject": 0.6}
        raise KeyboardInterrupt
    assert workspace.head == before
    does("threshold set cap reject=0.7")
    assert workspace.inspections.thresholds("cap") == {"reject": 0.7}


@pytest.mark.backends("default", only=True)
@pytest.mark.parametrize(
    "cell", ["payload = 7", "signature = 'text'", "signature = 1.5", "hash = x'00'"]
)
def test_a_cell_of_the_wrong_type_fails_a_check(prepared, cell):
    ledger = Workspace.open().ledger
    ledger.checked_before.clear()
    assert ledger.find(number=3)  # Now it has a proof of that entry's signature.
    sql(f"UPDATE entry SET {cell} WHERE number = 3")
    with pytest.raises(EntryNotTrusted) as refused:
        ledger.find(number=3)
    assert refused.value.number == 3
    assert ask("audit", code=1)["problems"][0].startswith("Entry 3:")


def test_a_known_record_with_another_signature_is_refused(running):
    snapshot = Workspace.open().snapshot
    history = StationHistory(snapshot, snapshot.site(SITE))
    first, second = history.signed.values()
    assert history.new_records_in([first, second]) == []
    with pytest.raises(BadSignature):
        history.new_records_in([replace(second, signature=first.signature)])
