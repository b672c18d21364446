"""Finds the split of each image in layouts that have no folder for each split."""

from collections.abc import Sequence
from pathlib import Path

from inspkg_gates.sources.folders.names import is_good_for_testing
from inspkg_gates.sources.listed import Listed
from inspkg_gates.sources.splits import Split, split_of
from inspkg_gates.tables.reader import read_table
from inspkg_gates.tables.vocabulary import Vocabulary
from inspkg_gates.truth.yolo import text_of
from inspkg_packager.base.disk import in_name_order


def splits_of(
    root: Path, base: Path, items: Sequence[Listed], words: Vocabulary
) -> list[Split | None]:
    """Return the split of each item, or None where nothing names it. `base` has the images."""
    main_lists = list(root.glob("ImageSets/Main/*.txt"))
    if lists := in_name_order(main_lists or root.glob("ImageSets/*/*.txt")):
        by_name = _pascal_voc(lists)
        return [by_name.get(item.path.stem) for item in items]
    tables = in_name_order((root.resolve().parent / "split_csv").glob("*.csv"))
    if tables:
        by_path = _visa(tables[0])  # 1cls.csv, which is the split for anomaly detection
        return [by_path.get(f"{root.resolve().name}/{item.sample.image}") for item in items]
    tops = [item.sample.image.partition("/")[0] for item in items]
    if tests := {top for top in set(tops) if is_good_for_testing(top, words)}:
        return [
            "training" if item.sample.label == "good" and top not in tests else "test"
            for item, top in zip(items, tops, strict=True)
        ]
    # The splits may be below the labels, as in good/train/.
    inner = (item.path.relative_to(base).parent.parts for item in items)
    return [next(filter(None, map(split_of, folders)), None) for folders in inner]


def _pascal_voc(lists: Sequence[Path]) -> dict[str, Split]:
    return {
        line.strip().rpartition("/")[2]: split
        for path in lists
        if (split := split_of(path.stem))
        for line in text_of(path).splitlines()
    }


def _visa(path: Path) -> dict[str, Split | None]:
    return {
        row["image"]: split_of(row["split"]) for row in read_table(path, ("image", "split")).rows
    }
