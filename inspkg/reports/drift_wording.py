"""Puts the result of `drift` into words for the terminal, the report and the console."""

from typing import TYPE_CHECKING

from inspkg.reports.wording import percent
from inspkg_packager.base.text import counted, listing
from inspkg_packager.recipe.thresholds import Decision

if TYPE_CHECKING:  # These load NumPy and SQL, which a rollback must not need.
    from inspkg.monitor.drift.periods import Period
    from inspkg.monitor.drift.verdict import Drift


def headline(found: "Drift") -> str:
    """Name each problem that the drift check found, one on a line. Return "" if there is none."""
    alarmed = [alarm.site for alarm in found.alarms]
    unjudged = [doubt.site for doubt in found.doubts if doubt.kind == "not judged"]
    old = [doubt.site for doubt in found.doubts if doubt.kind == "old results"]
    sentences = []
    if alarmed:
        causes = map(_cause_in_words, found.causes)
        sentences.append(f"DRIFT: There is an alarm for {_sites(alarmed)}: {listing(causes)}.")
    if unjudged:
        sentences.append(f"NOT JUDGED: inspkg cannot say whether {_sites(unjudged)} has drift now.")
    if old:
        sentences.append(f"OLD RESULTS: The newest results of {_sites(old)} are old.")
    return "\n".join(sentences)


def share_alarms(period: "Period") -> list[str]:
    """Describe each share of decisions that is too high, in a sentence."""
    return [
        f"{share.count:,} of {counted(share.of, period.unit)} were {share.kind} "
        f"({percent(share.count / share.of)}). The alarm limit is {percent(share.limit)}."
        for share in period.high_shares
    ]


def alarm_causes(period: "Period") -> str:
    """Describe every cause of a period's alarm."""
    sentences = share_alarms(period)
    if period.direction:
        sentences.append(f"The scores went {period.direction}.")
    if "ERROR" in period.causes:
        sentences.append("Check the camera, the lamp and the transfer of images.")
    return " ".join(sentences)


def period_row(period: "Period") -> list[str]:
    """Fill the columns that `wording.PERIOD_COLUMNS` names."""
    cells = [
        " ".join(str(part) for part in (period.day, period.shift) if part) or "all",
        ", ".join(period.packages),
        f"{period.scores:,}",
    ]
    for decision in (Decision.NG, Decision.REVIEW, Decision.ERROR):
        count = period.decisions.get(decision, 0)
        cells.append(percent(count / period.items) if count or period.has_decisions else "")
    cells.append("" if period.over_takt is None else f"{period.over_takt:,}")
    cells += ["" if value is None else f"{value:.3f}" for value in (period.psi, period.limit)]
    causes = [f"too many {share.kind}" for share in period.high_shares]
    if period.direction:
        causes.insert(0, period.direction)
    cells.append(f"DRIFT {listing(causes)}" if causes else period.unjudged or "")
    return cells


def _cause_in_words(cause: str) -> str:
    return "the scores moved" if cause == "scores" else f"too many {cause} results"


def _sites(sites: list[str | None]) -> str:
    return listing(dict.fromkeys(site or "the log" for site in sites), most=3)
