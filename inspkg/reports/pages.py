"""Renders self-contained HTML. Everything that a user typed is escaped."""

from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from inspkg.reports import wording
from inspkg_packager.base.text import counted
from inspkg_packager.base.times import when
from inspkg_packager.recipe.thresholds import as_text, value_text


def render(template: str, package: str = "inspkg.reports", /, **values: Any) -> bytes:
    page = _environment(package).get_template(template).render(now=datetime.now(UTC), **values)
    return page.encode(errors="backslashreplace")


@cache
def _environment(package: str) -> Environment:
    loader = ChoiceLoader([PackageLoader(package), PackageLoader("inspkg.reports")])
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    shared = {"words": wording, "counted": counted, "as_text": as_text, "value_text": value_text}
    environment.globals.update(shared, when=when, version=version("inspkg"))
    return environment
