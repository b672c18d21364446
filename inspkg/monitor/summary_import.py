"""Records a summary of each day of a result log in the registry."""

from collections.abc import Sequence
from pathlib import Path

from inspkg.monitor.errors import RowsWithoutSite
from inspkg.monitor.line_results import LineResults, Logs
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import BadInput
from inspkg_packager.protocol.summary import Summary
from inspkg_registry.ledger.entries import SummariesImported
from inspkg_registry.views.summaries import summaries_of


def import_summaries(
    workspace: Workspace, name: str | Path, logs: Logs, *, replace: bool = False
) -> tuple[list[Summary], list[str]]:
    """Record a summary of each day in the registry. Return the new summaries, and notes."""
    workspace.require_right("apply")
    results = LineResults(workspace, name)
    # An inspkg that reads only format 1 cannot read a ledger with a newer export in any case.
    newest_format = max((export.format for export in results.exports.values()), default=1)
    summaries = [summary.for_the_record(newest_format) for summary in results.summaries(logs)]
    if not summaries:
        raise BadInput(f"The logs have no result of {results.inspection}.", " ".join(results.notes))
    _check_complete(summaries)
    recorded = []
    notes = results.notes
    with workspace.writing():
        for site in sorted({str(summary.site) for summary in summaries}):
            of_site = [summary for summary in summaries if summary.site == site]
            new, kept_notes = _new_summaries(workspace, site, of_site, replace)
            if new:
                workspace.record(SummariesImported(results.inspection, site, tuple(new)))
            recorded += new
            notes += kept_notes
    return recorded, notes


def _check_complete(summaries: Sequence[Summary]) -> None:
    if any(summary.day is None for summary in summaries):
        raise BadInput("Some rows have no day.", "The log needs a time column.")
    if any(summary.site is None for summary in summaries):
        raise RowsWithoutSite
    if any(summary.package is None for summary in summaries):
        raise BadInput("Some rows have no package.", "Export a package first.")


def _new_summaries(
    workspace: Workspace, site: str, summaries: Sequence[Summary], replace: bool
) -> tuple[list[Summary], list[str]]:
    """Return the summaries of one site to record, and a note for each day that is not replaced."""
    snapshot = workspace.snapshot
    if not snapshot.all_stations(site):
        snapshot.site(site)  # This raises the error for an unknown site.
    known = {(summary.day, summary.package): summary for summary in summaries_of(snapshot, site)}
    new = []
    notes = []
    for summary in summaries:
        before = known.get((summary.day, summary.package))
        if before and not replace and before.scores.count > summary.scores.count:
            notes.append(
                f"The summary of {site} on {summary.day} was not replaced, "
                "because the registry has more results for that day."
            )
        elif before != summary:
            new.append(summary)
    return new, notes
