"""Lets an operator's rollback or changeover reach a station through the registry."""

from collections.abc import Sequence
from dataclasses import dataclass

from inspkg.deploy.switching import changeover, release_to_roll_back, rollback, station_for_preview
from inspkg.line.operating import previews
from inspkg.line.operating.operator_switch import Answers
from inspkg.line.operating.previews import Preview
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.references import Release
from inspkg_packager.protocol.orders import Changeover
from inspkg_packager.protocol.records import Record
from inspkg_packager.station.rules.journal_state import RunningSet
from inspkg_packager.station.rules.state import StationState
from inspkg_packager.station.snapshot import StationSnapshot


@dataclass(frozen=True)
class SiteTarget:
    """A site that is switched through the registry."""

    workspace: Workspace
    site: str
    wait: float  # seconds to wait for an agent

    def look(self, *, dry_run: bool) -> StationSnapshot | StationState:
        """Return the station, or what its receipts say about it, for a preview."""
        return station_for_preview(self.workspace, self.site, dry_run=dry_run)

    def preview_rollback(self, name: str | None, to: int | None, *, dry_run: bool) -> Preview:
        """Return what a rollback would do. Refuse if an unanswered order may have changed that."""
        preview = previews.of_rollback(self.look(dry_run=dry_run), name, to)
        site = self.workspace.snapshot.site(self.site)
        if site.link == "agent":
            release_to_roll_back(self.workspace, site, name, preview.seen)
        return preview

    def roll_back(
        self, name: str | None, to: int | None, answers: Answers, seen: RunningSet | None
    ) -> Record | None:
        """Roll the site back. Refuse if it has switched since `seen`."""
        return rollback(
            self.workspace,
            self.site,
            name,
            to=to,
            by=answers.by,
            reason=answers.reason,
            wait=self.wait,
            seen=seen,
        )

    def change_over(
        self,
        name: str,
        mode: Changeover | None,
        answers: Answers,
        previewed: Sequence[Release] | None,
    ) -> Record | None:
        """Start another inspection that is installed at the site."""
        return changeover(
            self.workspace,
            self.site,
            name,
            changeover=mode,
            by=answers.by,
            reason=answers.reason,
            wait=self.wait,
            previewed=previewed,
        )
