"""Checks a registry again and again, and sends each address the notices that it still lacks."""

import logging
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import NoReturn

from inspkg.notices.addresses import Address
from inspkg.notices.checks.survey import survey_registry
from inspkg.notices.errors import AlreadyNotifying, OutboxDamaged
from inspkg.notices.notice import Kind, Message, Survey, messages_of, new_notice
from inspkg.notices.outbox import Outbox
from inspkg.workspace.location import Location
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base import disk
from inspkg_packager.base.documents import decode, encode
from inspkg_packager.base.errors import EnvironmentFailure, InspkgError, Refused
from inspkg_packager.base.locks import LockHeld, locked

log = logging.getLogger("inspkg")

_MOST_FAILURES = 6  # for one address in one round. Each may need a timeout.
_PRIVATE_FILE = 0o600
_PRIVATE_FOLDER = 0o700
_TEST = Message(title="inspkg: Test message", body="This address can get notices from inspkg.")


@dataclass(frozen=True)
class Sent:
    """A notice that an address has accepted."""

    address: str  # its position and its service, never its text
    kind: Kind | None  # None for a test message
    title: str


@dataclass
class Round:
    """The result of one check, and of the sending after it."""

    sent: list[Sent] = field(default_factory=list)
    waiting: int = 0  # Each notice counts once for each address that lacks it.
    problems: list[str] = field(default_factory=list)


class Notifier:
    """Sends the notices of one registry. Create it with `notifying`."""

    def __init__(
        self, registry: Location, registry_id: str, addresses: Sequence[Address], path: Path
    ) -> None:
        self._registry = registry
        self._id = registry_id
        self._addresses = {address.fingerprint(registry_id): address for address in addresses}
        self._path = path
        self._outbox = _read_outbox(path)
        self._outbox.use_addresses(self._addresses, datetime.now(UTC))
        self._last_check_failed = False

    def run(self, interval: float) -> NoReturn:
        """Do a round after every `interval` seconds. A problem is logged once, while it lasts."""
        known: list[str] = []
        while True:
            done = self.run_once()
            for sent in done.sent:
                log.info("Sent to %s: %s", sent.address, sent.title)
            for problem in done.problems:
                if problem not in known:
                    log.warning("%s", problem)
            known = done.problems
            time.sleep(interval)

    def run_once(self) -> Round:
        """Check the registry, and send all that is waiting. No failure here stops the rest."""
        done = Round()
        self._check(done)
        self._save(done)  # A notice is on the disk before anyone tries to send it.
        for fingerprint, address in self._addresses.items():
            self._send_waiting(fingerprint, address, done)
            done.waiting += len(self._outbox.queues[fingerprint].waiting)
        return done

    def _check(self, done: Round) -> None:
        try:
            survey, position = survey_registry(self._open(), self._outbox.position)
        except (InspkgError, OSError) as error:
            cause = error.cause if isinstance(error, InspkgError) else error
            problem = f"The registry was not checked. {cause}"
            done.problems.append(problem)
            if self._last_check_failed:  # A database that only restarts is no reason for a mail.
                self._outbox.take(_registry_is_unchecked(problem))
            self._last_check_failed = True
            return
        self._last_check_failed = False
        self._outbox.take(survey)
        self._outbox.position = position
        done.problems += [each.text for each in survey.conditions if each.kind == "unchecked"]

    def _open(self) -> Workspace:
        """Open the registry anew, so that a restored or damaged ledger is noticed."""
        workspace = Workspace.open(self._registry)
        if workspace.id != self._id:
            raise EnvironmentFailure(f"{workspace.address} now contains another registry.")
        return workspace

    def _send_waiting(self, fingerprint: str, address: Address, done: Round) -> None:
        messages = deque(messages_of(self._outbox.queues[fingerprint].waiting))
        failures = 0
        while messages:
            # A server may refuse single messages, so continue from the other end of the queue.
            message = messages.pop() if failures % 2 else messages.popleft()
            cause = address.send(message)
            if cause is None:
                self._outbox.mark_sent(fingerprint, message.notices)
                self._save(done)
                done.sent += [Sent(address.name, each.kind, each.title) for each in message.notices]
                continue
            failures += 1
            if failures == 1:
                done.problems.append(f"Notices are waiting for {address.name}. {cause}")
            if failures == _MOST_FAILURES:
                return

    def _save(self, done: Round) -> None:
        try:
            disk.write(self._path, encode(self._outbox), _PRIVATE_FILE)
        except OSError as error:  # A full disk must not keep a rollback secret.
            problem = (
                f"{self._path} was not saved: {error.strerror}. "
                "After a restart, some notices may be sent again."
            )
            if problem not in done.problems:
                done.problems.append(problem)


@contextmanager
def notifying(registry: Location, addresses: Sequence[Address]) -> Iterator[Notifier]:
    """Open a registry and this person's outbox for it. Refuse if another process uses that."""
    workspace = Workspace.open(registry)
    workspace.home.folder.mkdir(mode=_PRIVATE_FOLDER, parents=True, exist_ok=True)
    folder = workspace.home.folder / "notices" / workspace.id[:16]
    disk.make_folder(folder)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(folder / ".lock", "sending notices", seconds=0))
        except LockHeld as error:
            raise AlreadyNotifying(error.cause) from error
        yield Notifier(registry, workspace.id, addresses, folder / "outbox.json")


def send_test(addresses: Sequence[Address]) -> Round:
    """Send a test message to each address. This needs no registry, and remembers nothing."""
    done = Round()
    for address in addresses:
        if cause := address.send(_TEST):
            done.problems.append(f"The test message did not reach {address.name}. {cause}")
        else:
            done.sent.append(Sent(address.name, None, "Test message"))
    return done


def _read_outbox(path: Path) -> Outbox:
    if not path.exists():
        return Outbox()
    try:
        return decode(path.read_bytes(), Outbox, str(path))
    except Refused as error:
        raise OutboxDamaged(path) from error


def _registry_is_unchecked(problem: str) -> Survey:
    notice = new_notice(
        "unchecked",
        "registry",
        title="The registry cannot be checked",
        text=f"{problem} Until this is fixed, you get no new notices.",
    )
    return Survey(conditions=[notice], unchanged={""})  # Every key starts with the empty text.
