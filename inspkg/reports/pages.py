"""Renders a template as one HTML file that needs no other file. All user text is escaped."""

from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from inspkg.reports import findings, wording
from inspkg.reports.states import kind_in_words, state_in_words
from inspkg_packager.base.text import counted
from inspkg_packager.base.times import when
from inspkg_packager.recipe.thresholds import as_text, value_text


def render(template: str, package: str = "inspkg.reports", /, **values: Any) -> bytes:
    """Render a template of a Python package, which may also use the templates of the reports."""
    page = _environment(package).get_template(template).render(now=datetime.now(UTC), **values)
    return page.encode(errors="backslashreplace")


@cache
def _environment(package: str) -> Environment:
    loader = ChoiceLoader([PackageLoader(package), PackageLoader("inspkg.reports")])
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.globals.update(
        as_text=as_text,
        counted=counted,
        findings=findings,
        kind_in_words=kind_in_words,
        state_in_words=state_in_words,
        value_text=value_text,
        version=version("inspkg"),
        when=when,
        wording=wording,
    )
    return environment
