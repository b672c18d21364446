"""The tables, their migrations, and transactions."""

import sqlite3
from datetime import UTC, datetime
from pathlib import Path

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlmodel import SQLModel

from inspkg import Workspace
from inspkg_registry.storage.heartbeats import Heartbeat, heartbeats, save_heartbeats
from inspkg_registry.storage.pending_receipts import (
    PendingReceipts,
    keep_pending,
    pending_receipts,
    remove_pending,
)
from inspkg_registry.storage.tables import METADATA
from plant import (
    BACKENDS,
    SITE,
    fails_with,
    failure,
    sql,
)

pytestmark = pytest.mark.backends(*BACKENDS[:2])


@pytest.mark.parametrize("script", ["UPDATE entry SET hash = 'x'", "DELETE FROM entry"])
def test_triggers_guard_against_mistakes(registry, script):
    with pytest.raises((sqlite3.IntegrityError, psycopg.Error), match="append-only"):
        sql(script, guarded=True)


def test_the_migrations_give_the_tables_that_the_code_uses(registry):
    with Workspace.open().ledger.database.transaction() as session:
        migrated = MigrationContext.configure(
            session.connection(), opts={"compare_server_default": True}
        )
        assert compare_metadata(migrated, METADATA) == []


def test_a_newer_registry_asks_for_an_upgrade(registry):
    sql("UPDATE alembic_version SET version_num = '9999'")
    assert failure("status", code=3) == "RegistryTooNew"


@pytest.mark.backends("default", only=True)
def test_a_broken_database_is_an_environment_failure(registry):
    Path(".inspkg/ledger.sqlite").write_bytes(b"not a database" * 100)
    assert failure("status", code=3) == "DatabaseFailed"
    assert "rollback --station" in fails_with("DatabaseFailed", "status", code=3)


def test_the_tables_are_not_in_the_metadata_of_other_programs():
    assert set(METADATA.tables) == {"entry", "entry_index", "sighting", "parked"}
    assert not set(METADATA.tables) & set(SQLModel.metadata.tables)


def test_a_transaction_reads_the_rows_that_it_last_wrote(registry):
    database = Workspace.open().ledger.database
    with database.transaction(write=True):
        for text in ("first", "second"):
            beat = Heartbeat(datetime.now(UTC), 10, text)
            waiting = PendingReceipts(station="key", site=SITE, invitation=text, records=[])
            save_heartbeats(database, {"key": beat})
            keep_pending(database, waiting)
            assert heartbeats(database) == {"key": beat}
            assert pending_receipts(database) == [waiting]
        keep_pending(database, waiting)
        remove_pending(database, "key")
    assert heartbeats(database) == {"key": beat}
    assert pending_receipts(database) == []
