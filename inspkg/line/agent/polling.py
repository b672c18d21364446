"""The agent's loop: tell the registry what happened here, then do the next thing that it asks.

Receipts go first, so the registry knows about a rollback before the agent reads any order. The
agent stores nothing outside the station's folder, and may be killed at any moment.
"""

import logging
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from filelock import FileLock, Timeout

from inspkg.line.agent.client import Client
from inspkg.line.agent.download import Downloads
from inspkg.line.agent.self_test_process import self_test_in_process
from inspkg.line.agent.summary_process import SummaryProcess
from inspkg.line.errors import (
    AgentAlreadyRunning,
    NotAcceptedYet,
    NotAdmitted,
    StationForked,
    Unreachable,
)
from inspkg.line.operating import offline
from inspkg_packager.base.errors import InspkgError, Refused
from inspkg_packager.base.text import counted, listing
from inspkg_packager.protocol import calls
from inspkg_packager.protocol.carried import Delivery, read_invitation
from inspkg_packager.protocol.orders import Order
from inspkg_packager.signing.signed import Signed
from inspkg_packager.station.files.journal import FORMAT
from inspkg_packager.station.files.pointer import Pointer
from inspkg_packager.station.files.presence import is_ready_for_upgrade
from inspkg_packager.station.folder import Station
from inspkg_packager.station.install import install
from inspkg_packager.station.maintenance import upgrade_station
from inspkg_packager.station.repair import record_shortening, restore_records

log = logging.getLogger("inspkg")

_LONGEST_PAUSE_SECONDS = 60.0  # A withdrawal must still arrive soon after an outage.
_PAUSE_SPREAD = 0.2  # Pauses vary by this share, so that agents do not all call at the same time.


class Agent:
    """Connects one station to the server.

    `describe` turns an error into the text for the log and for the report to the registry.
    """

    def __init__(
        self,
        folder: Path,
        client: Client,
        interval: float,
        invitation: Path | None = None,
        logs: Path | None = None,
        *,
        describe: Callable[[Exception], str] = str,
    ) -> None:
        if invitation and offline.needs_enrolling(invitation, folder):
            offline.enroll(invitation, folder)
        self.station = Station(folder)
        self._client = client
        self._interval = interval
        self._describe = describe
        self._downloads = Downloads(folder, client)
        self._summaries = SummaryProcess(logs)
        self._trouble = ""  # the problem that each poll reports to the registry
        self._requested_records: list[int] = []  # lost records that the registry was asked for
        self._fork_sent_until = 0  # the last record of a forked journal that was sent
        enrolled = self.station.journal.enrolled
        self._invitation_code = enrolled.invitation if enrolled else None
        if invitation and invitation.exists():  # The file may be deleted after the enrollment.
            invited = read_invitation(invitation)
            offline.check_invited(self.station, invited)
            self._invitation_code = invited.code
        client.sign_as(self.station.key(), self.station.state.registry)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Make sure that no other agent runs for this station during the block."""
        lock = FileLock(self.station.folder / ".agent.lock", mode=0o666)
        try:
            acquired = lock.acquire(blocking=False)
        except Timeout as error:
            raise AgentAlreadyRunning(self.station.folder) from error
        with acquired:
            yield

    def run(self) -> NoReturn:
        """Poll until the process is stopped. Log each problem once, and keep trying."""
        pause = self._interval
        logged_problem = ""
        while True:
            try:
                self._summaries.start_if_due(self.station)
                self._catch_up()
            except (InspkgError, OSError) as error:
                pause = max(self._interval, min(2 * pause, _LONGEST_PAUSE_SECONDS))
                problem = self._describe(error)
                if problem != logged_problem:
                    log.warning("%s", problem)
                    logged_problem = problem
            else:
                if logged_problem:
                    log.info("The agent now works normally.")
                pause = self._interval
                logged_problem = ""
            time.sleep(pause * random.uniform(1 - _PAUSE_SPREAD, 1 + _PAUSE_SPREAD))

    def run_once(self) -> None:
        """Do everything that is due now, including the daily summary, and then return."""
        self._summaries.start_if_due(self.station)
        self._catch_up()
        self._summaries.finish()
        self._catch_up()

    def _catch_up(self) -> None:
        """Work until nothing is left to do. Tell the registry when a problem starts or ends."""
        try:
            self._do_all_tasks()
            if self._upgrade_if_ready():
                self._do_all_tasks()
        except (Unreachable, NotAdmitted):
            raise
        except (InspkgError, OSError) as error:
            self._report_trouble(self._describe(error))
            raise
        self._report_trouble("")

    def _do_all_tasks(self) -> None:
        while self._do_next_task(self._poll()):
            pass

    def _upgrade_if_ready(self) -> bool:
        """Upgrade the station's format, unless a line program may still have an older inspkg."""
        folder = self.station.folder
        if self.station.state.format >= FORMAT or not is_ready_for_upgrade(folder):
            return False
        upgrade_station(folder)
        log.info("The station now has format %d.", FORMAT)
        return True

    def _report_trouble(self, trouble: str) -> None:
        if trouble != self._trouble:
            self._trouble = trouble
            self._poll()

    def _poll(self, lost_records: Sequence[int] = ()) -> calls.Briefing:
        """Ask the server for news. If it does not know this station, answer the invitation."""
        poll = calls.Poll(
            interval=self._interval,
            trouble=self._trouble[: calls.PROBLEM_CHARACTERS] or None,
            damaged=tuple(lost_records[: calls.RECORDS_PER_CALL]),
        )
        try:
            return self._client.call("/v1/poll", poll, calls.Briefing)
        except NotAdmitted:
            if self._invitation_code is None:
                raise
        answer = calls.Answer(self._invitation_code, self.station.journal.signed[0])
        self._client.call("/v1/enroll", answer, calls.Taken)
        raise NotAcceptedYet(self.station.state.site, key=self.station.state.station)

    def _do_next_task(self, briefing: calls.Briefing) -> bool:
        """Do the most urgent task. Return False if there was no task."""
        station = self._refresh_station()
        journal = station.journal
        if self._fetch_lost_records(briefing):
            return True
        differs = journal.hash_of(briefing.newest) != briefing.newest_hash
        if differs and briefing.newest not in journal.damaged:
            self._report_fork(briefing)
        if not station.pointer_is_current or station.unrecorded_damage:
            # No receipt may report a switch that the line has not made.
            self.station = Station.recovered(station.folder)
            # If the damage is still not recorded, the disk is full. A withdrawal must work then.
            if not self.station.unrecorded_damage:
                return True

        can_fill_gap = briefing.unbroken_until + 1 in journal.numbered
        unsent = journal.after(briefing.unbroken_until if can_fill_gap else briefing.newest)
        if unsent:
            self._send_receipts(unsent[: calls.RECORDS_PER_CALL])
        elif station.roster.lacking(briefing.updates):
            self._install_updates(briefing)
        elif briefing.order:
            self._carry_out(briefing.order)
        else:
            self._downloads.clear()
            return False
        return True

    def _refresh_station(self) -> Station:
        """Read the station again only if it has changed, because that reads every record.

        `StationSnapshot.refreshed` would read a damaged journal again at every poll.
        """
        folder = self.station.folder
        is_same = Pointer(folder).text == self.station.pointer.text
        if not is_same or not self.station.journal.is_unchanged():
            self.station = Station(folder)
        return self.station

    def _fetch_lost_records(self, briefing: calls.Briefing) -> bool:
        """Ask once for the registry's copies of lost records. Return whether it asked."""
        journal = self.station.journal
        past_the_end = range(journal.newest + 1, briefing.newest + 1)[: calls.RECORDS_PER_CALL]
        lost = [*journal.damaged, *past_the_end]
        already_requested = lost == self._requested_records
        self._requested_records = lost
        if not lost or already_requested:
            return False
        restore_records(self.station.folder, self._poll(lost).records)
        return True

    def _send_receipts(self, records: Sequence[Signed]) -> None:
        self._client.call("/v1/receipts", calls.Sent(tuple(records)), calls.Taken)
        log.info("Sent %s.", counted(len(records), "receipt"))

    def _install_updates(self, briefing: calls.Briefing) -> None:
        delivery = Delivery(site=self.station.state.site, updates=briefing.updates, order=None)
        install(self.station.folder, delivery)

    # An order

    def _carry_out(self, signed: Signed) -> None:
        """Do the next part of an order: download the package, or self-test it and switch."""
        station = self.station
        order = station.roster.verified(signed, Order, "apply")
        station.state.check_addressed(order)  # The server alone cannot start a download.
        file = None
        self_test = None
        if order.installs:
            file = self._downloads.finished_file(order.release)
            if file is None:
                installed = map(station.release_folder, station.state.within_reach(1))
                self._downloads.fetch_more(order.release, installed)
                return
            self_test = self_test_in_process(station.folder, file, lambda: self._is_due(signed))
            if self_test is None:
                return
        delivery = Delivery(site=order.site, updates=(), order=signed)
        try:
            record = install(station.folder, delivery, file, self_test)
        except Refused as error:
            refusal_is_recorded = self._refresh_station().journal.records[-1].answers == signed
            if not refusal_is_recorded:
                raise
            log.warning("The station refused %s. %s", order, self._describe(error))
        else:
            log.info("%s now runs %s.", order.site, listing(record.releases) or "nothing")

    def _is_due(self, order: Signed) -> bool:
        """Return whether an order is still next. Its package may be withdrawn or revoked by now."""
        briefing = self._poll()
        return briefing.order == order and not self.station.roster.lacking(briefing.updates)

    # A journal that contradicts the registry's copy

    def _report_fork(self, briefing: calls.Briefing) -> NoReturn:
        """Send the proof of the fork. Accept only updates and withdrawals until a reset."""
        if self.station.journal.newest < briefing.newest:
            record_shortening(self.station.folder, briefing.newest)
        self._send_fork_proof()
        briefing = self._poll()  # The registry now knows about the fork, and sends all updates.
        self._install_updates(briefing)
        if briefing.order:
            order = briefing.order.unverified(Order)
            if order.recall:
                answered = self._refresh_station().state.last_order
                if answered is None or answered.counter < order.counter:
                    self._carry_out(briefing.order)
        self._send_fork_proof()
        raise StationForked(self.station.state.site)

    def _send_fork_proof(self) -> None:
        """Send the whole journal. The registry refuses the records, but keeps them as proof."""
        journal = self._refresh_station().journal
        if journal.newest == self._fork_sent_until:
            return
        records = journal.signed
        for start in range(0, len(records), calls.RECORDS_PER_CALL):
            with suppress(Refused):
                self._send_receipts(records[start : start + calls.RECORDS_PER_CALL])
        self._fork_sent_until = journal.newest
