"""The ledger's SQL statements. Each is built once, because building takes longer than running.

They select columns and not whole models. So a session never returns a row that it read earlier,
a long walk keeps nothing in memory, and a cell of the wrong type reaches the checks unchanged.
"""

from functools import cache

from sqlmodel import bindparam, col, func, select
from sqlmodel.sql.expression import Select

from inspkg_registry.ledger.entries import Forked, Receipt
from inspkg_registry.storage.tables import EntryRow, IndexRow

EntryQuery = Select[int, str, bytes, bytes]
"""Selects the fields of a StoredEntry."""

WALK_BATCH = 1000
INDEX_COLUMNS = tuple(IndexRow.model_fields)

_ENTRIES = select(EntryRow.number, EntryRow.hash, EntryRow.payload, EntryRow.signature)
_WITH_INDEX = _ENTRIES.add_columns(*(col(getattr(IndexRow, name)) for name in INDEX_COLUMNS))
_SAME_NUMBER = col(IndexRow.number) == EntryRow.number
_BOUNDS = {
    "since": col(IndexRow.time) >= bindparam("since"),
    "until": col(IndexRow.time) <= bindparam("until"),
    "before": col(IndexRow.number) < bindparam("before"),
}

NEWEST = _ENTRIES.order_by(col(EntryRow.number).desc()).limit(1)
NUMBERED = _ENTRIES.where(col(EntryRow.number) == bindparam("number"))
WALK = (
    _WITH_INDEX.outerjoin(IndexRow, _SAME_NUMBER)
    .where(col(EntryRow.number) > bindparam("after"))
    .order_by(col(EntryRow.number))
    .limit(WALK_BATCH)
)
OF_KINDS = _WITH_INDEX.join(IndexRow, _SAME_NUMBER).where(
    col(IndexRow.kind).in_(bindparam("kinds", expanding=True))
)
TIME_OF = (
    select(IndexRow.time)
    .join(EntryRow, _SAME_NUMBER)
    .where(col(EntryRow.number) == bindparam("number"), col(EntryRow.hash) == bindparam("hash"))
)
SIGNED_AFTER = (
    select(IndexRow.time)
    .where(col(IndexRow.number) > bindparam("after"))
    .where(col(IndexRow.kind).not_in([Receipt.kind(), Forked.kind()]))
    .order_by(col(IndexRow.number))
    .limit(1)
)
STRAY_INDEX_ROWS = select(func.count(col(IndexRow.number))).where(
    col(IndexRow.number).not_in(select(EntryRow.number))
)


@cache
def matching(kinds: tuple[str, ...], names: tuple[str, ...], last: int | None) -> EntryQuery:
    """Build a query for entries of these kinds, newest first.

    Each name is a parameter of the query. It is either a bound (`since`, `until`, `before`), or
    a column of the index that must equal the parameter's value.
    """
    query = _ENTRIES.join(IndexRow, _SAME_NUMBER)
    for name in names:
        if name in _BOUNDS:
            query = query.where(_BOUNDS[name])
        else:
            query = query.where(col(getattr(IndexRow, name)) == bindparam(name))
    if kinds:
        query = query.where(col(IndexRow.kind).in_(kinds))
    return query.order_by(col(IndexRow.number).desc()).limit(last)
