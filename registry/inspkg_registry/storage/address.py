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
    name: str  # for messages, so with no password
    database: URL
    store: str | None  # a folder or an s3:// URL
    folder: Path | None  # where one folder holds both

    @classmethod
    def of_folder(cls, folder: Path) -> Self:
        database = URL.create("sqlite", database=str(folder / DATABASE_FILE))
        return cls(str(folder), database, str(folder / "files"), folder)

    @classmethod
    def of_url(cls, text: str) -> Self:
        try:
            url = make_url(text)
        except (ArgumentError, ValueError):
            url = URL.create("unreadable")
        # A stray @ makes the password's tail part of the host, which errors would then print.
        if url.drivername not in _DRIVERS or not url.database or "@" in (url.host or ""):
            raise BadInput(
                "The registry's URL is not one that inspkg can use.",
                "Write postgresql://USER@HOST/DATABASE. In a password, write @ as %40, / as %2F.",
            )
        database = url.set(drivername=_DRIVERS[url.drivername])
        return cls(without_password(text), database, os.environ.get("INSPKG_STORE"), None)

    def __str__(self) -> str:
        return self.name


def is_url(location: str | Path) -> bool:
    return "://" in str(location)


def without_password(url: str) -> str:
    return re.sub(r"(://[^:/@]*:).*(?=@)|([?&]\w*password=)[^&]*", r"\1\2***", url)
