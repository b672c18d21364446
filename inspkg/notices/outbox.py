"""Decides which address must still get which notice. These rules use no disk and no clock.

1. An event is queued once, for every address.
2. A condition is queued when it begins. If it ends and returns, it is queued again.
3. A condition that could not be checked has not ended.
4. A notice leaves an address's queue only after that address has accepted it.
5. A new address gets the open conditions. It also gets what was waiting for an address that has
   just been left out, because a corrected password or server name makes a new address.
6. An address that is left out keeps its queue for 30 days.
"""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

import msgspec

from inspkg.notices.notice import Notice, Survey
from inspkg_packager.base.documents import Time
from inspkg_packager.base.references import Head

_FORGET_AFTER = timedelta(days=30)


class Queue(msgspec.Struct, forbid_unknown_fields=True):
    """The notices that one address has not accepted yet, oldest first."""

    waiting: list[Notice]
    left_out: Time | None = None  # since when the address is no longer given


class Position(msgspec.Struct, forbid_unknown_fields=True):
    """How far the last check has read."""

    head: Head
    time: Time
    drift_inputs: dict[str, str]  # by site. Drift is judged again only when this changes.


class Outbox(msgspec.Struct, forbid_unknown_fields=True, tag="inspkg outbox 1"):
    """All that is remembered between two checks."""

    position: Position | None = None
    conditions: dict[str, Notice] = {}  # those that are open, by their key
    queues: dict[str, Queue] = {}  # by the fingerprint of the address

    def use_addresses(self, given: Collection[str], now: datetime) -> None:
        """Start a queue for each new address, and forget old ones (rules 5 and 6)."""
        inherited: list[Notice] = []
        for address, queue in list(self.queues.items()):
            if address in given:
                queue.left_out = None
            elif queue.left_out is None:
                queue.left_out = now
                inherited += queue.waiting
            elif now - queue.left_out > _FORGET_AFTER:
                del self.queues[address]
        first_notices = dict.fromkeys([*inherited, *self.conditions.values()])
        for address in given:
            self.queues.setdefault(address, Queue(waiting=list(first_notices)))

    def take(self, survey: Survey) -> None:
        """Queue what is new in a survey, and close the conditions that ended (rules 1 to 3)."""
        before = self.conditions
        not_checked = tuple(survey.unchanged)
        self.conditions = {key: each for key, each in before.items() if key.startswith(not_checked)}
        self.conditions |= {each.key: before.get(each.key, each) for each in survey.conditions}
        # A rollback or a failure can be both: it happened, and the site is still in that state.
        found = {each.key: each for each in (*survey.events, *survey.conditions)}
        new = [notice for key, notice in found.items() if key not in before]
        for queue in self.queues.values():
            queue.waiting += new

    def mark_sent(self, address: str, notices: Iterable[Notice]) -> None:
        """Remove the notices that an address has accepted (rule 4)."""
        for notice in notices:
            self.queues[address].waiting.remove(notice)
