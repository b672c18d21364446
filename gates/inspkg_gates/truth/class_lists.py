"""Reads the files that give names to YOLO's class numbers: data.yaml, classes.txt and others."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from inspkg_gates.truth.annotation import read_annotation_file
from inspkg_gates.truth.yolo import text_of
from inspkg_packager.base.disk import in_name_order
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import listing

DATASET_FILES = ("data.yaml", "data.yml", "dataset.yaml", "dataset.yml")

_TEXT_FILES = ("classes.txt", "obj.names", "_darknet.labels")

_Places = str | list[str] | None


@dataclass(frozen=True)
class ClassList:
    """The name of each class number, and the file that says so."""

    path: Path
    names: dict[int, str]


class DatasetFile(msgspec.Struct):
    """The keys of a data.yaml that say where the images are, and what the classes are called."""

    names: list[str | int] | dict[int, str | int]
    path: str | None = None
    train: _Places = None
    val: _Places = None
    test: _Places = None
    kpt_shape: list[int] | None = None

    @property
    def has_splits(self) -> bool:
        """Return whether the file says where the images are."""
        return bool(self.train or self.val or self.test)


def read_dataset_file(path: Path) -> DatasetFile:
    """Read a data.yaml."""
    try:
        return msgspec.yaml.decode(read_annotation_file(path), type=DatasetFile, strict=False)
    except (msgspec.DecodeError, RecursionError, ValueError) as error:
        raise BadInput(f"{path} is not a valid YOLO data file: {error}.") from error


def classes_in(path: Path, file: DatasetFile) -> ClassList:
    """Return the classes of a data.yaml."""
    if file.kpt_shape:  # Its label files would be read as polygons.
        raise BadInput(f"{path} describes keypoints, which inspkg does not support.")
    names = file.names if isinstance(file.names, dict) else dict(enumerate(file.names))
    return ClassList(path, {number: str(name) for number, name in names.items()})


def nearest_class_list(folder: Path) -> ClassList | None:
    """Look beside the label files, and above them up to one folder above the one with labels/."""
    upward = [folder, *folder.parents]
    folder_names = [path.name.lower() for path in upward]
    levels = folder_names.index("labels") + 3 if "labels" in folder_names else 2
    found = [classes for path in upward[:levels] for classes in _class_lists_in(path)]
    for other in found[1:]:
        first, second = (list(classes.names.values()) for classes in (found[0], other))
        if first != second and set(first) == set(second):
            raise BadInput(
                f"{found[0].path} has the classes in the order {listing(first)}, but {other.path} "
                f"has the order {listing(second)}.",
                "Remove the file that does not belong to the labels.",
            )
    return found[0] if found else None


def _class_lists_in(folder: Path) -> Iterator[ClassList]:
    for path in filter(Path.is_file, (folder / name for name in _TEXT_FILES)):
        yield ClassList(path, dict(enumerate(map(str.strip, text_of(path).strip().splitlines()))))
    for path in in_name_order(filter(Path.is_file, folder.glob("*.y*ml"))):
        file = None
        # A file with another name may have any purpose.
        with suppress(*(() if path.name in DATASET_FILES else (BadInput,))):
            file = read_dataset_file(path)
        if file:
            yield classes_in(path, file)
