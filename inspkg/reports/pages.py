"""Renders self-contained HTML. Everything that a user typed is escaped."""

from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from inspkg.reports import wording
from inspkg_packager import disk
from inspkg_packager.errors import counted


def write_page(path: Path, template: str, **values: Any) -> None:
    environment = Environment(
        loader=PackageLoader("inspkg.reports"),
        autoescape=True,
        undefined=StrictUndefined,
    )
    shared = {
        "words": wording,
        "counted": counted,
        "now": datetime.now(UTC),
        "version": version("inspkg"),
    }
    page = environment.get_template(template).render(shared | values)
    disk.write(path, page.encode(errors="backslashreplace"))
