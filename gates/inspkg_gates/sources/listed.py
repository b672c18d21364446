"""Labeled images whose files have not been read yet."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from inspkg_gates.datasets.samples import Sample
from inspkg_gates.tables.vocabulary import Vocabulary, implied_decision
from inspkg_gates.truth.annotation import Annotation
from inspkg_gates.truth.finder import AnnotationFinder
from inspkg_packager.package.figures import Label


@dataclass(frozen=True)
class Listed:
    """A sample, and where its files are."""

    sample: Sample
    path: Path
    masks: Sequence[Path] = ()  # Each may show some of the defects.
    annotation: Annotation | None = None  # if it has been read already


@dataclass
class Source:
    """The images that a table or a folder lists."""

    items: list[Listed]
    notes: list[str] = field(default_factory=list)  # how it was read, for the user to check
    warnings: list[str] = field(default_factory=list)  # what was left out, or may mislead
    documents: Sequence[Path] = ()  # the files among the images that are no images
    finder: AnnotationFinder = field(default_factory=AnnotationFinder)
    words: Vocabulary = field(default_factory=Vocabulary)
    is_table: bool = False  # Someone has listed each file, so no file is there by accident.


def labeled(name: str, label: Label, defect: str | None = None) -> Sample:
    """Return a sample whose reference decision follows from its label."""
    return Sample(
        image=name, sha256="", label=label, decision=implied_decision(label), defect=defect
    )


def name_in(folder: Path, image: Path) -> str:
    """Return the name of an image in a set, which is its path from the set's folder."""
    name = image.relative_to(folder) if image.is_relative_to(folder) else image
    if sys.platform == "win32":
        # Windows finds a file by any letter case. As on Linux, the name gets the case on the disk.
        on_disk = Path(*image.resolve().parts[-len(name.parts) :])
        if on_disk == name:  # This ignores case. It is false for a link to another name.
            return on_disk.as_posix()
    return name.as_posix()
