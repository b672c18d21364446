"""Counts people's verdicts on a line's parts, against all parts in the line's logs."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path, PureWindowsPath

from inspkg.monitor.line_results import LineResults, Logs
from inspkg.workspace.workspace import Workspace
from inspkg_gates.logs.rows import LogRow
from inspkg_gates.metrics.binomial import rate
from inspkg_gates.tables.reader import read_table
from inspkg_gates.tables.table import Row, folded
from inspkg_gates.tables.vocabulary import Vocabulary
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.sheets import unguarded
from inspkg_packager.package.figures import Label, Rate
from inspkg_packager.recipe.thresholds import Decision, worst

_KEY_COLUMNS = ("site", "time", "view", "line_decision")
_QUEUE_DELAY_SECONDS = 10  # A station's REVIEW queue reads the clock after the log does.


@dataclass(frozen=True)
class Judged:
    """The parts that got one decision at the line. Both rates are of the judged parts."""

    parts: int
    not_judged: int
    good: Rate
    defective: Rate


@dataclass(frozen=True)
class VerdictFigures:
    """What people found in the parts of a line."""

    parts: int
    by_decision: dict[Decision, Judged]
    false_rejects: int  # NG parts that were judged good
    most_false_rejects: int  # if all NG parts with no verdict were good too
    notes: list[str]


def verdict_figures(
    workspace: Workspace,
    name: str | Path,
    sheet: Path,
    logs: Logs,
    *,
    since: date | None = None,
    until: date | None = None,
) -> VerdictFigures:
    """Count the verdicts of a feedback sheet. Each judged part must be in the selected rows."""
    words = logs.options.table.words
    judged = _judged_parts(sheet, words)
    # The parts in the log that each row of the sheet may be. Cameras use file names again.
    items: dict[tuple[str, ...], list[int]] = {
        key: [] for row, _ in judged for key in _sheet_keys(row)
    }
    decisions: dict[int, Decision] = {}
    results = LineResults(workspace, name)
    for row in results.rows(logs, "decision"):
        if row.time and not (since or date.min) <= row.time.date() <= (until or date.max):
            continue
        decision = row.decision or Decision.ERROR
        decisions[row.item] = worst([decision, decisions.get(row.item, decision)])
        for key in _log_keys(row) & items.keys():
            items[key].append(row.item)
    labels: dict[int, Label] = {}
    for sheet_row, label in judged:
        by_file, by_score = _sheet_keys(sheet_row)
        candidates = items[by_file] or items[by_score]
        item = next((each for each in candidates if each not in labels), None)
        if item is None:
            raise BadInput(
                f"{sheet_row.place} is not in the selected rows of the logs, or is listed twice.",
                "Give the same logs, site and days as for the sheet.",
            )
        labels[item] = label
    totals = Counter(decisions.values())
    found = Counter((decisions[item], label) for item, label in labels.items())
    by_decision = {
        each: _judged(totals[each], found[each, "good"], found[each, "defective"])
        for each in Decision
    }
    rejected = by_decision[Decision.NG]
    return VerdictFigures(
        parts=len(decisions),
        by_decision=by_decision,
        false_rejects=rejected.good.count,
        most_false_rejects=rejected.good.count + rejected.not_judged,
        notes=results.notes,
    )


def _judged(parts: int, good: int, defective: int) -> Judged:
    judged = good + defective
    return Judged(
        parts=parts,
        not_judged=parts - judged,
        good=rate(good, judged),
        defective=rate(defective, judged),
    )


def _judged_parts(sheet: Path, words: Vocabulary) -> list[tuple[Row, Label]]:
    """Return a row of each judged part. A good part has a verdict for each view that was not OK."""
    table = read_table(sheet, ("image", "verdict", "line_decision"))
    parts: dict[tuple[str, str], list[Row]] = {}
    for row in table.rows:
        parts.setdefault((row["site"], folded(row["part"]) or row.place), []).append(row)
    judged: list[tuple[Row, Label]] = []
    for rows in parts.values():
        labels = {words.label(r["verdict"], r.place, "verdict") for r in rows if r["verdict"]}
        if "defective" in labels:
            judged.append((rows[0], "defective"))
        elif labels and all(row["verdict"] or row["line_decision"] == Decision.OK for row in rows):
            judged.append((rows[0], "good"))
    if not judged:
        raise BadInput(
            f"{sheet} has no judged part yet.", "Write good or defective in the verdict column."
        )
    return judged


def _sheet_keys(row: Row) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return two keys. The table of a REVIEW queue names files that the log does not know."""
    cells = [unguarded(row[column]) for column in _KEY_COLUMNS]
    return (*cells, PureWindowsPath(unguarded(row["image"])).name), (*cells, row["line_score"])


def _log_keys(row: LogRow) -> set[tuple[str, ...]]:
    def key(name_or_score: str, delay: int = 0) -> tuple[str, ...]:
        time = (row.time + timedelta(seconds=delay)).isoformat(" ", "seconds") if row.time else ""
        return row.site or "", time, row.view, row.decision or "", name_or_score

    names = (path.replace("\\", "/").rpartition("/")[2] for path in (row.image, row.saved_frame))
    keys = {key(name) for name in names if name}
    if row.decision == Decision.REVIEW:
        keys.update(key(str(row.score), delay) for delay in range(_QUEUE_DELAY_SECONDS))
    return keys
