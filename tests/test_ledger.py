import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlmodel import SQLModel

from inspkg import Workspace
from plant import SITE, append, ask, does, enroll, process, says


def sql(script, guarded=False):
    unguard = "" if guarded else "DROP TRIGGER entry_no_update; DROP TRIGGER entry_no_delete;"
    with closing(sqlite3.connect(".inspkg/ledger.sqlite")) as connection:
        connection.executescript(unguard + script)


def delete(condition):
    return f"DELETE FROM entry WHERE {condition}; DELETE FROM entry_index WHERE {condition};"


LAST_THRESHOLD = "(SELECT max(number) FROM entry_index WHERE kind = 'threshold-set')"
TAMPERING = {
    "edited": (
        "UPDATE entry SET payload = replace(payload, '0.52', '0.99')",
        "does not match its hash",
    ),
    "unsigned": (
        f"UPDATE entry SET signature = x'00' WHERE number = {LAST_THRESHOLD}",
        "not valid",
    ),
    "deleted": (delete("number = 3"), "missing, from 3 on"),
    "founding deleted": (delete("number = 1"), "does not found"),
    "reordered": (
        "UPDATE entry SET number = -number WHERE number IN (2, 3);"
        "UPDATE entry SET number = 5 + number WHERE number < 0",
        "written as entry",
    ),
    "cut off": (delete("number > 8"), "no longer holds it"),
    "hidden": (f"DELETE FROM entry_index WHERE number = {LAST_THRESHOLD}", "index is wrong"),
}


@pytest.mark.parametrize(("script", "message"), TAMPERING.values(), ids=TAMPERING)
def test_tampering_fails_the_audit_and_stops_exports(updated, script, message):
    assert ask("audit")["passed"]
    sql(script)
    assert message in says("audit", code=1)
    does("export cap", code=1)
    assert not Path("cap-3.inspkg").exists()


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
    assert "takes an admin" in does("people add x --key key.pem", code=1, home=engineer)
    assert "already enrolled" in does("people add twin --key op.pem", code=1)
    assert [p["name"] for p in ask("people list")] == ["admin", "recovery key", "op", "eng"]
    says("audit")


def test_a_stranger_can_read_but_not_write(running):
    stranger = Path("../stranger")
    assert "no key" in does("threshold set cap reject=0.51", code=1, home=stranger)
    assert ask("status", home=stranger)[0]["version"] == 1
    says("key show", home=stranger)
    assert "not enrolled" in does("threshold set cap reject=0.51", code=1, home=stranger)


def test_the_recovery_key_can_enroll_a_new_admin(registry):
    Path("../safe").mkdir()
    shutil.move(next(Path("../home").glob("recovery-*.pem")), "../safe/key.pem")
    says("key show -o new.pem", home=Path("../new"))
    does("people add successor --key new.pem --role admin", home=Path("../safe"))
    assert ask("history")[-1]["who"] == "recovery key"


def test_no_private_key_lies_in_the_registry(running):
    for path in Path(".inspkg").rglob("*"):
        assert path.is_dir() or b"PRIVATE KEY" not in path.read_bytes()


def test_writers_at_once_leave_one_chain(prepared):
    def write(n):
        return process("threshold", "set", "cap", f"reject=0.5{n}", "--reason", f"writer {n}")

    with ThreadPoolExecutor(6) as pool:
        assert [(done.returncode, done.stderr) for done in pool.map(write, range(1, 7))] == [
            (0, "")
        ] * 6
    assert len(ask("threshold history")) == 7
    says("audit")


def test_the_migrations_give_the_tables_that_the_code_uses(registry):
    with Workspace.open().ledger.database.transaction() as connection:
        assert compare_metadata(MigrationContext.configure(connection), SQLModel.metadata) == []


def test_a_newer_registry_asks_for_an_upgrade(registry):
    sql("UPDATE alembic_version SET version_num = '9999'")
    assert "Upgrade inspkg" in says("status", code=3)


def test_a_broken_database_is_an_environment_failure(registry):
    Path(".inspkg/ledger.sqlite").write_bytes(b"not a database" * 100)
    assert "rollback --station" in says("status", code=3)
