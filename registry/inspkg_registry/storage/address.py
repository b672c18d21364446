"""Where a registry's database and files are."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from inspkg_packager.base.errors import BadInput

DATABASE_FILE = "ledger.sqlite"

_DRIVERS = {
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "postgresql+psycopg": "postgresql+psycopg",
    "sqlite": "sqlite",
}


@dataclass(frozen=True)
class Address:
    """The place of a registry's database and of its file store."""

    name: str  # for messages, so it has no password
    database: URL
    store: str | None  # a folder or an s3:// URL
    folder: Path | None  # set if one folder contains the database and the files

    @classmethod
    def of_folder(cls, folder: Path) -> Self:
        """Return the address of a registry that is one folder, with SQLite."""
        database = URL.create("sqlite", database=str(folder / DATABASE_FILE))
        return cls(name=str(folder), database=database, store=str(folder / "files"), folder=folder)

    @classmethod
    def of_url(cls, text: str) -> Self:
        """Return the address for a database URL. INSPKG_STORE says where the files are."""
        try:
            url = make_url(text)
        except (ArgumentError, ValueError):
            url = URL.create("unreadable")
        # After an @ in a password, the rest is read as the host, and errors would print it.
        if url.drivername not in _DRIVERS or not url.database or "@" in (url.host or ""):
            raise BadInput(
                "inspkg cannot use the registry's URL.",
                "Write postgresql://USER@HOST/DATABASE. "
                "In a password, write @ as %40 and / as %2F.",
            )
        database = url.set(drivername=_DRIVERS[url.drivername])
        return cls(
            name=without_password(text),
            database=database,
            store=os.environ.get("INSPKG_STORE"),
            folder=None,
        )

    def __str__(self) -> str:
        return self.name


def is_url(location: str | Path) -> bool:
    """Say whether a location is a URL and not a path."""
    return "://" in str(location)


def without_password(url: str) -> str:
    """Return a URL with stars in place of its password."""
    return re.sub(r"(://[^:/@]*:).*(?=@)|([?&]\w*password=)[^&]*", r"\1\2***", url)
