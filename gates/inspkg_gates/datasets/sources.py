"""Reads labeled images from a table or a folder."""

import re
from collections import Counter
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from inspkg_gates.datasets.samples import Sample
from inspkg_gates.errors import NoGoodFolder
from inspkg_gates.images.files import images_under
from inspkg_gates.tables.reader import read_table
from inspkg_gates.tables.table import Row, Table, naming_the_guess
from inspkg_gates.tables.vocabulary import Vocabulary, implied_decision
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import listing
from inspkg_packager.package.figures import Label
from inspkg_packager.recipe.thresholds import Decision

_COLUMNS = ("image", "label", "decision", "score", "part", "view", "defect", "mask")
_NOT_DEFECTS = {"train", "val", "valid", "test", "images", "masks", "ground_truth", "unsorted"}


@dataclass(frozen=True)
class Listed:
    """A sample whose files have not been read yet."""

    sample: Sample
    path: Path
    mask: Path | None = None


@dataclass
class Source:
    """The images that a table or a folder lists."""

    items: list[Listed]
    notes: list[str] = field(default_factory=list)  # how it was read, for the user to check


def read_source(
    path: Path, words: Vocabulary, encoding: str | None = None, *, split: str = "test"
) -> Source:
    """List the labeled images in a table or folder. `split` is the MVTec subfolder to read."""
    if not path.exists():
        raise BadInput(f"{path} does not exist.", "Give a table, or a folder that contains good/.")
    if path.is_dir():
        return _from_folder(path, words, split)
    table = read_table(path, ("image", "label"), encoding)
    with naming_the_guess(table.guessed_encoding):
        return _from_table(table, words)


def _from_table(table: Table, words: Vocabulary) -> Source:
    groups = [column for column in table.columns if column not in _COLUMNS]
    check_spelling(table, groups, ("decision", "score", "part"))
    items = [
        _from_row(table, row, score, groups, words)
        for row, score in zip(table.rows, table.numbers("score"), strict=True)
    ]
    _check_pairs(table)
    notes = table.notes
    if groups:
        notes.append(f"Reports will also show results for each value of: {listing(groups)}.")
    if implied := sum(not row["decision"] for row in table.rows):
        notes.append(
            f"{implied} of {len(items)} rows have no decision, so their label is used as the "
            "reference decision."
        )
    return Source(items, notes)


def check_spelling(table: Table, others: list[str], known: tuple[str, ...]) -> None:
    """Refuse a column such as `scores`, which would become a group without any warning."""
    absent = [name for name in known if name not in table.columns]
    for column in others:
        if meant := get_close_matches(column, absent, n=1, cutoff=0.85):
            raise BadInput(
                f"{table.path} has a column {column!r}, which would not be used as the {meant[0]}.",
                f"Rename the column to {meant[0]}, or give it a clearly different name.",
            )


def _check_pairs(table: Table) -> None:
    """Refuse a row with only a decision or only a score, if other rows have both.

    A training tool gives the two together. Excel's error cells are read as blank.
    """
    if any(row["decision"] and row["score"] for row in table.rows):
        for row in table.rows:
            if bool(row["decision"]) != bool(row["score"]):
                blank = "score" if row["decision"] else "decision"
                raise BadInput(
                    f"{row.place}: the {blank} is blank, or a spreadsheet error.",
                    "Fill in the cell. For an image that the training tool never saw, leave both "
                    "the decision and the score blank.",
                )


def _from_row(
    table: Table, row: Row, score: float | None, groups: list[str], words: Vocabulary
) -> Listed:
    if not row["image"]:
        raise BadInput(f"{row.place}: the image is blank.")
    path = table.file(row, "image")
    label = words.label(row["label"], row.place)
    decision = words.decision(row["decision"], row.place) if row["decision"] else None
    if decision == Decision.ERROR:
        raise BadInput(f"{row.place}: ERROR cannot be a reference decision.", "Remove the row.")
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
    # In the MVTec layout, train/ is what the model learned from, and ground_truth/ has the masks.
    mvtec = any(words.find(folder.name) == "good" for folder in root.glob(f"{split}/*"))
    base = root / split if mvtec else root
    own_label = [root.name] if words.find(root.name) == "good" else []  # train/good, by itself
    items = []
    counts = Counter[tuple[str, Label]]()
    for path in images_under(base):
        *folders, _ = (*own_label, *path.relative_to(base).parts)
        label = _folder_label(path, folders, words)
        defect = None if label == "good" else next((f for f in folders if not words.find(f)), None)
        name = path.relative_to(root).as_posix()
        sample = Sample(
            image=name, sha256="", label=label, decision=implied_decision(label), defect=defect
        )
        counts[folders[0], label] += 1
        mask = _mask_in(root / "ground_truth" / folders[0], path) if mvtec else None
        items.append(Listed(sample, path, mask))
    if not any(item.sample.label == "good" for item in items):
        raise NoGoodFolder(base)
    found = (f"{name}/ {count} {label}" for (name, label), count in counts.items())
    skipped = [f"Only {split}/ was read, as in the MVTec layout."] if mvtec else []
    return Source(items, [*skipped, f"Folders: {listing(found, 30)}."])


def _mask_in(folder: Path, image: Path) -> Path | None:
    candidates = (folder / f"{image.stem}_mask.png", folder / f"{image.stem}.png")
    return next(filter(Path.exists, candidates), None)


def _folder_label(path: Path, folders: list[str], words: Vocabulary) -> Label:
    """Return an image's label. A folder beside good/ is a defect, unless its name is unclear."""
    if not folders:
        raise BadInput(f"{path} has no label.", "Move it into good/ or into a defect folder.")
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
