"""Connections and transactions on SQLite or PostgreSQL, and keeping the schema current."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, event, inspect, text
from sqlalchemy.exc import ArgumentError, DBAPIError

from inspkg_packager.base.errors import BadInput, EnvironmentFailure, needing_server_extra
from inspkg_registry.storage.address import Address

SCHEMA = "0002"

_LOCK = int.from_bytes(b"inspkg")
# To read, and to write. A writer takes no snapshot, which would date from before its wait.
_BEGIN = {
    "sqlite": ("BEGIN", "BEGIN IMMEDIATE"),
    "postgresql": (
        "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '60s'; "
        "SET LOCAL idle_in_transaction_session_timeout = '2min'; "  # a laptop that went to sleep
        f"SELECT pg_advisory_xact_lock({_LOCK})",
    ),
}


class Database:
    """For use from one thread at a time."""

    def __init__(self, address: Address, *, create: bool = False) -> None:
        try:
            self._name, self._engine = address.name, _engine(address.database)
        except (ArgumentError, ValueError) as error:
            raise BadInput(f"{address} has a setting that cannot be used.") from error
        self._current: Connection | None = None
        self._kept: Connection | None = None
        on_disk = self._engine.name == "sqlite"
        absent = on_disk and not Path(str(address.database.database)).is_file()
        schema = None if absent else self._schema()
        if schema is None and not create:
            raise no_registry(address)
        if schema != SCHEMA:
            self._migrate()

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Connection]:
        """Writers queue up at the start, so what one reads inside stays true until it commits."""
        if self._current is not None:
            yield self._current
            return
        try:
            with (
                nullcontext(self._kept) if self._kept else self._engine.connect() as self._current,
                self._current.begin(),
            ):
                self._current.exec_driver_sql(_BEGIN[self._engine.name][write])
                yield self._current
        except DBAPIError as error:
            cause = str(error.orig).partition("\n")[0].rstrip(".")
            check = "its disk" if self._engine.name == "sqlite" else "the server, the password"
            raise EnvironmentFailure(
                f"The registry's database, {self._name}, failed: {cause}.",
                f"Check {check} and permissions. A station can roll back without it: "
                "inspkg rollback --station DIR",
            ) from error
        finally:
            self._current = None

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        """For one command: opening SQLite's file costs more than a query. It holds no lock."""
        with (
            self._engine.connect() if self._engine.name == "sqlite" else nullcontext() as self._kept
        ):
            try:
                yield
            finally:
                self._kept = None

    @property
    def in_transaction(self) -> bool:
        return self._current is not None

    def _schema(self) -> str | None:
        with self.transaction() as connection:
            if not (tables := inspect(connection).get_table_names()):
                return None
            if not {"alembic_version", "entry_index"} <= set(tables):
                raise BadInput(
                    f"{self._name} holds another program's tables.",
                    "Give the registry a database of its own.",
                )
            return str(connection.scalar(text("SELECT version_num FROM alembic_version")))

    def _migrate(self) -> None:
        from alembic import command, config, util

        settings = config.Config()
        settings.set_main_option("script_location", "inspkg_registry.storage:migrations")
        with self.transaction(write=True) as connection:
            settings.attributes["connection"] = connection
            try:
                command.upgrade(settings, SCHEMA)
            except util.CommandError as error:
                raise EnvironmentFailure(
                    f"{self._name} was written by a newer inspkg.", "Upgrade inspkg."
                ) from error


def no_registry(address: Address) -> BadInput:
    return BadInput(
        f"There is no registry at {address}.",
        "Make one with `inspkg init`, or move one there with `inspkg restore`.",
    )


@lru_cache(maxsize=8)
def _engine(url: URL) -> Engine:
    """Shared, for its connections and the statements that it has compiled."""
    if url.drivername != "sqlite":
        # Prepared statements would not survive a pooler such as PgBouncer.
        patient = {"connect_timeout": 10, "tcp_user_timeout": 30_000, "prepare_threshold": None}
        with needing_server_extra("PostgreSQL"):
            defaults = {key: value for key, value in patient.items() if key not in url.query}
            return create_engine(url, pool_pre_ping=True, connect_args=defaults)
    engine = create_engine(
        url,
        poolclass=NullPool,
        connect_args={"timeout": 60, "isolation_level": None},  # We say BEGIN ourselves.
    )
    event.listen(engine, "connect", _configure)
    return engine


def _configure(connection: Any, _: object) -> None:
    # The default rollback journal stays: a write-ahead log corrupts on network shares.
    connection.execute("PRAGMA synchronous = EXTRA")
