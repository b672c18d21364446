"""Reads what people made of the line's images: operators' verdicts, and customers' complaints."""

from dataclasses import dataclass, replace
from pathlib import Path

from inspkg_gates.samples import Sample
from inspkg_gates.sources import Listed, Source, check_spelling
from inspkg_gates.tables import Row, Table, read_table
from inspkg_gates.words import TableOptions, Vocabulary, implied_decision
from inspkg_packager.cells import unguarded
from inspkg_packager.errors import BadInput, counted
from inspkg_packager.evidence import FROM_THE_LINE
from inspkg_packager.figures import Label
from inspkg_packager.thresholds import Decision

SHOWN = ("image", "part", "view", "time", "site", "line_decision", "line_score", "line_defect")
TO_FILL_IN = ("verdict", "defect", "by", "note")


@dataclass(frozen=True)
class Verdicts:
    source: Source
    judges: tuple[str, ...]


def read_verdicts(path: Path, options: TableOptions) -> Verdicts:
    """A verdict on one view holds for its part. Parts that nobody has judged are left out."""
    table = read_table(path, ("image", "verdict"), options.encoding)
    table = replace(
        table,
        rows=[Row(r.place, {k: unguarded(v) for k, v in r.cells.items()}) for r in table.rows],
    )
    check_spelling(table, [c for c in table.columns if c not in SHOWN + TO_FILL_IN], ("part",))
    parts: dict[tuple[str, str], list[Row]] = {}
    for row in table.rows:
        parts.setdefault((row["site"], row["part"] or row.place), []).append(row)
    judged = [rows for rows in parts.values() if any(row["verdict"] for row in rows)]
    if not judged:
        raise BadInput(f"{path} has no verdict yet.", "Write good or defective in that column.")
    items = [item for rows in judged for item in _part(table, rows, options.words)]
    notes = [f"Read as {table.encoding}; --encoding overrides that."] if table.encoding else []
    if left := len(table.rows) - len(items):
        notes.append(f"Left out {counted(left, 'image')} with no verdict.")
    judges = {row["by"] for rows in judged for row in rows if row["by"]}
    return Verdicts(Source(items, notes), tuple(sorted(judges)))


def _part(table: Table, rows: list[Row], words: Vocabulary) -> list[Listed]:
    said = [
        words.label(row["verdict"], row.place, "verdict") if row["verdict"] else None
        for row in rows
    ]
    of_part: Label = "defective" if "defective" in said else "good"
    items = []
    for row, verdict in zip(rows, said, strict=True):
        if not row["image"]:
            raise BadInput(f"{row.place}: the image is blank.")
        if verdict == "good" and row["defect"]:
            raise BadInput(f"{row.place} is judged good, and names the defect {row['defect']}.")
        label, path = verdict or of_part, table.file(row, "image")
        reference = implied_decision(label)
        if verdict is None and of_part == "defective":  # The defect need not show in this view.
            shown = words.decision(row["line_decision"] or "OK", row.place)
            reference = Decision.OK if shown == Decision.ERROR else shown
        note = ": ".join(filter(None, (row["by"], row["note"])))
        sample = Sample(
            image=path.name,
            sha256="",
            label=label,
            decision=reference,
            part=row["part"] or None,
            view=row["view"] or None,
            defect=row["defect"] or None,
            groups=dict([FROM_THE_LINE]),
            note=note or None,
        )
        items.append(Listed(sample, path))
    return items
