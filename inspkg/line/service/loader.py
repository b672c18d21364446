"""Loads a station's active package in the background, so that no request has to load it."""

import logging
import threading

from inspkg.line.inspecting.follower import Follower
from inspkg.line.service.errors import NotReady, StillLoading
from inspkg_packager.package.verification import Package

log = logging.getLogger("inspkg")

_POLL_SECONDS = 0.1
_RETRY_SECONDS = 5  # An engineer may repair a package while the service runs.


class Loader:
    """Keeps a follower up to date, and remembers why it cannot."""

    def __init__(self, follower: Follower) -> None:
        self._follower = follower
        self._fault: str | None = None
        self._attempt_ended = threading.Condition()
        self._wake = threading.Event()
        self._is_closed = False
        self._thread = threading.Thread(target=self._run, name="loader", daemon=True)
        self._thread.start()

    def package(self, seconds: float) -> Package:
        """Return the active package when it is loaded. Wait for it no longer than `seconds`."""
        if loaded := self._follower.up_to_date:
            return loaded.package
        with self._attempt_ended:
            if self._fault is None or self._follower.is_behind:
                self._fault = None
                self._wake.set()
            outcome = self._attempt_ended.wait_for(
                lambda: self._follower.up_to_date or self._fault, seconds
            )
        if outcome is None:
            raise StillLoading
        if isinstance(outcome, str):
            raise NotReady(outcome)
        return outcome.package

    def close(self) -> None:
        """Stop following the station."""
        self._is_closed = True
        self._wake.set()
        self._thread.join()

    def _run(self) -> None:
        reported: object = None
        while not self._is_closed:
            fault = None
            if self._follower.is_behind:
                self._fault = None  # It was the fault of another package.
            try:
                release = self._follower.current().package.release
                if release != reported:
                    log.info("The service inspects with %s.", release)
                reported = release
            except Exception as error:  # The service must stay up, so that someone can roll back.
                fault = str(error) or type(error).__name__
                if fault != reported:
                    log.error("The service is not ready. %s", error)
                reported = fault
            with self._attempt_ended:
                self._fault = fault
                self._attempt_ended.notify_all()
            self._wake.wait(_RETRY_SECONDS if fault else _POLL_SECONDS)
            self._wake.clear()
