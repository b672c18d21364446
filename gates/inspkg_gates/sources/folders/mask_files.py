"""Separates the masks in a folder from its images, and finds the image of each mask."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from inspkg_gates.images.folders import images_under
from inspkg_gates.sources.folders.layout import Layout
from inspkg_gates.sources.folders.names import is_good_folder, is_mask_folder
from inspkg_gates.sources.splits import split_of
from inspkg_gates.tables.table import folded
from inspkg_gates.tables.vocabulary import Vocabulary
from inspkg_gates.truth.finder import IMAGE_FOLDERS
from inspkg_packager.base.disk import in_name_order
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import counted, listing

_MASK_FILE = re.compile(r"[_.-](mask|gt)$")
_ENDING = re.compile(r"[_.-](masks?|gt|label|seg)$")
_MASKS_OF_FOLDER = re.compile(r"(.+)[ _-](masks?|gt)")

_Key = tuple[str, ...]
"""The folders and the name that an image and its mask have in common."""


@dataclass(frozen=True)
class ImagesAndMasks:
    """Each image with its masks, and warnings about masks that have no image."""

    masks_by_image: dict[Path, list[Path]]
    warnings: list[str]


def match_masks(layout: Layout, files: Sequence[Path], words: Vocabulary) -> ImagesAndMasks:
    """Divide the files under `layout.images`, and add the masks from the folders beside it."""
    base = layout.images
    tops = {folded(file.relative_to(base).parts[0]) for file in files}
    keys = {file: _key(file.relative_to(base), tops) for file in files}
    inner = [file for file in files if _is_mask(file.relative_to(base), tops)]
    found: dict[Path, list[Path]] = {file: [] for file in in_name_order(set(files) - set(inner))}
    index = _Index({image: keys[image] for image in found}, words)
    outer = {
        mask: _key(mask.relative_to(folder), tops)
        for folder in layout.mask_folders
        for mask in images_under(folder).images
        if {split_of(name) for name in mask.relative_to(folder).parent.parts}
        <= {None, layout.split}
    }
    unmatched = []
    for mask, key in ({mask: keys[mask] for mask in inner} | outer).items():
        if image := index.image_of(mask, key):
            found[image].append(mask)
        else:
            unmatched.append(mask)
    # A file that only seems to be a mask may show a part, so it is never left out.
    if doubtful := [mask for mask in unmatched if mask not in outer]:
        raise BadInput(
            f"These files seem to be masks, but no image has their name: {listing(doubtful, 3)}.",
            "Remove them, or give each mask the name of its image. If they show parts, rename them "
            "or their folder.",
        )
    names = listing(unmatched, 3)
    warning = f"Left out {counted(len(unmatched), 'mask')} with no image in this set: {names}."
    return ImagesAndMasks(found, [warning] if unmatched else [])


class _Index:
    """Finds images by their key."""

    def __init__(self, keys: dict[Path, _Key], words: Vocabulary) -> None:
        self._by_key: dict[_Key, list[Path]] = defaultdict(list)
        self._defective_by_name: dict[_Key, list[Path]] = defaultdict(list)
        self._good_by_name: dict[_Key, list[Path]] = defaultdict(list)
        for image, key in keys.items():
            self._by_key[key].append(image)
            is_good = len(key) > 1 and is_good_folder(key[0], words)
            (self._good_by_name if is_good else self._defective_by_name)[key[-1:]].append(image)

    def image_of(self, mask: Path, key: _Key) -> Path | None:
        """Return the one image that a mask belongs to, or None."""
        *folders, name = key
        # In MVTec LOCO, each image has a folder of masks.
        keys = (key, (*folders, _ENDING.sub("", name)), tuple(folders))
        # A mask with no subfolder is found by its name alone, first among the defective images.
        for images in (self._by_key, self._defective_by_name, self._good_by_name):
            for each in keys:
                if len(found := images.get(each, ())) > 1:
                    raise BadInput(
                        f"The mask {mask} may belong to each of these images: {listing(found, 3)}.",
                        "Give the masks the same subfolders as the images, and give each image "
                        "its own name.",
                    )
                if found:
                    return found[0]
        return None


def _is_mask(path: Path, tops: set[str]) -> bool:
    folders = path.parent.parts
    in_mask_folder = any(is_mask_folder(name) or _masks_of(name, tops) for name in folders)
    return in_mask_folder or bool(_MASK_FILE.search(folded(path.stem)))


def _masks_of(folder: str, tops: set[str]) -> str | None:
    """Return `crack` for crack_masks/, if there is also a folder crack/."""
    found = _MASKS_OF_FOLDER.fullmatch(folded(folder))
    return found[1] if found and found[1] in tops else None


def _key(path: Path, tops: set[str]) -> _Key:
    folders = (
        _masks_of(name, tops) or folded(name)
        for name in path.parent.parts
        if not (is_mask_folder(name) or split_of(name) or name.lower() in IMAGE_FOLDERS)
    )
    return (*folders, folded(path.stem))
