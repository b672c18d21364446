"""Reads labeled images from a table or a folder."""

import re
from collections import Counter
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from inspkg_gates.datasets.samples import Sample
from inspkg_gates.images.files import images_under
from inspkg_gates.tables.reader import read_table
from inspkg_gates.tables.table import Row, Table
from inspkg_gates.tables.vocabulary import Vocabulary, implied_decision
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import listing
from inspkg_packager.package.figures import Label
from inspkg_packager.recipe.thresholds import Decision

_COLUMNS = ("image", "label", "decision", "score", "part", "view", "defect", "mask")
_NOT_DEFECTS = {"train", "val", "valid", "test", "images", "masks", "ground_truth", "unsorted"}


@dataclass(frozen=True)
class Listed:
    """A sample whose files have yet to be read."""

    sample: Sample
    path: Path
    mask: Path | None = None


@dataclass
class Source:
    items: list[Listed]
    notes: list[str] = field(default_factory=list)  # how it was read, for the user to check


def read_source(
    path: Path, words: Vocabulary, encoding: str | None = None, *, split: str = "test"
) -> Source:
    """`split` is the folder to read in the MVTec layout."""
    if not path.exists():
        raise BadInput(f"{path} does not exist.", "Give a table, or a folder with good/ in it.")
    return _from_folder(path, words, split) if path.is_dir() else _from_table(path, words, encoding)


def _from_table(path: Path, words: Vocabulary, encoding: str | None) -> Source:
    table = read_table(path, ("image", "label"), encoding)
    groups = [column for column in table.columns if column not in _COLUMNS]
    check_spelling(table, groups, ("decision", "score", "part"))
    items = [
        _from_row(table, row, score, groups, words)
        for row, score in zip(table.rows, table.numbers("score"), strict=True)
    ]
    _check_pairs(table)
    notes = [f"Read as {table.encoding}; --encoding overrides that."] if table.encoding else []
    if groups:
        notes.append(f"Columns kept as groups: {listing(groups)}.")
    if implied := sum(not row["decision"] for row in table.rows):
        notes.append(f"{implied} of {len(items)} rows have no decision, so their label gives it.")
    return Source(items, notes)


def check_spelling(table: Table, others: list[str], known: tuple[str, ...]) -> None:
    """A column such as `scores` must not quietly become a group."""
    absent = [name for name in known if name not in table.columns]
    for column in others:
        if meant := get_close_matches(column, absent, n=1, cutoff=0.85):
            raise BadInput(
                f"{table.path} has a column {column!r}, which would not be used as the {meant[0]}.",
                f"Call it {meant[0]}, or something clearly different.",
            )


def _check_pairs(table: Table) -> None:
    """A training tool gives a decision and a score together. Excel's error cells read as blank."""
    if any(row["decision"] and row["score"] for row in table.rows):
        for row in table.rows:
            if bool(row["decision"]) != bool(row["score"]):
                blank = "score" if row["decision"] else "decision"
                raise BadInput(
                    f"{row.place}: the {blank} is blank, or a spreadsheet error.",
                    "Fill it in. For an image that the training tool never saw, leave both blank.",
                )


def _from_row(
    table: Table, row: Row, score: float | None, groups: list[str], words: Vocabulary
) -> Listed:
    if not row["image"]:
        raise BadInput(f"{row.place}: the image is blank.")
    path, label = table.file(row, "image"), words.label(row["label"], row.place)
    decision = words.decision(row["decision"], row.place) if row["decision"] else None
    if decision == Decision.ERROR:
        raise BadInput(f"{row.place}: ERROR cannot be a reference decision.", "Leave the row out.")
    folder = table.path.parent
    sample = Sample(
        image=(path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix(),
        sha256="",
        label=label,
        decision=decision or implied_decision(label),
        score=score,
        part=row["part"] or None,
        view=row["view"] or None,
        defect=row["defect"] or None,
        groups={name: row[name] for name in groups if row[name]},
    )
    return Listed(sample, path, table.file(row, "mask") if row["mask"] else None)


def _from_folder(root: Path, words: Vocabulary, split: str) -> Source:
    # In the MVTec layout, train/ is what the model learned from, and ground_truth/ holds masks.
    mvtec = any(words.find(folder.name) == "good" for folder in root.glob(f"{split}/*"))
    base = root / split if mvtec else root
    own_label = [root.name] if words.find(root.name) == "good" else []  # train/good, by itself
    items, counts = [], Counter[tuple[str, Label]]()
    for path in images_under(base):
        *folders, _ = (*own_label, *path.relative_to(base).parts)
        label = _folder_label(path, folders, words)
        defect = None if label == "good" else next((f for f in folders if not words.find(f)), None)
        name = path.relative_to(root).as_posix()
        sample = Sample(name, "", label, implied_decision(label), defect=defect)
        counts[folders[0], label] += 1
        masks = root / "ground_truth" / folders[0]
        candidates = (masks / f"{path.stem}{end}.png" for end in ("_mask", "") if mvtec)
        items.append(Listed(sample, path, next(filter(Path.exists, candidates), None)))
    if not any(item.sample.label == "good" for item in items):
        raise BadInput(
            f"{base} has no folder of good images.",
            "Put them in good/, or name their folder with --good NAME.",
        )
    found = (f"{name}/ {count} {label}" for (name, label), count in counts.items())
    skipped = [f"Only {split}/ was read, as in the MVTec layout."] if mvtec else []
    return Source(items, [*skipped, f"Folders: {listing(found, 30)}."])


def _folder_label(path: Path, folders: list[str], words: Vocabulary) -> Label:
    """Any folder beside good/ is a kind of defect, unless its name casts doubt on that."""
    if not folders:
        raise BadInput(f"{path} has no label.", "Move it into good/ or a defect's folder.")
    top = folders[0]
    label = words.find(top)
    if label is None:
        hints_good = any(words.find(word) == "good" for word in re.findall(r"[^\W\d_]+", top))
        doubtful = hints_good or top.isdigit() or top.lower() in _NOT_DEFECTS
        label = words.label(top, str(path), "folder name") if doubtful else "defective"
    for inner in folders[1:]:
        if words.find(inner) not in (None, label):
            raise BadInput(f"{path} is under both {top}/ and {inner}/, so its label is unclear.")
    return label
