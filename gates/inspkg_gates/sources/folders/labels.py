"""Labels images by their folders. Folders for lots, dates or cameras may be above those."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from inspkg_gates.sources.folders.names import check_judged, is_good_folder, is_kind_of_defect
from inspkg_gates.sources.splits import split_of
from inspkg_gates.tables.vocabulary import Vocabulary
from inspkg_gates.truth.finder import IMAGE_FOLDERS
from inspkg_packager.base.errors import BadInput
from inspkg_packager.package.figures import Label

_DATE_OR_CAMERA = re.compile(r"[\d_. -]+|(cam|camera|lot|line)[_ -]?\d+", re.IGNORECASE)

_Folders = tuple[str, ...]


class FolderLabels:
    """Says what the folders of each image under `base` mean."""

    def __init__(self, base: Path, images: Iterable[Path], words: Vocabulary) -> None:
        self._base = base
        self._words = words
        self._own = (base.name,) if is_good_folder(base.name, words) else ()  # train/good, alone
        paths = {self._folders(image) for image in images}
        self._beside_good = {  # the folders that have a folder of good images
            folders[:level]
            for folders in paths
            for level, name in enumerate(folders)
            if is_good_folder(name, words)
        }

    @property
    def has_good(self) -> bool:
        """Return whether any image is in a folder of good images."""
        return bool(self._beside_good)

    def of(self, image: Path) -> tuple[Label, str | None]:
        """Return an image's label and its kind of defect."""
        words = self._words
        check_judged(image, self._folders(image), words)
        folders = self._from_the_label(image)
        if not folders:
            raise BadInput(f"{image} has no label.", "Move it into good/ or into a defect folder.")
        top = folders[0]
        label = "good" if is_good_folder(top, words) else words.find(top)
        if label is None:
            is_defect = is_kind_of_defect(top, words)
            label = "defective" if is_defect else words.label(top, str(image), "folder name")
        for inner in folders[1:]:
            if words.find(inner) not in (None, label):
                raise BadInput(
                    f"{image} is under both {top}/ and {inner}/, so its label is unclear.",
                    "Put all folders with labels on the same level.",
                )
        return label, None if label == "good" else self._kind_in(folders)

    def _folders(self, image: Path) -> _Folders:
        return (*self._own, *image.relative_to(self._base).parent.parts)

    def _from_the_label(self, image: Path) -> _Folders:
        """Return an image's folders, without those that are above the folders with labels."""
        folders = self._folders(image)
        if not self._beside_good:
            return folders
        for level, name in enumerate(folders):
            if folders[:level] in self._beside_good or self._words.find(name):
                return folders[level:]
            if split_of(name):
                raise BadInput(
                    f"{self._base} has a dataset in its subfolder {folders[0]}/.",
                    "Give the folder of one product.",
                )
        return ()

    def _kind_in(self, folders: Sequence[str]) -> str | None:
        for name in folders:
            is_layout = split_of(name) or name.lower() in IMAGE_FOLDERS
            if not (self._words.find(name) or is_layout or _DATE_OR_CAMERA.fullmatch(name)):
                return name
        return None
