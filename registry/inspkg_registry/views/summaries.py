"""The daily summaries in the ledger, whether a station sent them or a person imported them."""

from datetime import date

from inspkg_packager.protocol.records import Summarized
from inspkg_packager.protocol.summary import Summary
from inspkg_registry.ledger.entries import Receipt, SummariesImported
from inspkg_registry.views.snapshot import LedgerSnapshot


def summaries_of(snapshot: LedgerSnapshot, site: str) -> list[Summary]:
    """List a site's summaries. If there are two for one package and day, the later one counts."""
    imported = snapshot.traffic(SummariesImported, site)
    given = [(found.number, found.event.summaries) for found in imported]
    for found in snapshot.traffic(Receipt, site):
        act = found.event.record.act
        if isinstance(act, Summarized):
            given.append((found.number, act.summaries))
    latest: dict[tuple[date | None, str | None], Summary] = {}
    for _, summaries in sorted(given, key=lambda pair: pair[0]):
        for summary in summaries:
            if summary.site == site and summary.day:  # A station may report only its own site.
                latest[summary.day, summary.package] = summary
    return list(latest.values())
