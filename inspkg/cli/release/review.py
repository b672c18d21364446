"""Prints what a package changes for the sites, before someone approves or declines it."""

from typing import TYPE_CHECKING

from inspkg.cli import output, tables
from inspkg.reports import review as wording
from inspkg_packager.base.text import listing

if TYPE_CHECKING:  # It loads SQL, which `show --key` does not need.
    from inspkg.release.review.comparison import Comparison, Review

_SITES_SHOWN = 5


def show_review(review: "Review") -> None:
    """Print why the package is blocked, if it is, and then each comparison."""
    for sentence in wording.objections(review):
        output.note(sentence)
    for comparison in review.comparisons:
        _show_comparison(comparison)
    for sentence in review.related:
        output.note(sentence)


def _show_comparison(comparison: "Comparison") -> None:
    sites = f": {listing(comparison.sites, _SITES_SHOWN)}" if comparison.sites else ""
    output.say(f"{wording.heading(comparison)}{sites}.", "cyan")
    for alarm in wording.alarms(comparison):
        output.note(alarm)
    output.say(wording.decision_summary(comparison))
    rows = [*wording.figure_rows(comparison), *wording.setting_rows(comparison)]
    old = str(comparison.old.release) if comparison.old else ""
    tables.show(("", old, str(comparison.new.release)), ((r.name, r.old, r.new) for r in rows))
    for row in rows:
        if row.note:
            output.say(f"{row.name}: {row.note}")
    for sentence in wording.golden_sentences(comparison):
        output.say(sentence)
    output.say()
