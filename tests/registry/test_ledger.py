import sqlite3
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from inspkg import Workspace
from inspkg.admin.audit import stored_files
from inspkg_packager.base.progress import silent
from inspkg_registry.audit import signature_checks
from inspkg_registry.audit.replay import audit_ledger
from inspkg_registry.storage.tables import METADATA
from plant import (
    BACKENDS,
    SITE,
    active,
    ask,
    delete,
    does,
    enroll,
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


@pytest.mark.parametrize("script", ["UPDATE entry SET hash = 'x'", "DELETE FROM entry"])
def test_triggers_guard_against_slips(registry, script):
    with pytest.raises((sqlite3.IntegrityError, psycopg.Error), match="append-only"):
        sql(script, guarded=True)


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


def test_an_old_receipt_cannot_be_hidden(updated):
    does("rollback --station station")
    last = ask("history")[-1]["entry"]
    does("threshold set cap reject=0.51")
    says("status")  # From here on, this person's overview has it.
    sql(f"UPDATE entry_index SET site = 'x', inspection = 'x' WHERE number = {last}")
    for line in ("history", f"history --site {SITE}", "where cap@2", "audit"):
        assert f"entry {last}" in says(line, code=1)
    assert f"entry {last}" in does(f"apply cap@2 --site {SITE}", code=1)
    assert active() == {"cap": 1}
    says("audit --rebuild-index")
    assert "rolled ulsan/line2/cam1 back" in does(f"apply cap@2 --site {SITE}", code=1)


def test_a_damaged_overview_is_made_anew(updated):
    before = ask("status")
    (saved,) = Path("../home/overviews").iterdir()
    saved.write_bytes(saved.read_bytes()[:-9])
    assert ask("status") == before


def test_roles(running):
    operator, engineer = enroll("op", "operator"), enroll("eng")
    for line in ("threshold set cap reject=0.51", "export cap", "golden set cap golden.csv"):
        assert "takes an engineer" in does(line, code=1, home=operator)
    assert "takes an engineer" in does(f"site remove {SITE}", code=1, home=operator)
    assert "takes an admin" in does("people retire op", code=1, home=engineer)
    assert "already enrolled" in does("people add twin --key op.pem", code=1)
    assert [p["name"] for p in ask("people list")] == ["admin", "recovery key", "op", "eng"]
    says("audit")


def test_a_stranger_can_read_but_not_write(running):
    stranger = Path("../stranger")
    assert "no key" in does("threshold set cap reject=0.51", code=1, home=stranger)
    assert ask("status", home=stranger)[0]["version"] == 1
    says("key show", home=stranger)
    assert "not enrolled" in does("threshold set cap reject=0.51", code=1, home=stranger)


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
def test_sixteen_writers_at_once_lose_nothing_and_leave_one_chain(prepared):
    subprocess.run([sys.executable, "-c", WRITERS], check=True, timeout=300)
    history = ask("threshold history")
    assert {c["reason"] for c in history[1:]} == {f"{n}.{t}" for n in range(16) for t in range(5)}
    assert all(after["old"] == before["new"] for before, after in pairwise(history))
    assert ask("audit")["entries"] == 3 + 80


def test_the_migrations_give_the_tables_that_the_code_uses(registry):
    with Workspace.open().ledger.database.transaction() as connection:
        assert compare_metadata(MigrationContext.configure(connection), METADATA) == []


def test_a_newer_registry_asks_for_an_upgrade(registry):
    sql("UPDATE alembic_version SET version_num = '9999'")
    assert "Upgrade inspkg" in says("status", code=3)


@pytest.mark.backends("default", only=True)
def test_a_broken_database_is_an_environment_failure(registry):
    Path(".inspkg/ledger.sqlite").write_bytes(b"not a database" * 100)
    assert "rollback --station" in says("status", code=3)


@pytest.mark.backends("default", only=True)
def test_an_audit_on_all_cores_finds_the_same(updated, monkeypatch):
    monkeypatch.setattr(signature_checks, "_WORTH_WORKERS", 0)
    monkeypatch.setattr(signature_checks, "_BATCH", 2)
    monkeypatch.setattr(signature_checks, "ALL_CORES", 2)
    assert ask("audit")["passed"]
    sql("UPDATE entry SET signature = '' WHERE number = 3")
    sql("UPDATE entry_index SET site = 'x' WHERE number = 2", guarded=True)
    problems = ask("audit", code=1)["problems"]
    assert "Entry 3: The signature on the entry is not valid." in problems
    assert "index is wrong about entry 2" in problems[-1]
