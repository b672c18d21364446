"""Runs all checks once. It needs no key, and changes no station."""

from datetime import UTC, datetime

from inspkg.notices.checks import drift, records, releases, sites
from inspkg.notices.notice import Survey
from inspkg.notices.outbox import Position
from inspkg.workspace.workspace import Workspace


def survey_registry(workspace: Workspace, last: Position | None) -> tuple[Survey, Position]:
    """Return what happened since `last` and what is wrong now, with the new position."""
    survey = Survey()
    contacts = sites.take_receipts(workspace, survey)

    # Events and conditions come from the same entries, so that a rollback is found only once.
    snapshot = workspace.snapshot
    head = snapshot.head
    assert head is not None
    survey.events += records.events(snapshot, last, head)
    sites.check_sites(snapshot, workspace.heartbeats(), contacts, survey)
    survey.conditions += releases.revoked_but_running(workspace)

    survey.conditions += releases.waiting_for_approval(workspace)
    survey.conditions += releases.overdue(workspace)
    drift_inputs = drift.check_drift(workspace, last.drift_inputs if last else {}, survey)
    return survey, Position(head=head, time=datetime.now(UTC), drift_inputs=drift_inputs)
