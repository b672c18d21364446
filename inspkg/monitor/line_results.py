"""Gathers an inspection's results from logs or the registry, each with the package that gave it."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, time
from functools import cache, cached_property
from pathlib import Path

from inspkg.fleet.receipts import collect_receipts
from inspkg.queries.sites import sites_like
from inspkg.workspace.recipes import inspection_named
from inspkg.workspace.workspace import Workspace
from inspkg_gates.drift.logs import LogOptions, LogRow, log_files, read_logs
from inspkg_gates.drift.summaries import summarize
from inspkg_packager.base.documents import fingerprint
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import counted, listing
from inspkg_packager.protocol.records import Record
from inspkg_packager.protocol.summary import Summary
from inspkg_packager.recipe.identity import SCORE_KEYS
from inspkg_registry.ledger.entries import SummariesImported
from inspkg_registry.views.sites import matches
from inspkg_registry.views.stations.history import StationHistory
from inspkg_registry.views.summaries import summaries_of


@dataclass(frozen=True)
class Logs:
    """Files or folders, and what they leave unsaid."""

    paths: Sequence[str | Path] = ()
    options: LogOptions = field(default_factory=LogOptions)
    site: str | None = None  # picks rows, or is the site of rows that name none
    package: str | None = None  # of rows that name none


class LineResults:
    def __init__(self, workspace: Workspace, name: str | Path) -> None:
        self._workspace, self.inspection = workspace, inspection_named(workspace, name)
        exported = (found.event for found in workspace.packages.exports())
        self._all = {export.release.sha256: export for export in exported}
        self.exports = {key: e for key, e in self._all.items() if e.inspection == self.inspection}
        self._left_out: Counter[str] = Counter()
        self.unknown_until: dict[str | None, date] = {}  # by site: rows of packages not on record
        self.has_assumed = False  # that rows which name no package are this inspection's
        self._named, self._journal = cache(self._package_named), cache(self._records)

    @property
    def notes(self) -> list[str]:
        return [f"Left out {counted(n, 'row')} {why}." for why, n in self._left_out.items()]

    def model_of(self, package: str | None) -> str | None:
        """Equal for packages whose scores mean the same. Thresholds do not come into it."""
        if (export := self.exports.get(package or "")) is None:
            return None
        keys = {key: value for key, value in export.recipe_keys.items() if key in SCORE_KEYS}
        return fingerprint(export.model, export.pipeline, keys)

    def summaries(self, logs: Logs, shifts: Sequence[time] = ()) -> list[Summary]:
        """From the logs, or with none from the registry. Oldest first."""
        if logs.paths:
            found = summarize(self.entries(logs), shifts)
        elif shifts:
            raise BadInput("The registry has whole days only.", "For shifts, give the logs.")
        else:
            sites = sites_like(self._workspace, logs.site)
            snapshot = self._workspace.snapshot
            stored = (summary for site in sites for summary in summaries_of(snapshot, site))
            found = [summary for summary in stored if summary.package in self.exports]
        return sorted(found, key=lambda s: (s.site or "", s.day or date.min, s.shift or ""))

    def entries(self, logs: Logs, needs: str = "score") -> Iterator[LogRow]:
        given = logs.package and self._named(logs.package)
        if logs.package and given not in self.exports:
            raise BadInput(f"{logs.package} is not a package of {self.inspection}.")
        is_picked = cache(lambda site: logs.site is None or matches(site, logs.site))
        for entry in read_logs(log_files(logs.paths), logs.options, needs):
            if entry.site and not is_picked(entry.site):
                continue
            site = entry.site or logs.site
            package = (
                self._named(entry.package) if entry.package else given or self._ran(site, entry)
            )
            if package in self.exports or (package is None and not self.exports):
                same = (site, package) == (entry.site, entry.package)
                yield entry if same else entry._replace(site=site, package=package)
            elif package not in self._all:
                self._left_out[f"of the package {package or 'none'}, which is not on record"] += 1
                day = entry.time.date() if entry.time else date.max
                self.unknown_until[site] = max(day, self.unknown_until.get(site, day))

    def _package_named(self, text: str) -> str:
        """Its SHA-256, from that, its start, or NAME@VERSION. Else the text."""
        found = {
            key
            for key, export in self._all.items()
            if text == str(export.release) or (len(text) >= 12 and key.startswith(text.lower()))
        }
        return found.pop() if len(found) == 1 else text

    def _ran(self, site: str | None, entry: LogRow) -> str | None:
        """What the site ran at that time; else any package, if they all have one model."""
        self.has_assumed = True
        if site and entry.time and (records := self._journal(site)):
            after = bisect_right(records, entry.time.astimezone(), key=lambda record: record.time)
            for release in records[after - 1].releases if after else ():
                if release.sha256 in self.exports:
                    return release.sha256
        if len(self._newest_by_model) > 1:
            raise BadInput(
                f"{entry.file} has rows that do not say which package scored them, and "
                f"{listing(self._newest_by_model)} have different models.",
                "Give --package NAME@VERSION, or the --site that ran it.",
            )
        return next((release.sha256 for release in self._newest_by_model), None)

    @cached_property
    def _newest_by_model(self) -> list[Release]:
        return [
            *{self.model_of(key): export.release for key, export in self.exports.items()}.values()
        ]

    def _records(self, site: str) -> list[Record]:
        collect_receipts(self._workspace, [site])
        snapshot = self._workspace.snapshot
        return [
            r
            for each in snapshot.all_stations(site)
            for r in StationHistory(snapshot, each).records
        ]


def import_summaries(
    workspace: Workspace, name: str | Path, logs: Logs, *, replace: bool = False
) -> tuple[list[Summary], list[str]]:
    """Put a summary of each day on record. Returns those that were new, and notes."""
    workspace.me("apply")
    results = LineResults(workspace, name)
    found = [summary.for_the_record() for summary in results.summaries(logs)]
    if not found:
        raise BadInput(f"The logs have no result of {results.inspection}.", " ".join(results.notes))
    for missing, advice in (
        ("day", "It needs a time column."),
        ("site", "Give --site."),
        ("package", "Export one first."),
    ):
        if any(getattr(summary, missing) is None for summary in found):
            raise BadInput(f"Some rows have no {missing}.", advice)
    new, notes = [], results.notes
    with workspace.writing():
        for site in sorted({str(summary.site) for summary in found}):
            if not workspace.snapshot.all_stations(site):
                workspace.snapshot.site(site)
            known = {(s.day, s.package): s for s in summaries_of(workspace.snapshot, site)}
            fresh = []
            for summary in (summary for summary in found if summary.site == site):
                before = known.get((summary.day, summary.package))
                if before and not replace and before.scores.count > summary.scores.count:
                    notes.append(f"Kept {site} on {summary.day}, which has more results on record.")
                elif before != summary:
                    fresh.append(summary)
            if fresh:
                workspace.record(SummariesImported(results.inspection, site, tuple(fresh)))
            new += fresh
    return new, notes
