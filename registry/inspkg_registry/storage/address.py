"""Where a registry's database and files are."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import unquote

from sqlalchemy import URL, make_url

from inspkg_packager.base.errors import BadInput

DATABASE_FILE = "ledger.sqlite"

_HOST = r"(?: \[ [\w:.%]+ \] | [\w.%-]* ) (?: :\d* )?"
# This is strict, because a part of a password that is read as a host or a database would be shown.
_POSTGRESQL_URL = re.compile(
    rf"""
    postgres (?: ql | ql\+psycopg )? ://
    (?:
        (?P<user> [^:/]* )
        (?! [^@]* / [^@]* \? )  # An @ after /DATABASE? belongs to a setting.
        (?: : (?P<password> [^@]* ) )? @
    )?
    (?P<hosts> {_HOST} (?: , {_HOST} )* )
    (?P<database_and_settings> / [^?@]+ (?: \? (?: \w+ = [^&]* (?: & | $ ) )* )? )
    """,
    re.VERBOSE,
)
_SECRET_SETTING = re.compile(r"(?i)([?&]\w*(?:password|secret|_key)=)[^&]*")
# A URL with a mistake, or libpq's other form, must not become the name of a folder.
_NOT_A_PATH = re.compile(r"://|^postgres[\w+]*:|(^|\s)(dbname|password)\s*=")


@dataclass(frozen=True)
class Address:
    """The place of a registry's database and of its file store."""

    name: str  # for messages, so it has no password
    database: URL = field(repr=False)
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
        if parts := _POSTGRESQL_URL.fullmatch(text):
            database = _postgresql_url(parts)
        elif re.match(r"sqlite:///[^?]", text):
            database = make_url(text)
        else:
            raise BadInput(
                "inspkg cannot use the registry's URL.",
                "Write postgresql://USER@HOST/DATABASE. "
                "In a password, write @ as %40, / as %2F and & as %26.",
            )
        return cls(
            name=without_password(text),
            database=database,
            store=os.environ.get("INSPKG_STORE"),
            folder=None,
        )

    def __str__(self) -> str:
        return self.name


def is_url(location: str | Path) -> bool:
    """Say whether a location is meant as a URL, and not as a path."""
    return bool(_NOT_A_PATH.search(str(location)))


def without_password(url: str) -> str:
    """Return a URL with stars in place of its password."""
    parts = _POSTGRESQL_URL.fullmatch(url)
    if parts and parts["password"]:
        url = f"{url[: parts.start('password')]}***{url[parts.end('password') :]}"
    url = _SECRET_SETTING.sub(r"\1***", url)
    if parts:
        return url
    # It is not known where a password ends here, so hide all that may be one.
    return re.sub(r"((?:://|^postgres[\w+]*:/?)[^:/]*:).*(?=@)|(password\s*=).*", r"\1\2***", url)


def _postgresql_url(parts: re.Match[str]) -> URL:
    """Return SQLAlchemy's form of a URL, in which several hosts and their ports are settings."""
    hosts = []
    ports = []
    for place in parts["hosts"].split(","):
        host, port = re.split(r":(?=\d*$)|$", place, maxsplit=1)
        hosts.append(unquote(host.strip("[]")))
        ports.append(port)
    url = make_url(f"postgresql+psycopg://{parts['database_and_settings']}").set(
        database=unquote(parts["database_and_settings"][1:].partition("?")[0]),
        username=parts["user"] and unquote(parts["user"]),
        password=parts["password"] and unquote(parts["password"]),
    )
    if len(hosts) > 1 and any(ports):
        return url.set(query={"host": ",".join(hosts), "port": ",".join(ports), **url.query})
    return url.set(host=",".join(hosts) or None, port=int(ports[0]) if ports[0] else None)
