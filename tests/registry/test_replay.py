"""The audit of a ledger, its index and its stored files."""

from multiprocessing import active_children
from pathlib import Path

import pytest

from inspkg import Workspace
from inspkg.admin.audit import stored_files
from inspkg_packager.signing.keys import PublicKey
from inspkg_registry.audit.replay import LedgerAuditor
from inspkg_registry.ledger import signature_checks
from inspkg_registry.ledger.reading import Ledger
from plant import (
    BACKENDS,
    ask,
    delete,
    overwrite_stored,
    says,
    sql,
)

pytestmark = pytest.mark.backends(*BACKENDS[:2])


def test_a_cut_off_tail_shows_at_a_station_to_someone_who_never_saw_it(updated):
    sql(delete("number > 8"))
    assert "cut off" in says("audit", code=1, home=Path("../newcomer"))


def test_the_index_can_be_rebuilt(updated):
    before = ask("history")
    sql("DELETE FROM entry_index WHERE number > 4; UPDATE entry_index SET inspection = 'x'")
    assert "--rebuild-index" in says("audit", code=1)
    says("audit --rebuild-index")
    assert ask("history") == before


@pytest.mark.backends(*BACKENDS)
def test_every_stored_file_is_audited(exported, backend):
    workspace = Workspace.open()
    files = stored_files(workspace.store, LedgerAuditor().check(workspace.entries_to_audit(None)))
    assert ask("audit")["files"] == len(files) == 11
    for digest in files if backend == "default" else [ask("show cap@1")["sha256"]]:
        data = workspace.store.read(digest)
        overwrite_stored(digest, data + b"x")
        assert digest in says("audit", code=1)
        workspace.store.put(data)
    says("audit")


@pytest.mark.backends("default", only=True)
def test_an_audit_on_all_cores_finds_the_same(updated, monkeypatch):
    monkeypatch.setattr(signature_checks, "_LEAST_ENTRIES_FOR_WORKERS", 0)
    monkeypatch.setattr(signature_checks, "_BATCH", 2)
    monkeypatch.setattr("inspkg.cli.registry.ALL_CORES", 2)
    assert ask("audit")["passed"]
    assert ask("status", home=Path("../newcomer")) == ask("status")
    sql("UPDATE entry SET signature = '' WHERE number = 3")
    assert "entry 3" in says("status", code=1, home=Path("../another")).lower()
    sql("UPDATE entry_index SET site = 'x' WHERE number = 2", guarded=True)
    problems = ask("audit", code=1)["problems"]
    assert "Entry 3: The signature on the entry is not valid." in problems
    assert "index is wrong about entry 2" in problems[-1]


@pytest.fixture
def verified(monkeypatch):
    """The signatures that this process verifies from now on."""
    seen, real = [], PublicKey._verifies
    monkeypatch.setattr(PublicKey, "_verifies", lambda *call: seen.append(call[1:]) or real(*call))
    return seen


@pytest.mark.backends("default", only=True)
def test_what_workers_proved_is_not_checked_again(updated, monkeypatch, verified):
    monkeypatch.setattr(signature_checks, "_LEAST_ENTRIES_FOR_WORKERS", 0)
    verified.clear()
    workspace = Workspace.open(home="../newcomer", cores=2)
    assert LedgerAuditor().check(workspace.entries_to_audit(None)).problems == []
    assert len(set(verified)) <= 3 < workspace.head.number  # Opening reads a few entries itself.


@pytest.mark.backends("default", only=True)
def test_a_first_audit_reads_the_ledger_once_and_saves_the_first_look(updated, monkeypatch):
    walks, real = [], Ledger.walk
    monkeypatch.setattr(Ledger, "walk", lambda *call: walks.append(call[1:]) or real(*call))
    says("audit", home=Path("../newcomer"))
    says("status", home=Path("../newcomer"))
    assert walks.count((None,)) == 1


@pytest.mark.backends("default", only=True)
def test_the_check_continues_when_its_workers_are_killed(updated, monkeypatch):
    monkeypatch.setattr(signature_checks, "_LEAST_ENTRIES_FOR_WORKERS", 0)
    monkeypatch.setattr(signature_checks, "_BATCH", 1)
    workspace = Workspace.open(cores=2)
    others = set(active_children())
    entries = workspace.entries_to_audit(None)
    first = next(entries)
    for worker in set(active_children()) - others:
        worker.kill()
    found = LedgerAuditor().check([first, *entries])
    assert (found.problems, found.head) == ([], workspace.head)
