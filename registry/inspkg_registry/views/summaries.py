"""The daily summaries on record, whether a station sent them or a person imported them."""

from datetime import date

from inspkg_packager.protocol.records import Summarized
from inspkg_packager.protocol.summary import Summary
from inspkg_registry.ledger.entries import Receipt, SummariesImported
from inspkg_registry.views.snapshot import LedgerSnapshot


def summaries_of(snapshot: LedgerSnapshot, site: str) -> list[Summary]:
    """Of two for one package and day, the later counts."""
    given = [(f.number, f.event.summaries) for f in snapshot.traffic(SummariesImported, site)]
    for found in snapshot.traffic(Receipt, site):
        if isinstance(act := found.event.record.act, Summarized):
            given.append((found.number, act.summaries))
    latest: dict[tuple[date | None, str | None], Summary] = {}
    for _, summaries in sorted(given, key=lambda pair: pair[0]):
        # A station speaks for its own site alone.
        latest |= {(s.day, s.package): s for s in summaries if s.site == site and s.day}
    return list(latest.values())
