"""Connections and transactions, and keeping the schema current."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, event, inspect, text
from sqlalchemy.exc import DBAPIError
from sqlmodel import create_engine

from inspkg_packager.errors import EnvironmentFailure

SCHEMA = "0001"


class Database:
    """For use from one thread. It holds no file open between transactions."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._engine = _engine(path)
        self._current: Connection | None = None
        if self._schema() != SCHEMA:
            self._migrate()

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Connection]:
        """Writers queue up at the start, so what one reads inside stays true until it commits."""
        if self._current is not None:
            yield self._current
            return
        try:
            with self._engine.begin() as self._current:
                self._current.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
                yield self._current
        except DBAPIError as error:
            raise EnvironmentFailure(
                f"The registry's database, {self.path}, failed: {error.orig}.",
                "Check its disk and permissions. A station can roll back without it: "
                "inspkg rollback --station DIR",
            ) from error
        finally:
            self._current = None

    @property
    def in_transaction(self) -> bool:
        return self._current is not None

    def _schema(self) -> str | None:
        with self.transaction() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            return connection.scalar(text("SELECT version_num FROM alembic_version"))  # type: ignore[no-any-return]

    def _migrate(self) -> None:
        from alembic import command, config, util

        settings = config.Config()
        settings.set_main_option("script_location", "inspkg_registry:migrations")
        with self.transaction(write=True) as connection:
            settings.attributes["connection"] = connection
            try:
                command.upgrade(settings, SCHEMA)
            except util.CommandError as error:
                raise EnvironmentFailure(
                    f"{self.path} was written by a newer inspkg.", "Upgrade inspkg."
                ) from error


@lru_cache(maxsize=8)
def _engine(path: Path) -> Engine:
    """Shared, for the statements that it has compiled."""
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        poolclass=NullPool,
        connect_args={"timeout": 60, "isolation_level": None},  # We say BEGIN ourselves.
    )
    event.listen(engine, "connect", _configure)
    return engine


def _configure(connection: Any, _: object) -> None:
    # The default rollback journal stays: a write-ahead log corrupts on network shares.
    connection.execute("PRAGMA synchronous = EXTRA")
