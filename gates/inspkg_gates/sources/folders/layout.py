"""Finds the folder with the images to read, below the folders for splits and kinds of file."""

from dataclasses import dataclass, field
from pathlib import Path

from inspkg_gates.images.folders import is_clutter, is_document
from inspkg_gates.sources.folders.names import is_good_folder, is_mask_folder
from inspkg_gates.sources.splits import Split, Use, choose_split, split_of, wrong_split
from inspkg_gates.tables.vocabulary import Vocabulary
from inspkg_gates.truth.finder import ANNOTATION_FOLDERS, IMAGE_FOLDERS
from inspkg_packager.base.disk import in_name_order
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import listing


@dataclass
class Layout:
    """Where a dataset has the images to read, and their masks."""

    top: Path  # the folder of the whole dataset
    images: Path
    split: Split | None = None
    mask_folders: list[Path] = field(default_factory=list)  # those outside `images`
    warnings: list[str] = field(default_factory=list)


def find_layout(root: Path, words: Vocabulary, use: Use) -> Layout:
    """Go down through folders such as test/ and images/, and note what is beside them."""
    layout = Layout(top=root, images=root, split=split_of(root.resolve().name))
    if layout.split or root.resolve().name.lower() in IMAGE_FOLDERS:
        layout.top = root.resolve().parent
        layout.mask_folders += _masks_beside(root.resolve())
    left_out = []
    while inner := _inner_folder(layout.images, words, use):
        beside = _masks_beside(inner)
        others = (path for path in _entries(layout.images) if path not in (inner, *beside))
        left_out += [
            path
            for path in others
            if path.name != "ImageSets" and (path.is_dir() or not is_document(path))
        ]
        layout.images = inner
        layout.split = split_of(inner.name) or layout.split
        layout.mask_folders += beside
    if left_out:
        names = (path.relative_to(root).as_posix() + "/" * path.is_dir() for path in left_out)
        read = layout.images.relative_to(root).as_posix()
        layout.warnings.append(f"Only {read}/ was read. Left out: {listing(names)}.")
    if layout.split and layout.images != root:
        layout.warnings += wrong_split(use, layout.split)
    return layout


def has_good_folder(folder: Path, words: Vocabulary) -> bool:
    """Return whether a folder has a subfolder whose name is a word for good."""
    return any(is_good_folder(path.name, words) for path in _folders(folder))


def _inner_folder(folder: Path, words: Vocabulary, use: Use) -> Path | None:
    folders = [path for path in _folders(folder) if not words.find(path.name)]
    splits: dict[Split, list[Path]] = {}
    for path in folders:
        if split := split_of(path.name):
            splits.setdefault(split, []).append(path)
    is_sorted = has_good_folder(folder, words)
    if splits:
        only_good = [split for split, paths in splits.items() if _only_good(paths[0], words)]
        split = choose_split(use, splits, only_good)
        chosen, *same = splits[split]
        # Beside good/, only the split that is meant for this use can be the better choice.
        is_meant = split == ("training" if use == "training" else "test")
        if not is_sorted or (is_meant and has_good_folder(chosen, words)):
            if same:
                raise BadInput(
                    f"{folder} has both {chosen.name}/ and {same[0].name}/.", "Give one of them."
                )
            return chosen
    if is_sorted:
        return None
    # VisA has Data/Images/.
    wrappers = (path for path in folders if path.name == "Data" and (path / "Images").is_dir())
    return next((p for p in folders if p.name.lower() in IMAGE_FOLDERS), next(wrappers, None))


def _only_good(folder: Path, words: Vocabulary) -> bool:
    labels = {words.find(path.name) for path in _folders(folder)}
    return labels == {"good"}


def _masks_beside(folder: Path) -> list[Path]:
    """Return the folders with truth beside a folder. MVTec's ground_truth/ is only for test/."""
    beside = _folders(folder.parent)
    found = [p for p in beside if is_mask_folder(p.name) or p.name.lower() in ANNOTATION_FOLDERS]
    if split_of(folder.name) not in (None, "test") and folder.with_name("test") in beside:
        return [path for path in found if path.name != "ground_truth"]
    return found


def _entries(folder: Path) -> list[Path]:
    return in_name_order(path for path in folder.iterdir() if not is_clutter(path.name))


def _folders(folder: Path) -> list[Path]:
    return [path for path in _entries(folder) if path.is_dir()]
