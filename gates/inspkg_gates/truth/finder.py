"""Finds the annotation of an image, in the places where labeling tools save it."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from inspkg_gates.errors import NoResult
from inspkg_gates.images.folders import is_clutter
from inspkg_gates.truth.annotation import Annotation
from inspkg_gates.truth.class_lists import ClassList, nearest_class_list
from inspkg_gates.truth.coco import find_image, read_coco
from inspkg_gates.truth.labelme import read_labelme
from inspkg_gates.truth.voc import read_voc
from inspkg_gates.truth.yolo import has_only_numbers, is_yolo, read_yolo
from inspkg_packager.base.disk import in_name_order

IMAGE_FOLDERS = ("images", "jpegimages")
ANNOTATION_FOLDERS = ("labels", "annotations")


class AnnotationFinder:
    """Finds annotations for the images of one set. It reads each shared file only once."""

    def __init__(self, top: Path | None = None, classes: ClassList | None = None) -> None:
        """Look for COCO files up to the folder `top`. `classes` names YOLO's class numbers."""
        self._top = top.resolve() if top else None
        self._classes = classes
        self._lock = threading.Lock()
        self._folders_for = cache(_annotation_folders)
        self._nearest_classes = cache(nearest_class_list)
        self._coco_in = cache(self._read_coco_files)
        self._seen_folders: set[Path] = set()  # those that have only annotations
        self._used: set[Path] = set()
        self.coco_files: set[Path] = set()  # all that were seen, even if they name no image
        self.class_files: set[Path] = set()

    def find(self, image: Path, *, expects_boxes: bool = False) -> Annotation | None:
        """Return an image's first annotation. Refuse it if another one clearly disagrees."""
        found = [*self._in_own_files(image.absolute(), expects_boxes), *self._in_coco(image)]
        marked = [annotation for annotation in found if annotation.shapes]
        if marked and (empty := [annotation for annotation in found if not annotation.shapes]):
            raise NoResult(
                f"{marked[0].path} marks something in {image.name}, but {empty[0].path} does not.",
                "Remove the annotation that is wrong.",
            )
        self._used.update(annotation.path for annotation in found)
        return found[0] if found else None

    def unused(self, documents: Iterable[Path]) -> list[Path]:
        """Return those documents, and the files in folders such as labels/, that nothing used."""
        beside = (path for folder in self._seen_folders for path in folder.iterdir())
        files = {*documents, *(p for p in beside if p.is_file() and not is_clutter(p.name))}
        used = {path.absolute() for path in self._used | self.class_files}
        used |= {path.resolve() for path in self._used & self.coco_files}
        left = {path.absolute() for path in files if path.absolute() not in used}
        return in_name_order(path for path in left if path.resolve() not in used)

    def _in_own_files(self, image: Path, expects_boxes: bool) -> Iterator[Annotation]:
        for folder in self._folders_for(image.parent):
            is_beside = folder == image.parent
            if not is_beside:
                self._seen_folders.add(folder)
            text = folder / f"{image.stem}.txt"
            # Cameras also write a text file beside each image.
            is_label = has_only_numbers if expects_boxes else is_yolo
            if text.is_file() and (not is_beside or is_label(text)):
                classes = self._classes or self._nearest_classes(folder)
                self.class_files.update([classes.path] if classes else [])
                yield read_yolo(text, classes.names if classes else None)
            for suffix, read in ((".xml", read_voc), (".json", read_labelme)):
                if (path := folder / f"{image.stem}{suffix}").is_file() and (found := read(path)):
                    yield found

    def _in_coco(self, image: Path) -> list[Annotation]:
        if self._top is None:
            return []
        image = _real(image)
        inside = (folder for folder in image.parents if folder.is_relative_to(self._top))
        folders = dict.fromkeys([image.parent, *inside, self._top])
        with self._lock:
            return [found for folder in folders for found in self._coco_in(folder).get(image, ())]

    def _read_coco_files(self, folder: Path) -> dict[Path, list[Annotation]]:
        annotations = defaultdict(list)
        for path in in_name_order([*folder.glob("*.json"), *folder.glob("[Aa]nnotations/*.json")]):
            by_name = read_coco(path) if path.is_file() else None
            if by_name is None:
                continue
            self.coco_files.add(path)
            for name, annotation in by_name.items():
                if image := find_image(path, name):
                    annotations[_real(image)].append(annotation)
        return annotations


def _real(image: Path) -> Path:
    """Return one spelling of an image's path. The image itself may be a link to anywhere."""
    return image.parent.resolve() / image.name


def _annotation_folders(folder: Path) -> list[Path]:
    """For a/images/b, return a/labels/b and a/Annotations/b if they exist, and then the folder."""
    found = []
    for images in (folder, *folder.parents):
        if images.name.lower() in IMAGE_FOLDERS and images.is_dir():
            beside = {path.name.lower(): path for path in images.parent.iterdir()}
            tops = (beside[name] for name in ANNOTATION_FOLDERS if name in beside)
            found += [top / folder.relative_to(images) for top in tops]
    return [*filter(Path.is_dir, found), folder]
