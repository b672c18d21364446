"""Finds out which package scored a row of a result log."""

from bisect import bisect_right
from functools import cache, cached_property

from inspkg.fleet.receipts import collect_receipts
from inspkg.monitor.errors import RowsWithoutPackage
from inspkg.workspace.workspace import Workspace
from inspkg_gates.logs.rows import LogRow
from inspkg_packager.base.documents import fingerprint
from inspkg_packager.base.references import Release
from inspkg_packager.protocol.records import Record
from inspkg_packager.recipe.identity import SCORE_KEYS
from inspkg_registry.ledger.entries import Exported
from inspkg_registry.views.stations.history import StationHistory

_SHORTEST_HASH = 12  # digits of a SHA-256 that may name a package


def model_fingerprint(export: Exported) -> str:
    """Return a fingerprint that is equal for packages whose scores have the same meaning.

    Thresholds do not affect it.
    """
    keys = {key: value for key, value in export.recipe_keys.items() if key in SCORE_KEYS}
    return fingerprint(export.model, export.pipeline, keys)


class RowPackages:
    """Finds a package by its name in a log, or by the site and time of a row."""

    def __init__(self, workspace: Workspace, inspection: str) -> None:
        self._workspace = workspace
        exports = [entry.event for entry in workspace.packages.exports()]
        # Both are by the SHA-256 of the package.
        self.all_exports = {export.release.sha256: export for export in exports}
        self.exports = {
            each.release.sha256: each for each in exports if each.inspection == inspection
        }
        # A log has millions of rows, but few names and sites.
        self.named = cache(self._named)
        self._journals: dict[str, list[Record]] = {}

    def _named(self, text: str) -> str:
        """Return the SHA-256 for NAME@VERSION or the start of a hash, or else the text itself."""
        found = {
            digest
            for digest, export in self.all_exports.items()
            if text == str(export.release)
            or (len(text) >= _SHORTEST_HASH and digest.startswith(text.lower()))
        }
        return found.pop() if len(found) == 1 else text

    def assumed_for(self, row: LogRow, site: str | None, *, may_guess: bool = True) -> str | None:
        """Return the SHA-256 of the package that the site ran at the time of a row.

        If that is unknown and all packages have the same model, `may_guess` gives the newest one.

        This can write to the ledger: the first call for a site takes in the site's receipts.
        """
        if site and row.time:
            if site not in self._journals:
                collect_receipts(self._workspace, [site])
                self._journals[site] = self._recorded_journal(site)
            records = self._journals[site]
            if records:
                after = bisect_right(records, row.time.astimezone(), key=lambda record: record.time)
                running = records[after - 1].releases if after else ()
                for release in running:
                    if release.sha256 in self.exports:
                        return release.sha256
                if running and row.score is None:  # It is an ERROR in another product's time.
                    return running[0].sha256
        if not may_guess:
            releases = [each.release for each in self.exports.values()]
            raise RowsWithoutPackage(row.file, releases, site)
        if len(self._newest_of_each_model) > 1:
            raise RowsWithoutPackage(row.file, self._newest_of_each_model, site)
        return next((release.sha256 for release in self._newest_of_each_model), None)

    def _recorded_journal(self, site: str) -> list[Record]:
        snapshot = self._workspace.snapshot
        return [
            record
            for station in snapshot.all_stations(site)
            for record in StationHistory(snapshot, station).records
        ]

    @cached_property
    def _newest_of_each_model(self) -> list[Release]:
        newest = {model_fingerprint(export): export.release for export in self.exports.values()}
        return list(newest.values())
