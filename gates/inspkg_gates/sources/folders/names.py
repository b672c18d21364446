"""Says what the name of a folder means: a label, a kind of defect, masks, or nothing clear."""

import re
from collections.abc import Iterable
from pathlib import Path

from inspkg_gates.sources.splits import split_of
from inspkg_gates.tables.table import column_name
from inspkg_gates.tables.vocabulary import Vocabulary, words_in
from inspkg_gates.truth.finder import ANNOTATION_FOLDERS, IMAGE_FOLDERS
from inspkg_packager.base.errors import BadInput

_MASK_FOLDERS = {
    *("mask", "masks", "mask_dir", "gt", "ground_truth", "groundtruth", "ground_truths"),
    *("seg", "segmentation", "segmentations", "segmentationclass", "segmentationobject"),
}
_NOT_JUDGED = re.compile(
    r"""
    \b (un|no|non|not|to|to\ be) \ ? (label|sort|check|review|annotat|classif|categori|judg|verif)
    | \b (unknown|unsure|not\ sure|uncertain|unclear|undecided|review|pending|todo|tbd|inbox) \b
    | \b (recheck|hold|maybe|borderline) \b | unbekannt | unklar | ungeprüft | nachprüf | 待判定
    | 미분류 | 미판정 | 보류
    | 未分 | 未判定 | 未标注 | 未確認 | 不明 | 保留 | 未知
    """,
    re.VERBOSE,
)
# These words say something about the files, or about a decision, and not about the part.
_NO_KIND_OF_DEFECT = {
    *("train", "val", "valid", "test", "private", "mask", "masks", "gt", "heatmaps", "results"),
    *("overkill", "pseudo", "false", "backup", "tmp", "temp", "folder", "ordner", "폴더"),
    *("thumbnails", "overlay", "overlays", "calibration", "reference", "golden", "master"),
    *("template", "gut", "goods", "accepted", "clean", "conforme", "pseudofehler", "良", "과검"),
    *("가성불량", "마스크", "マスク"),
}
_OTHER_FOLDERS = {
    *(*IMAGE_FOLDERS, *ANNOTATION_FOLDERS, *_MASK_FOLDERS),
    *("annotation", "all", "error", "new", "old", "raw", "misc", "labeled", "新しいフォルダー"),
}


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
    is_layout = column_name(name) in _OTHER_FOLDERS or split_of(name) is not None
    is_doubtful = words.may_mean_good(name) or name.isdigit() or _is_not_judged(name, words)
    return not (is_layout or is_doubtful or _NO_KIND_OF_DEFECT.intersection(words_in(name)))


def check_judged(image: Path | str, folders: Iterable[str], words: Vocabulary) -> None:
    """Refuse an image in a folder such as Unlabeled/."""
    for name in folders:
        if _is_not_judged(name, words):
            raise BadInput(
                f"{image} is in the folder {name}/, whose name says that nobody has judged its "
                "images.",
                "Sort these images into the other folders, or move this folder out of the set. If "
                "they have been judged, rename the folder.",
            )


def _is_not_judged(name: str, words: Vocabulary) -> bool:
    return not words.find(name) and bool(_NOT_JUDGED.search(" ".join(words_in(name))))
