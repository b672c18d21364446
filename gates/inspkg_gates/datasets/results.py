"""Reads a table of any system's results."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from inspkg_gates.datasets.sources import check_spelling
from inspkg_gates.metrics.items import Item, groups_of
from inspkg_gates.tables.reader import read_table
from inspkg_gates.tables.table import Row, Table
from inspkg_gates.tables.vocabulary import TableOptions, Vocabulary
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import listing
from inspkg_packager.recipe.thresholds import Decision, Thresholds, decide

_COLUMNS = ("image", "label", "decision", "score", "part", "view", "defect", "mask")
_ANGLES = ("true_angle", "angle")


@dataclass(frozen=True)
class Results:
    items: list[Item]
    angles: list[tuple[float, float]]  # true, and measured
    unmeasured: int


def read_results(path: Path, options: TableOptions, thresholds: Thresholds | None) -> Results:
    """With `thresholds`, the scores decide. Without, the decision column does."""
    table, words = read_table(path, ("label",), options.encoding), options.words
    groups = [column for column in table.columns if column not in (*_COLUMNS, *_ANGLES)]
    check_spelling(table, groups, ("decision", "score", "part"))
    scored = any(row["score"] for row in table.rows)
    if thresholds and "score" not in table.columns:
        raise BadInput(f"{path} has no score column, so no threshold can be applied to it.")
    if not thresholds and "decision" not in table.columns:
        advice = "Give --reject to decide by its scores." if "score" in table.columns else ""
        raise BadInput(f"{path} has no decision column.", advice)
    items = [
        Item(
            row["image"]
            or (f"{row['part']} {row['view']}" if row["part"] and row["view"] else row.place),
            words.label(row["label"], row.place),
            _decision(row, score, words, thresholds, scored),
            score,
            row["part"] or None,
            row["view"] or None,
            groups_of({name: row[name] for name in groups if row[name]}, row["defect"]),
        )
        for row, score in zip(table.rows, table.numbers("score"), strict=True)
    ]
    _check_counted_once(table, items)
    pairs = list(zip(*(table.numbers(column) for column in _ANGLES), strict=True))
    angles = [(a, b) for a, b in pairs if a is not None and b is not None]
    return Results(items, angles, sum(true is not None for true, _ in pairs) - len(angles))


def _decision(
    row: Row, score: float | None, words: Vocabulary, thresholds: Thresholds | None, scored: bool
) -> Decision:
    if row["decision"].upper() == Decision.ERROR:
        return Decision.ERROR
    if score is None and (thresholds or scored):
        raise BadInput(
            f"{row.place}: the score is blank, or a spreadsheet error.",
            "If the system gave no result, put ERROR in a decision column.",
        )
    return decide(thresholds, score) if thresholds else words.decision(row["decision"], row.place)


def _check_counted_once(table: Table, items: list[Item]) -> None:
    seen = Counter((item.name, item.part, item.view) for item in items)
    if twice := [name for (name, _, _), count in seen.items() if count > 1]:
        raise BadInput(
            f"{table.path} lists these more than once: {listing(twice)}.",
            "Repeats are not new evidence, and would narrow the limits. Keep one row for each.",
        )
    if any(item.part for item in items):
        for row in table.rows:
            if not row["part"]:
                raise BadInput(f"{row.place} names no part, though other rows do.")
