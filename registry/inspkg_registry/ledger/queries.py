"""The ledger's SQL, built once: that takes longer than running it."""

from functools import cache
from typing import Any

from sqlalchemy import bindparam, select

from inspkg_registry.ledger.entries import Forked, Receipt
from inspkg_registry.storage.tables import ENTRY, INDEX

_JOINED = INDEX.c.number == ENTRY.c.number
_BOUNDS = {
    "since": INDEX.c.time >= bindparam("since"),
    "until": INDEX.c.time <= bindparam("until"),
    "before": INDEX.c.number < bindparam("before"),
}

NEWEST = select(ENTRY).order_by(ENTRY.c.number.desc()).limit(1)
NUMBERED = select(ENTRY).where(ENTRY.c.number == bindparam("number"))
WALK = (
    select(ENTRY, INDEX)
    .select_from(ENTRY.outerjoin(INDEX, _JOINED))
    .where(ENTRY.c.number > bindparam("after"))
    .order_by(ENTRY.c.number)
    .limit(1000)
)
OF_KINDS = (
    select(ENTRY, INDEX)
    .join(INDEX, _JOINED)
    .where(INDEX.c.kind.in_(bindparam("kinds", expanding=True)))
)
TIME_OF = (
    select(INDEX.c.time)
    .join(ENTRY, _JOINED)
    .where(ENTRY.c.number == bindparam("number"), ENTRY.c.hash == bindparam("hash"))
)
SIGNED_AFTER = (
    select(INDEX.c.time)
    .where(
        INDEX.c.number > bindparam("after"), INDEX.c.kind.not_in([Receipt.kind(), Forked.kind()])
    )
    .order_by(INDEX.c.number)
    .limit(1)
)


@cache
def matching(kinds: tuple[str, ...], names: tuple[str, ...], last: int | None) -> Any:
    """Newest first. Each name is a bound, or a column of the index that must equal its value."""
    conditions = [_BOUNDS[n] if n in _BOUNDS else INDEX.c[n] == bindparam(n) for n in names]
    conditions += [INDEX.c.kind.in_(kinds)] if kinds else []
    query = select(ENTRY).join(INDEX, _JOINED).where(*conditions)
    return query.order_by(INDEX.c.number.desc()).limit(last)
