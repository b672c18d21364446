"""The audit of a ledger, its index and its stored files."""

from pathlib import Path

import pytest

from inspkg import Workspace
from inspkg.admin.audit import stored_files
from inspkg_packager.base.progress import silent
from inspkg_packager.signing.keys import PublicKey
from inspkg_registry.audit import signature_checks
from inspkg_registry.audit.replay import audit_ledger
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
    files = stored_files(workspace.store, audit_ledger(workspace.ledger, silent))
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
    monkeypatch.setattr(signature_checks, "ALL_CORES", 2)
    assert ask("audit")["passed"]
    sql("UPDATE entry SET signature = '' WHERE number = 3")
    sql("UPDATE entry_index SET site = 'x' WHERE number = 2", guarded=True)
    problems = ask("audit", code=1)["problems"]
    assert "Entry 3: The signature on the entry is not valid." in problems
    assert "index is wrong about entry 2" in problems[-1]


@pytest.mark.backends("default", only=True)
def test_the_audit_does_not_check_again_what_workers_proved(updated, monkeypatch):
    monkeypatch.setattr(signature_checks, "_LEAST_ENTRIES_FOR_WORKERS", 0)
    ledger = Workspace.open().ledger
    checked = []
    verifies = PublicKey._verifies
    monkeypatch.setattr(
        PublicKey, "_verifies", lambda *given: checked.append(1) or verifies(*given)
    )
    assert audit_ledger(ledger, silent, cores=2).problems == []
    assert len(checked) == 1  # the first entry, which gives the founders
