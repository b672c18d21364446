"""Renders a template as one HTML file that needs no other file. All user text is escaped."""

from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from inspkg.reports import findings, wording
from inspkg.reports.states import kind_in_words, outcome_in_words, state_in_words
from inspkg_packager.base.text import counted, listing
from inspkg_packager.base.times import when
from inspkg_packager.recipe.thresholds import as_text, value_text, values_and_changes


def render(template: str, /, *packages: str, **values: Any) -> bytes:
    """Render a template. It is searched in these Python packages, and then in the reports."""
    page = _environment(packages).get_template(template).render(now=datetime.now(UTC), **values)
    return page.encode(errors="backslashreplace")


@cache
def _environment(packages: tuple[str, ...]) -> Environment:
    loader = ChoiceLoader([PackageLoader(name) for name in (*packages, "inspkg.reports")])
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.globals.update(
        as_text=as_text,
        counted=counted,
        css_text=_css_text,
        findings=findings,
        kind_in_words=kind_in_words,
        listing=listing,
        state_in_words=state_in_words,
        value_text=value_text,
        values_and_changes=values_and_changes,
        vars=vars,
        outcome_in_words=outcome_in_words,
        version=version("inspkg"),
        when=when,
        wording=wording,
    )
    return environment


def _css_text(text: str) -> str:
    """Escape text for a CSS string, where HTML's escaping would have no effect."""
    return "".join(each if each.isalnum() else f"\\{ord(each):06x}" for each in text)
