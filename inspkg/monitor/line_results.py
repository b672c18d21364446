"""Reads an inspection's results from logs or from the registry."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, time
from functools import cache
from pathlib import Path

from inspkg.monitor.row_packages import RowPackages, model_fingerprint
from inspkg.queries.sites import sites_like
from inspkg.workspace.recipes import inspection_named
from inspkg.workspace.workspace import Workspace
from inspkg_gates.drift.summaries import summarize
from inspkg_gates.logs.files import log_files
from inspkg_gates.logs.rows import LogOptions, LogRow, read_logs
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import counted, listing
from inspkg_packager.protocol.summary import Summary
from inspkg_packager.recipe.site_thresholds import matches
from inspkg_registry.views.summaries import summaries_of


@dataclass(frozen=True)
class Logs:
    """Names log files or folders, and gives the facts that their rows do not have."""

    paths: Sequence[str | Path] = ()
    options: LogOptions = field(default_factory=LogOptions)
    site: str | None = None  # selects rows, and is the site of rows that name no site
    package: str | None = None  # the package of rows that name no package


class LineResults:
    """Reads the results of one inspection, and remembers which rows it had to leave out.

    Reading logs can take in a site's receipts. See `RowPackages.assumed_for`.
    """

    def __init__(self, workspace: Workspace, name: str | Path) -> None:
        self._workspace = workspace
        self.inspection = inspection_named(workspace, name)
        self._packages = RowPackages(workspace, self.inspection)
        self.exports = self._packages.exports
        self._left_out: Counter[str] = Counter()  # rows, by the unknown package that they name
        self._other_files: set[Path] = set()
        self._has_no_days = False
        self.unknown_until: dict[str | None, date] = {}  # the last day of such rows, by site
        self.has_assumed = False  # whether a row with no package was counted for this inspection

    @property
    def notes(self) -> list[str]:
        """Say which rows, files and columns were not used so far."""
        notes = [
            f"Left out {counted(count, 'row')} of the package {package}, "
            "which is not recorded in the registry."
            for package, count in self._left_out.items()
        ]
        if others := sorted(self._other_files):
            notes.append(
                f"Left out {counted(len(others), 'file')} that inspkg did not recognize as a log: "
                f"{listing(others, 5)}. To read such a file, give its own path."
            )
        if self._has_no_days:
            notes.append(
                "A log has no column called time, so all its rows count as one period. "
                "If the times are in another column, name it as the column time."
            )
        return notes

    def model_of(self, package: str | None) -> str | None:
        """Return the fingerprint of a package's model, or None for an unknown package."""
        export = self.exports.get(package or "")
        return model_fingerprint(export) if export else None

    def summaries(self, logs: Logs, shifts: Sequence[time] = ()) -> list[Summary]:
        """Summarize the logs, or with no logs read the registry. Sort by site, then by time."""
        if logs.paths:
            found = summarize(self.rows(logs), shifts)
            if not logs.options.is_baseline and any(each.day is None for each in found):
                self._has_no_days = True
        elif shifts:
            raise BadInput("The registry has whole days only.", "For shifts, give the logs.")
        else:
            sites = sites_like(self._workspace, logs.site)
            snapshot = self._workspace.snapshot
            stored = (summary for site in sites for summary in summaries_of(snapshot, site))
            found = [summary for summary in stored if summary.package in self.exports]
        return sorted(found, key=lambda s: (s.site or "", s.day or date.min, s.shift or ""))

    def rows(
        self, logs: Logs, needs: str = "score", *, for_replay: bool = False
    ) -> Iterator[LogRow]:
        """Read this inspection's rows, with their site and their package's SHA-256 filled in.

        `for_replay` also gives the rows of packages that the registry does not know. It never
        guesses a row's package, because a replay depends on that package's thresholds.
        """
        packages = self._packages
        given = logs.package and packages.named(logs.package)
        if logs.package and given not in self.exports:
            raise BadInput(f"{logs.package} is not a package of {self.inspection}.")
        is_selected = cache(lambda site: logs.site is None or matches(site, logs.site))
        files = log_files(logs.paths, logs.options, needs)
        self._other_files.update(files.others)
        for row in read_logs(files.logs, logs.options, needs):
            if row.site and not is_selected(row.site):
                continue
            site = row.site or logs.site
            package = packages.named(row.package) if row.package else given
            if not package:
                self.has_assumed = True
                package = packages.assumed_for(row, site, may_guess=not for_replay)
            if package in self.exports or (package is None and not self.exports):
                is_complete = site == row.site and package == row.package
                yield row if is_complete else row._replace(site=site, package=package)
            elif for_replay and package not in packages.all_exports:
                yield row._replace(site=site, package=package)
            elif package not in packages.all_exports:
                self._left_out[package or "none"] += 1
                day = row.time.date() if row.time else date.max
                self.unknown_until[site] = max(day, self.unknown_until.get(site, day))
