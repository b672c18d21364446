"""The agent's round: tell the registry what happened here, then do the next thing that it asks.

Receipts go first, so the registry knows of a rollback before any order is looked at. The agent
keeps nothing but the station's folder, and may be killed at any moment.
"""

import logging
import random
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from filelock import FileLock, Timeout

from inspkg.line import offline
from inspkg.line.agent.client import Client, NotAdmitted, Unreachable
from inspkg.line.agent.download import Downloads
from inspkg.line.agent.self_test_process import self_test_in_process
from inspkg.line.agent.summary_process import SummaryProcess
from inspkg_packager.base.errors import BadInput, InspkgError, Refused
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
from inspkg_packager.station.repair import put_back, record_shortening

log = logging.getLogger("inspkg")

_LONGEST_BACK_OFF = 60.0  # so that a recall still arrives soon after an outage


class Agent:
    def __init__(
        self,
        folder: Path,
        client: Client,
        interval: float,
        invitation: Path | None = None,
        logs: Path | None = None,
    ) -> None:
        if invitation and offline.needs_enrolling(invitation, folder):
            offline.enroll(invitation, folder)
        self.station = Station(folder)
        self._client, self._interval, self._downloads = client, interval, Downloads(folder, client)
        enrolled = self.station.journal.enrolled
        self._code = enrolled.invitation if enrolled else None
        self._trouble = ""
        self._asked_for: list[int] = []  # damaged records that the registry was asked for
        self._fork_sent = 0  # the last record of a forked journal that it was told of
        if invitation and invitation.exists():  # It may be deleted once it has done its job.
            self._code = offline.check_invited(self.station, read_invitation(invitation)).code
        self._summaries = SummaryProcess(logs)
        client.sign_as(self.station.key(), self.station.state.registry)

    @contextmanager
    def alone(self) -> Iterator[None]:
        try:
            held = FileLock(self.station.folder / ".agent.lock", mode=0o666).acquire(blocking=False)
        except Timeout as error:
            raise BadInput(f"Another agent is already running in {self.station.folder}.") from error
        with held:
            yield

    def run(self) -> NoReturn:
        pause, said = self._interval, ""
        while True:
            try:
                self._summaries.start_if_due(self.station)
                self._catch_up()
                if said:
                    log.info("All is in order again.")
                pause, said = self._interval, ""
            except (InspkgError, OSError) as error:
                pause = max(self._interval, min(2 * pause, _LONGEST_BACK_OFF))
                if str(error) != said:
                    log.warning("%s", said := str(error))
            time.sleep(pause * random.uniform(0.8, 1.2))  # or a fleet would call all at once

    def run_once(self) -> None:
        self._summaries.start_if_due(self.station)
        self._catch_up()
        self._summaries.finish()
        self._catch_up()

    def _catch_up(self) -> None:
        """Until there is nothing left to send or do."""
        try:
            while self._step(self._poll()):
                pass
            self._upgrade()
        except (Unreachable, NotAdmitted):
            raise
        except (InspkgError, OSError) as error:
            if str(error) != self._trouble:
                self._trouble = str(error)
                self._poll()
            raise
        if self._trouble:
            self._trouble = ""
            self._poll()

    def _upgrade(self) -> None:
        """The agent is this PC's own inspkg. The line program may have an older one."""
        folder = self.station.folder
        if self.station.state.format < FORMAT and is_ready_for_upgrade(folder):
            upgrade_station(folder)
            log.info("The station now has format %d.", FORMAT)
            while self._step(self._poll()):
                pass

    def _poll(self, damaged: Sequence[int] = ()) -> calls.Briefing:
        trouble = self._trouble[: calls.TROUBLE_CHARACTERS] or None
        poll = calls.Poll(self._interval, trouble, tuple(damaged[: calls.RECORDS_A_CALL]))
        try:
            return self._client.call("/v1/poll", poll, calls.Briefing)
        except NotAdmitted:
            if self._code is None:
                raise
        answer = calls.Answer(self._code, self.station.journal.signed[0])
        self._client.call("/v1/enroll", answer, calls.Taken)
        state = self.station.state
        raise NotAdmitted(
            f"This station, with key {state.station[:12]}, waits to be accepted.",
            f"An engineer runs: inspkg site accept {state.site}",
        )

    def _step(self, briefing: calls.Briefing) -> bool:
        """Do one thing. False if there was none."""
        station = self._look()
        journal = station.journal
        past_the_end = range(journal.newest + 1, briefing.newest + 1)[: calls.RECORDS_A_CALL]
        lacking = [*journal.damaged, *past_the_end]
        is_news, self._asked_for = lacking != self._asked_for, lacking
        if lacking and is_news:
            put_back(station.folder, self._poll(lacking).records)
            return True
        differs = journal.hash_of(briefing.newest) != briefing.newest_hash
        if differs and briefing.newest not in journal.damaged:
            self._report_fork(briefing)
        if not station.pointer_is_current or station.unrecorded_damage:
            # No receipt may tell of a switch that the line has not made.
            self.station = Station.recovered(station.folder)
            if not self.station.unrecorded_damage:  # Else the disk is full, and a recall must pass.
                return True
        can_fill_gap = briefing.unbroken_until + 1 in journal.numbered
        if unsent := journal.after(briefing.unbroken_until if can_fill_gap else briefing.newest):
            self._send(unsent[: calls.RECORDS_A_CALL])
        elif station.roster.lacking(briefing.updates):
            install(station.folder, Delivery(station.state.site, briefing.updates, None))
        elif briefing.order:
            self._carry_out(briefing.order)
        else:
            self._downloads.clear()
            return False
        return True

    def _send(self, records: Sequence[Signed]) -> None:
        self._client.call("/v1/receipts", calls.Sent(tuple(records)), calls.Taken)
        log.info("Sent %s.", counted(len(records), "receipt"))

    def _report_fork(self, briefing: calls.Briefing) -> NoReturn:
        """Hand in the proof, and meanwhile take only updates and recalls."""
        folder, site = self.station.folder, self.station.state.site
        if self.station.journal.newest < briefing.newest:
            record_shortening(folder, briefing.newest)
        self._send_proof()
        briefing = self._poll()  # which now has all updates, since the registry knows of the fork
        install(folder, Delivery(site, briefing.updates, None))
        if briefing.order and (order := briefing.order.unverified(Order)).recall:
            answered = self._look().state.last_order
            if answered is None or answered.counter < order.counter:
                self._carry_out(briefing.order)
        self._send_proof()
        raise Refused(
            f"The journal of {site} differs from the registry's: the station's folder was "
            "restored from an old copy, cloned or edited.",
            f"An engineer runs: inspkg site reset {site}",
        )

    def _send_proof(self) -> None:
        """The registry refuses the records of a forked journal, and keeps them as proof."""
        journal = self._look().journal
        records = journal.signed
        if journal.newest != self._fork_sent:
            for start in range(0, len(records), calls.RECORDS_A_CALL):
                with suppress(Refused):
                    self._send(records[start : start + calls.RECORDS_A_CALL])
            self._fork_sent = journal.newest

    def _look(self) -> Station:
        """Reading a journal checks all its signatures, so only when it has changed."""
        folder = self.station.folder
        is_same = Pointer(folder).text == self.station.pointer.text
        if not is_same or not self.station.journal.is_unchanged():
            self.station = Station(folder)
        return self.station

    def _stands(self, order: Signed) -> bool:
        """It may have been recalled or revoked during a self-test."""
        briefing = self._poll()
        return briefing.order == order and not self.station.roster.lacking(briefing.updates)

    def _carry_out(self, signed: Signed) -> None:
        station = self.station
        order = station.roster.verified(signed, Order, "apply")
        station.state.check_addressed(order)  # Nothing is fetched on the server's word alone.
        file, self_test = None, None
        if order.installs:
            if (file := self._downloads.whole(order.release)) is None:
                return self._downloads.go_on(order.release)
            if (
                self_test := self_test_in_process(
                    station.folder, file, lambda: self._stands(signed)
                )
            ) is None:
                return None
        try:
            record = install(station.folder, Delivery(order.site, (), signed), file, self_test)
        except Refused as error:
            if self._look().journal.records[-1].answers != signed:
                raise
            return log.warning("Refused %s. %s", order, error)
        return log.info("%s now runs %s.", order.site, listing(record.releases) or "nothing")
