"""Opens SQLite or PostgreSQL, runs transactions, and migrates the tables when needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, event
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlmodel import Session, create_engine, inspect, text

from inspkg_packager.base.errors import BadInput, needing_extra
from inspkg_registry.errors import DatabaseFailed, DatabaseNotUtf8, NoRegistry, RegistryTooNew
from inspkg_registry.storage.address import Address

SCHEMA = "0002"

_LOCK = int.from_bytes(b"inspkg")
_BEGIN_READING = {
    "sqlite": "BEGIN",
    "postgresql": "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
}
_BEGIN_WRITING = {
    "sqlite": "BEGIN IMMEDIATE",
    # Not REPEATABLE READ: the writer would see the database as it was before it got the lock.
    "postgresql": (
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '60s'; "
        "SET LOCAL idle_in_transaction_session_timeout = '2min'; "  # A laptop may go to sleep.
        f"SELECT pg_advisory_xact_lock({_LOCK})"
    ),
}
_POSTGRESQL_DEFAULTS = {
    "connect_timeout": 10,  # seconds
    "tcp_user_timeout": 30_000,  # milliseconds
    # Notice a server that has lost its power while a query waits. The usual time is two hours.
    "keepalives_idle": 10,  # seconds
    "keepalives_interval": 5,  # seconds
    "client_encoding": "UTF8",  # Otherwise psycopg returns bytes from a SQL_ASCII database.
    "prepare_threshold": None,  # Prepared statements fail behind a pooler such as PgBouncer.
}
_SQLITE_SETTINGS = {
    "timeout": 60,  # seconds to wait for another writer
    "isolation_level": None,  # `transaction` sends BEGIN itself.
}


class Database:
    """The database of one registry. For use from one thread at a time."""

    def __init__(self, address: Address, *, create: bool = False) -> None:
        self._name = address.name
        try:
            self._engine = _engine(address.database)
        except (ArgumentError, ValueError) as error:
            raise BadInput(f"{address} has a setting that cannot be used.") from error
        self._is_file = self._engine.name == "sqlite"
        self._session: Session | None = None
        self._open_connection: Connection | None = None
        is_absent = self._is_file and not Path(str(address.database.database)).is_file()
        schema = None if is_absent else self._schema()
        if schema is None and not create:
            raise no_registry(address)
        if schema is None and not self._is_file:  # An existing registry must open, for a backup.
            self._check_encoding()
        if schema != SCHEMA:
            self._migrate()

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Session]:
        """Start a transaction, or join the one that is running.

        A writer first waits for all other writers, so what it reads stays true until it commits.
        Each transaction has a new session, so no row outlives the transaction that read it.
        """
        if self._session is not None:
            yield self._session
            return
        begin = _BEGIN_WRITING if write else _BEGIN_READING
        try:
            with Session(self._open_connection or self._engine) as session, session.begin():
                session.connection().exec_driver_sql(begin[self._engine.name])
                self._session = session
                yield session
        except DBAPIError as error:
            raise DatabaseFailed(self._name, _problem(error), is_file=self._is_file) from error
        finally:
            self._session = None

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        """Keep SQLite's file open, without a lock. Opening it takes longer than a query."""
        if not self._is_file:
            yield
            return
        with self._engine.connect() as self._open_connection:
            try:
                yield
            finally:
                self._open_connection = None

    @property
    def in_transaction(self) -> bool:
        """Say whether a transaction is running."""
        return self._session is not None

    def _schema(self) -> str | None:
        """Return the revision of the tables, or None for an empty database."""
        with self.transaction() as session:
            tables = set(inspect(session.connection()).get_table_names())
            if not tables:
                return None
            if not {"alembic_version", "entry_index"} <= tables:
                raise BadInput(
                    f"{self._name} contains another program's tables.",
                    "Give the registry a database of its own.",
                )
            return str(session.scalar(text("SELECT version_num FROM alembic_version")))

    def _check_encoding(self) -> None:
        with self.transaction() as session:
            encoding = session.scalar(text("SHOW server_encoding"))
        if encoding != "UTF8":
            raise DatabaseNotUtf8(self._name, encoding)

    def _migrate(self) -> None:
        from alembic import command, config, util  # noqa: PLC0415 (slow, and seldom needed)

        settings = config.Config()
        settings.set_main_option("script_location", "inspkg_registry.storage:migrations")
        with self.transaction(write=True) as session:
            settings.attributes["connection"] = session.connection()
            try:
                command.upgrade(settings, SCHEMA)
            except util.CommandError as error:
                raise RegistryTooNew(self._name) from error


def no_registry(address: Address) -> NoRegistry:
    """Return the error for an address that has no registry."""
    return NoRegistry(address.name)


def _problem(error: DBAPIError) -> str:
    """Return the first line of an error, or one line for each host that psycopg has tried."""
    first, *others = str(error.orig).split("\n")
    hosts = [line.removeprefix("- ") for line in others if line.startswith("- host: ")]
    return "; ".join(line.rstrip(".") for line in hosts or [first])


@lru_cache(maxsize=8)
def _engine(url: URL) -> Engine:
    """Return the engine for a URL. It is shared, for its connections and compiled statements."""
    if url.drivername != "sqlite":
        defaults = {key: v for key, v in _POSTGRESQL_DEFAULTS.items() if key not in url.query}
        with needing_extra("server", "PostgreSQL"):
            return create_engine(url, pool_pre_ping=True, connect_args=defaults)
    engine = create_engine(url, poolclass=NullPool, connect_args=_SQLITE_SETTINGS)
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: Any, _: object) -> None:
    # Keep the default rollback journal: a write-ahead log gets corrupted on a network share.
    connection.execute("PRAGMA synchronous = EXTRA")
