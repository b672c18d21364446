"""Reads what people made of the line's images: operators' verdicts, and customers' complaints."""

from dataclasses import dataclass, replace
from pathlib import Path

from inspkg_gates.datasets.samples import Sample
from inspkg_gates.datasets.sources import Listed, Source, check_spelling
from inspkg_gates.tables.reader import read_table
from inspkg_gates.tables.table import Row, Table, folded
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
        if row["view"] and not row["part"] and "part" in table.columns:
            raise BadInput(f"{row.place} names a view, but no part.")
        parts.setdefault((row["site"], folded(row["part"]) or row.place), []).append(row)
    judged = [rows for rows in parts.values() if any(row["verdict"] for row in rows)]
    if not judged:
        raise BadInput(f"{path} has no verdict yet.", "Write good or defective in that column.")
    items = [item for rows in judged for item in _part(table, rows, options.words)]
    notes = [f"Read as {table.encoding}; --encoding overrides that."] if table.encoding else []
    if left := len(table.rows) - len(items):
        notes.append(f"Left out {counted(left, 'image')} with no verdict.")
    judges = {row["by"] for rows in judged for row in rows if row["by"]}
    return Verdicts(Source(items, notes), tuple(sorted(judges)))


def file_hash(path: Path) -> str:
    """Lines reuse file names. It begins with letters, or Excel might take it for a number."""
    return f"sha256-{file_sha256(path)[:16]}" if path.is_file() else ""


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
        label, path = verdict or of_part, table.file(row, "image")
        reference = implied_decision(label)
        shown = words.decision(row["line_decision"] or "OK", row.place)
        if label == "good" and (row["defect"] or (verdict is None and shown != Decision.OK)):
            what = (
                f"names the defect {row['defect']}" if row["defect"] else f"was {shown} at the line"
            )
            raise BadInput(f"{row.place} would count as good, but {what}.", "Check its verdict.")
        if row["file_hash"] not in ("", file_hash(path)):
            raise BadInput(f"{row.place}: {path} is no longer the picture that was listed.")
        if verdict is None and of_part == "defective":  # The defect need not show in this view.
            reference = Decision.OK if shown == Decision.ERROR else shown
        note = ": ".join(filter(None, (row["by"], row["note"])))
        sample = Sample(
            image=path.name,
            sha256="",
            label=label,
            decision=reference,
            part=rows[0]["part"] or None,
            view=row["view"] or None,
            defect=row["defect"] or None,
            groups=dict([FROM_THE_LINE]),
            note=note or None,
        )
        items.append(Listed(sample, path))
    return items
