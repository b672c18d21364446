"""What people are told, and how notices become messages."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from inspkg_packager.base.documents import Document, Time
from inspkg_packager.base.times import when

Kind = Literal[
    "rollback",
    "failed",
    "silent",
    "drift",
    "revoked",
    "approval",
    "declined",
    "overdue",
    "unchecked",
]

_NOT_IN_A_TITLE = re.compile(r"[^\w ./@-]")  # Teams reads a title as markup, with no escaping.
_MOST_SENT_SINGLY = 5  # A network failure must not send one mail for each of 500 sites.
_MOST_IN_A_MESSAGE = 25
_TITLES_OF_MANY: dict[Kind, str] = {
    "rollback": "rollbacks",
    "failed": "failures at sites",
    "silent": "sites with no contact",
    "drift": "drift alarms",
    "revoked": "revoked packages that still run",
    "approval": "packages that wait for approval",
    "declined": "declined packages",
    "overdue": "overdue thresholds",
    "unchecked": "checks that were not possible",
}


class Notice(Document, frozen=True):
    """One event or one condition that people must know about."""

    kind: Kind
    key: str  # It is the same at every check, for as long as the condition lasts.
    title: str  # It has names of sites and packages, but no reasons or names of people.
    text: str
    noticed: Time


def new_notice(kind: Kind, *about: object, title: str, text: str) -> Notice:
    """Return a notice that was found just now. `about` makes it different from others."""
    # The text may come from a station. A line break in it could look like another notice.
    one_line = "".join(each if each.isprintable() else " " for each in text)
    return Notice(
        kind=kind,
        key=key_of(kind, *about),
        title=_NOT_IN_A_TITLE.sub(" ", title),
        text=one_line,
        noticed=datetime.now(UTC),
    )


def key_of(kind: Kind, *about: object) -> str:
    """Return the key of a notice. With fewer parts, it is the start of the keys with more."""
    return "".join(f"{part}|" for part in (kind, *about))


@dataclass
class Survey:
    """What one check of the registry found."""

    events: list[Notice] = field(default_factory=list)  # happened since the last check
    conditions: list[Notice] = field(default_factory=list)  # are true now
    unchanged: set[str] = field(default_factory=set)  # keys, or their starts, that were not checked


@dataclass(frozen=True)
class Message:
    """One mail, chat post or webhook call, in plain text."""

    title: str
    body: str
    notices: Sequence[Notice] = ()


def messages_of(notices: Sequence[Notice]) -> Iterator[Message]:
    """Give each notice its own message, but combine many notices of one kind."""
    by_kind: dict[Kind, list[Notice]] = {}
    for notice in notices:
        by_kind.setdefault(notice.kind, []).append(notice)
    for alike in by_kind.values():
        size = 1 if len(alike) <= _MOST_SENT_SINGLY else _MOST_IN_A_MESSAGE
        for start in range(0, len(alike), size):
            yield _message(alike[start : start + size])


def _message(notices: Sequence[Notice]) -> Message:
    first = notices[0]
    title = first.title if len(notices) == 1 else f"{len(notices)} {_TITLES_OF_MANY[first.kind]}"
    # A message may arrive days late, so each notice says how old it is.
    paragraphs = (f"{each.text}\nThis was noticed on {when(each.noticed)}." for each in notices)
    return Message(title=f"inspkg: {title}", body="\n\n".join(paragraphs), notices=notices)
