"""Lists the labeled images in a table."""

from collections.abc import Sequence
from pathlib import Path

from inspkg_gates.datasets.samples import Sample
from inspkg_gates.sources.listed import Listed, Source, name_in
from inspkg_gates.sources.splits import Use, in_one_split, split_of
from inspkg_gates.tables.columns import ColumnNames, groups_in
from inspkg_gates.tables.reader import read_table
from inspkg_gates.tables.table import Row, Table, naming_the_guess
from inspkg_gates.tables.vocabulary import Vocabulary, implied_decision
from inspkg_gates.truth.finder import AnnotationFinder
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import listing
from inspkg_packager.recipe.thresholds import Decision

COLUMNS = ("image", "label", "decision", "score", "part", "view", "defect", "mask", "split")


def read_table_source(path: Path, words: Vocabulary, encoding: str | None, use: Use) -> Source:
    """List the images of a table. If it has a `split` column, `use` chooses the rows."""
    table = read_table(path, ("image", "label"), encoding, ColumnNames(COLUMNS))
    with naming_the_guess(table.guessed_encoding):
        table, warnings = rows_for(use, table, words)
        groups = group_columns(table, COLUMNS)
        folder = _start_of_paths(table)
        items = [
            _from_row(table, folder, row, score, groups, words)
            for row, score in zip(table.rows, table.numbers("score"), strict=True)
        ]
        _check_pairs(table)
    notes = []
    if table.renamed:
        notes.append(f"These columns were read under another name: {listing(table.renamed)}.")
    if folder != path.parent:
        notes.append(f"The paths in the table start at the folder above it, {folder.resolve()}.")
    if groups:
        notes.append(f"Reports will also show results for each value of: {listing(groups)}.")
    if implied := sum(not row["decision"] for row in table.rows):
        notes.append(
            f"{implied} of {len(items)} rows have no decision, so their label is used as the "
            "reference decision."
        )
    return Source(
        items, notes, warnings, finder=AnnotationFinder(folder), words=words, is_table=True
    )


def rows_for(use: Use, table: Table, words: Vocabulary) -> tuple[Table, list[str]]:
    """Return a table with the rows of one split, and all warnings about how it was read."""
    marked = [
        (at, split_of(row["split"]) if row["split"] else None, words.find(row["label"]) != "good")
        for at, row in enumerate(table.rows)
    ]
    indexes, warnings = in_one_split(use, marked)
    if table.unused:
        unused = listing(table.unused)
        warnings.append(f"Left out {unused}, because another column has the same meaning.")
    return table.only(indexes), [*table.notes, *warnings]


def group_columns(table: Table, known: Sequence[str]) -> list[str]:
    """Return the columns that are groups. `split` is one if it has words such as day and night."""
    has_other_words = any(row["split"] and not split_of(row["split"]) for row in table.rows)
    return groups_in(table, known) + (["split"] if has_other_words else [])


def _start_of_paths(table: Table) -> Path:
    """Return the table's folder. VisA keeps its tables of splits one folder below the images."""
    folder = table.path.parent
    above = folder.parent if folder.name not in ("", "..") else folder / ".."
    first = table.rows[0]["image"]
    if not table.rows[0]["split"] or table.find_file(first, folder):
        return folder
    return above if table.find_file(first, above) else folder


def _check_pairs(table: Table) -> None:
    """Refuse a row with only a decision or only a score, if other rows have both.

    A training tool gives the two together.
    """
    if any(row["decision"] and row["score"] for row in table.rows):
        for row in table.rows:
            if bool(row["decision"]) != bool(row["score"]):
                blank = "score" if row["decision"] else "decision"
                raise BadInput(
                    f"{row.place}: the {blank} is blank.",
                    "Fill in the cell. For an image that the training tool never saw, leave both "
                    "the decision and the score blank.",
                )


def _from_row(
    table: Table, folder: Path, row: Row, score: float | None, groups: list[str], words: Vocabulary
) -> Listed:
    if not row["image"]:
        raise BadInput(f"{row.place}: the image is blank.")
    path = table.file(row, "image", folder)
    label = words.label(row["label"], row.place)
    decision = words.decision(row["decision"], row.place) if row["decision"] else None
    if decision == Decision.ERROR:
        raise BadInput(f"{row.place}: ERROR cannot be a reference decision.", "Remove the row.")
    sample = Sample(
        image=name_in(folder, path),
        sha256="",
        label=label,
        decision=decision or implied_decision(label),
        score=score,
        part=row["part"] or None,
        view=row["view"] or None,
        defect=row["defect"] or None,
        groups={name: row[name] for name in groups if row[name]},
    )
    return Listed(sample, path, [table.file(row, "mask", folder)] if row["mask"] else [])
