"""Reads people's verdicts on images from the line, from operators or customer complaints."""

from dataclasses import dataclass, replace
from pathlib import Path

from inspkg_gates.datasets.samples import Sample
from inspkg_gates.sources.listed import Listed, Source
from inspkg_gates.tables.columns import check_spelling
from inspkg_gates.tables.reader import read_table
from inspkg_gates.tables.table import Row, Table, folded, naming_the_guess
from inspkg_gates.tables.vocabulary import TableOptions, Vocabulary, implied_decision
from inspkg_packager.base.disk import file_sha256
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.sheets import unguarded
from inspkg_packager.base.text import counted
from inspkg_packager.package.evidence import FROM_THE_LINE
from inspkg_packager.package.figures import Label
from inspkg_packager.recipe.thresholds import Decision

SHOWN = (
    "image",
    "part",
    "view",
    "time",
    "site",
    "line_decision",
    "line_score",
    "line_defect",
    "file_hash",
)
TO_FILL_IN = ("verdict", "defect", "by", "note")


@dataclass(frozen=True)
class Verdicts:
    """The images that have a verdict, and the people who gave the verdicts."""

    source: Source
    judges: tuple[str, ...]


def read_verdicts(path: Path, options: TableOptions) -> Verdicts:
    """Read a feedback table.

    A verdict on one view applies to the whole part. Parts without any verdict are left out.
    """
    table = read_table(path, ("image", "verdict"), options.encoding)
    cells = {name: list(map(unguarded, column)) for name, column in table.cells.items()}
    with naming_the_guess(table.guessed_encoding):
        return _verdicts(replace(table, cells=cells), options)


def _verdicts(table: Table, options: TableOptions) -> Verdicts:
    check_spelling(table, [c for c in table.columns if c not in SHOWN + TO_FILL_IN], ("part",))
    parts: dict[tuple[str, str], list[Row]] = {}
    for row in table.rows:
        if row["view"] and not row["part"] and "part" in table.columns:
            raise BadInput(f"{row.place} names a view, but no part.")
        parts.setdefault((row["site"], folded(row["part"]) or row.place), []).append(row)
    judged = [rows for rows in parts.values() if any(row["verdict"] for row in rows)]
    if not judged:
        raise BadInput(
            f"{table.path} has no verdict yet.", "Write good or defective in the verdict column."
        )
    items = [item for rows in judged for item in _part(table, rows, options.words)]
    notes = table.notes
    if left := len(table.rows) - len(items):
        notes.append(f"Left out {counted(left, 'image')} with no verdict.")
    judges = {row["by"] for rows in judged for row in rows if row["by"]}
    return Verdicts(Source(items, notes, is_table=True), tuple(sorted(judges)))


def file_hash(path: Path) -> str:
    """Return a short hash that identifies a picture, because lines reuse file names."""
    return short_hash(file_sha256(path)) if path.is_file() else ""


def short_hash(sha256: str) -> str:
    """Shorten a hash for a sheet. It begins with letters, so Excel does not read it as a number."""
    return f"sha256-{sha256[:16]}"


def _part(table: Table, rows: list[Row], words: Vocabulary) -> list[Listed]:
    """Return the images of one part. A view without a verdict gets the label of the part."""
    verdicts = [
        words.label(row["verdict"], row.place, "verdict") if row["verdict"] else None
        for row in rows
    ]
    part_label: Label = "defective" if "defective" in verdicts else "good"
    items = []
    for row, verdict in zip(rows, verdicts, strict=True):
        if not row["image"]:
            raise BadInput(f"{row.place}: the image is blank.")
        path = table.file(row, "image")
        label = verdict or part_label
        line_decision = words.decision(row["line_decision"] or "OK", row.place)
        if label == "good":
            _check_good(row, line_decision)
        if row["file_hash"] not in ("", file_hash(path)):
            raise BadInput(f"{row.place}: {path} is no longer the picture that was listed.")
        reference = implied_decision(label)
        if verdict is None and part_label == "defective":  # This view may not show the defect.
            reference = Decision.OK if line_decision == Decision.ERROR else line_decision
        sample = Sample(
            image=path.name,
            sha256="",
            label=label,
            decision=reference,
            part=rows[0]["part"] or None,
            view=row["view"] or None,
            defect=row["defect"] or None,
            groups=dict([FROM_THE_LINE]),
            note=": ".join(filter(None, (row["by"], row["note"]))) or None,
        )
        items.append(Listed(sample, path))
    return items


def _check_good(row: Row, line_decision: Decision) -> None:
    """Refuse to count an image as good if its own row suggests a defect."""
    if row["defect"]:
        reason = f"names the defect {row['defect']}"
    elif not row["verdict"] and line_decision != Decision.OK:
        reason = f"was {line_decision} at the line"
    else:
        return
    raise BadInput(f"{row.place} would count as good, but {reason}.", "Check this row's verdict.")
