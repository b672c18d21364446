"""Says what the name of a folder means: a label, a kind of defect, masks, or nothing clear."""

import re
from collections.abc import Sequence
from pathlib import Path

from inspkg_gates.sources.splits import split_of
from inspkg_gates.tables.table import column_name, folded
from inspkg_gates.tables.vocabulary import Vocabulary
from inspkg_gates.truth.finder import ANNOTATION_FOLDERS, IMAGE_FOLDERS
from inspkg_packager.base.errors import BadInput
from inspkg_packager.package.figures import Label

_MASK_FOLDERS = {
    *("mask", "masks", "mask_dir", "gt", "ground_truth", "groundtruth", "ground_truths"),
    *("segmentationclass", "segmentationobject"),
}
_NOT_JUDGED = {
    *("unknown", "unlabeled", "unlabelled", "unsorted", "unclassified", "unchecked", "unjudged"),
    *("unsure", "uncertain", "unclear", "undecided", "review", "pending", "todo", "tbd", "inbox"),
    *("unbekannt", "unsortiert", "미분류", "미판정", "보류", "未分類", "未分类", "未判定", "不明"),
    *("保留", "未知"),
}
# These words say something about the files, or about a decision, and not about the part.
_NO_KIND_OF_DEFECT = {
    *("train", "val", "valid", "test", "private", "mask", "masks", "gt", "heatmaps", "results"),
    *("overkill", "pseudo", "false", "backup", "tmp", "temp", "folder", "ordner", "폴더"),
}
_NEGATIONS = {"no", "non", "not", "free", "without"}
_OTHER_FOLDERS = {"new", "old", "raw", "misc", "labeled", "nodefect", "新しいフォルダー"}


def is_mask_folder(name: str) -> bool:
    """Return whether a folder with this name contains masks."""
    return column_name(name) in _MASK_FOLDERS


def is_good_for_testing(name: str, words: Vocabulary) -> bool:
    """Return whether a folder is like anomalib's normal_test/, beside normal/ for training."""
    label, _, split = column_name(name).rpartition("_")
    return split == "test" and words.find(label) == "good"


def is_good_folder(name: str, words: Vocabulary) -> bool:
    """Return whether a folder with this name contains good images."""
    return words.find(name) == "good" or is_good_for_testing(name, words)


def is_kind_of_defect(name: str, words: Vocabulary) -> bool:
    """Return whether a name that is no word for good or defective can only mean a defect."""
    own = _words_in(name)
    labels = {words.find(word) for word in own}
    is_negated = bool(own & _NEGATIONS) and bool(own - _NEGATIONS <= _about_labels(own, words))
    is_layout = folded(name) in (*IMAGE_FOLDERS, *ANNOTATION_FOLDERS, *_OTHER_FOLDERS)
    is_layout = is_layout or is_mask_folder(name) or split_of(name) is not None
    is_doubtful = "good" in labels or is_negated or name.isdigit()
    return not (is_layout or is_doubtful or own & (_NOT_JUDGED | _NO_KIND_OF_DEFECT))


def label_of(image: Path, folders: Sequence[str], words: Vocabulary) -> Label:
    """Return an image's label. A folder beside good/ is a defect, unless its name is unclear."""
    if not folders:
        raise BadInput(f"{image} has no label.", "Move it into good/ or into a defect folder.")
    top = folders[0]
    label = "good" if is_good_folder(top, words) else words.find(top)
    if label is None and _words_in(top) & _NOT_JUDGED:
        raise BadInput(
            f"{image} is in the folder {top}/, whose name says that nobody has judged its images.",
            "Sort these images into the other folders, or move this folder out of the set. If all "
            "of them are defective, rename the folder.",
        )
    if label is None:
        is_defect = is_kind_of_defect(top, words)
        label = "defective" if is_defect else words.label(top, str(image), "folder name")
    for inner in folders[1:]:
        if words.find(inner) not in (None, label):
            raise BadInput(f"{image} is under both {top}/ and {inner}/, so its label is unclear.")
    return label


def _words_in(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", folded(re.sub("(?<=[a-z])(?=[A-Z])", " ", name))))


def _about_labels(own: set[str], words: Vocabulary) -> set[str]:
    """Return the words after which `no` means good or not judged. In no_cap, it means a defect."""
    general = {"defects", "fault", "error", "labeled", "labelled", "sorted", "checked", "sure"}
    return {word for word in own if words.find(word) or word in general}
