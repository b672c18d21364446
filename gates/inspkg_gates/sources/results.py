"""Reads a table of any system's results."""

import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from inspkg_gates.errors import NoDecisionColumn
from inspkg_gates.metrics.items import Item, groups_of
from inspkg_gates.sources.splits import Use
from inspkg_gates.sources.tables import COLUMNS, group_columns, rows_for
from inspkg_gates.tables.columns import ColumnNames
from inspkg_gates.tables.reader import read_table
from inspkg_gates.tables.table import Row, Table, naming_the_guess
from inspkg_gates.tables.vocabulary import TableOptions, Vocabulary
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import listing
from inspkg_packager.recipe.thresholds import Decision, Thresholds, decide

log = logging.getLogger(__name__)

_ANGLES = ("true_angle", "angle")
_COLUMNS = (*COLUMNS, *_ANGLES)


@dataclass(frozen=True)
class Results:
    """The items in a table of results, and their angles if the table has any."""

    items: list[Item]
    angles: list[tuple[float, float]]  # true, and measured
    unmeasured: int  # rows with a true angle and no measured angle


def read_results(
    path: Path, options: TableOptions, thresholds: Thresholds | None, use: Use = "evaluation"
) -> Results:
    """Read a table of results. The scores decide if `thresholds` are given."""
    table = read_table(path, ("label",), options.encoding, ColumnNames(_COLUMNS))
    words = options.words
    with naming_the_guess(table.guessed_encoding):
        table, warnings = rows_for(use, table, words)
        items = _items(table, words, thresholds)
        _check_counted_once(table, items)
        pairs = list(zip(*(table.numbers(column) for column in _ANGLES), strict=True))
    for note in warnings:
        log.warning("%s", note)
    known = [(true, measured) for true, measured in pairs if true is not None]
    angles = [(true, measured) for true, measured in known if measured is not None]
    return Results(items=items, angles=angles, unmeasured=len(known) - len(angles))


def _items(table: Table, words: Vocabulary, thresholds: Thresholds | None) -> list[Item]:
    groups = group_columns(table, _COLUMNS)
    if thresholds and "score" not in table.columns:
        raise BadInput(f"{table.path} has no score column, so no threshold can be applied to it.")
    if not thresholds and "decision" not in table.columns:
        raise NoDecisionColumn(table.path, has_scores="score" in table.columns)
    scored = any(row["score"] for row in table.rows)
    return [
        Item(
            name=_name(row),
            label=words.label(row["label"], row.place),
            decision=_decision(row, score, words, thresholds, scored),
            score=score,
            part=row["part"] or None,
            view=row["view"] or None,
            groups=groups_of({name: row[name] for name in groups if row[name]}, row["defect"]),
        )
        for row, score in zip(table.rows, table.numbers("score"), strict=True)
    ]


def _name(row: Row) -> str:
    if row["image"]:
        return row["image"]
    if row["part"] and row["view"]:
        return f"{row['part']} {row['view']}"
    return row.place


def _decision(
    row: Row, score: float | None, words: Vocabulary, thresholds: Thresholds | None, scored: bool
) -> Decision:
    if row["decision"].upper() == Decision.ERROR:
        return Decision.ERROR
    if score is None and (thresholds or scored):
        raise BadInput(
            f"{row.place}: the score is blank.",
            "If the system gave no result, put ERROR in a decision column.",
        )
    return decide(thresholds, score) if thresholds else words.decision(row["decision"], row.place)


def _check_counted_once(table: Table, items: list[Item]) -> None:
    seen = Counter((item.name, item.part, item.view) for item in items)
    if twice := [name for (name, _, _), count in seen.items() if count > 1]:
        raise BadInput(
            f"{table.path} lists these items more than once: {listing(twice)}.",
            "Keep one row for each item. Repeated rows would make the results look more "
            "certain than they are.",
        )
    if any(item.part for item in items):
        for row in table.rows:
            if not row["part"]:
                raise BadInput(f"{row.place} has no part name, but other rows have one.")
