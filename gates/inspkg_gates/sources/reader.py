"""Chooses how to read a source of labeled images."""

from pathlib import Path

from inspkg_gates.sources.exports import read_coco_source, read_yolo_source
from inspkg_gates.sources.folders.reader import read_folder
from inspkg_gates.sources.listed import Source
from inspkg_gates.sources.splits import Use
from inspkg_gates.sources.tables import read_table_source
from inspkg_gates.tables.vocabulary import Vocabulary
from inspkg_gates.truth.class_lists import read_dataset_file
from inspkg_packager.base.errors import BadInput


def read_source(
    path: Path, words: Vocabulary, encoding: str | None = None, *, use: Use = "evaluation"
) -> Source:
    """List the labeled images of a source. If it has several splits, `use` chooses one."""
    if not path.exists():
        raise BadInput(f"{path} does not exist.", "Give a table, or a folder that contains good/.")
    if path.is_dir():
        return read_folder(path, words, use)
    match path.suffix.lower():
        case ".yaml" | ".yml":
            file = read_dataset_file(path)
            if not file.has_splits:  # It only names the classes of the images around it.
                return read_folder(path.parent, words, use)
            return read_yolo_source(path, file, words, use)
        case ".json":
            return read_coco_source(path, words, use)
    return read_table_source(path, words, encoding, use)
