"""The agent's round: tell the registry what happened here, then do the next thing that it asks.

Receipts go first, so the registry knows of a rollback before any order is looked at. The agent
keeps nothing but the station's folder, and may be killed at any moment.
"""

import logging
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from filelock import FileLock, Timeout

from inspkg import offline
from inspkg.agent.client import Client, NotAdmitted, Unreachable
from inspkg.agent.download import Downloads
from inspkg.agent.summing import Summing
from inspkg.agent.trial import tried
from inspkg_packager.errors import BadInput, InspkgError, Refused, counted, listing
from inspkg_packager.signed import Signed
from inspkg_packager.station import calls
from inspkg_packager.station.carried import Delivery, read_invitation
from inspkg_packager.station.folder import Station, is_station
from inspkg_packager.station.install import install
from inspkg_packager.station.records import Order

log = logging.getLogger("inspkg")

_LONGEST_BACK_OFF = 60.0  # so that a recall still arrives soon after an outage
_RECEIPTS_A_CALL = 500


class Agent:
    def __init__(
        self,
        folder: Path,
        client: Client,
        interval: float,
        invitation: Path | None = None,
        logs: Path | None = None,
    ) -> None:
        if invitation and not is_station(folder):
            offline.enroll(invitation, folder)
        self.station = Station(folder)
        self._client, self._interval, self._downloads = client, interval, Downloads(folder, client)
        self._code, self._trouble = self.station.journal.enrolled.invitation, ""
        if invitation and invitation.exists():  # It may be deleted once it has done its job.
            self._code = offline.check_invited(self.station, read_invitation(invitation)).code
        self._summing = Summing(logs)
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
                self._summing.start_if_due(self.station)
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
        self._summing.start_if_due(self.station)
        self._catch_up()
        self._summing.finish()
        self._catch_up()

    def _catch_up(self) -> None:
        """Until there is nothing left to send or do."""
        try:
            while self._step(self._poll()):
                pass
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

    def _poll(self) -> calls.Briefing:
        poll = calls.Poll(self._interval, self._trouble[: calls.TROUBLE_CHARACTERS] or None)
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
        journal, site = station.journal.signed, station.state.site
        ours = journal[briefing.newest - 1].hash if 0 < briefing.newest <= len(journal) else None
        if ours != briefing.newest_hash:
            raise Refused(
                f"The journal of {site} differs from the registry's: the station's folder was "
                "restored from an old copy, cloned or edited.",
                "Remove the site, and add it again with a new folder.",
            )
        if (
            not station.pointer.current
        ):  # No receipt may tell of a switch that the line has not made.
            self.station = Station.recovered(station.folder)
        elif unsent := journal[briefing.unbroken_until :][:_RECEIPTS_A_CALL]:
            self._client.call("/v1/receipts", calls.Sent(tuple(unsent)), calls.Taken)
            log.info("Sent %s.", counted(len(unsent), "receipt"))
        elif station.roster.lacking(briefing.updates):
            install(station.folder, Delivery(site, briefing.updates, None))
        elif briefing.order:
            self._carry_out(briefing.order)
        else:
            self._downloads.clear()
            return False
        return True

    def _look(self) -> Station:
        """Reading a journal checks all its signatures, so only when it has changed."""
        journal = self.station.journal
        if journal.next_path.exists() or not journal.last_path.exists():
            self.station = Station(self.station.folder)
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
        if not order.recall:
            if (file := self._downloads.whole(order.release)) is None:
                return self._downloads.go_on(order.release)
            if (self_test := tried(station.folder, file, lambda: self._stands(signed))) is None:
                return None
        try:
            record = install(station.folder, Delivery(order.site, (), signed), file, self_test)
        except Refused as error:
            if self._look().journal.records[-1].answers != signed:
                raise
            return log.warning("Refused %s. %s", order, error)
        return log.info("%s now runs %s.", order.site, listing(record.releases) or "nothing")
