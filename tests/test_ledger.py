import sqlite3
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlmodel import SQLModel

from inspkg import Workspace
from plant import SITE, append, ask, delete, does, enroll, says, sql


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
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        sql(script, guarded=True)


def test_every_stored_file_is_audited(exported):
    files = list(Path(".inspkg/files").glob("*/*"))
    for path in files:
        append(path, "x")
        assert path.name in says("audit", code=1)
        path.write_bytes(path.read_bytes()[:-1])
    assert ask("audit")["files"] == len(files)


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


def test_no_private_key_lies_in_the_registry(running):
    for path in Path(".inspkg").rglob("*"):
        assert path.is_dir() or b"PRIVATE KEY" not in path.read_bytes()


WRITER = """
import sys, inspkg
workspace, number = inspkg.Workspace.open(), int(sys.argv[1])
set_thresholds = inspkg.set_thresholds
print(flush=True)
sys.stdin.read()  # so that all begin at once
for turn in range(5):
    set_thresholds(workspace, "cap", {"reject": 1 + number + turn / 8}, reason=f"{number}.{turn}")
"""


def test_sixteen_writers_at_once_lose_nothing_and_leave_one_chain(prepared):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, str(n)], **pipes) for n in range(16)]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0] * 16
    history = ask("threshold history")
    assert {c["reason"] for c in history[1:]} == {f"{n}.{t}" for n in range(16) for t in range(5)}
    assert all(after["old"] == before["new"] for before, after in pairwise(history))
    assert ask("audit")["entries"] == 3 + 80


def test_the_migrations_give_the_tables_that_the_code_uses(registry):
    with Workspace.open().ledger.database.transaction() as connection:
        assert compare_metadata(MigrationContext.configure(connection), SQLModel.metadata) == []


def test_a_newer_registry_asks_for_an_upgrade(registry):
    sql("UPDATE alembic_version SET version_num = '9999'")
    assert "Upgrade inspkg" in says("status", code=3)


def test_a_broken_database_is_an_environment_failure(registry):
    Path(".inspkg/ledger.sqlite").write_bytes(b"not a database" * 100)
    assert "rollback --station" in says("status", code=3)
