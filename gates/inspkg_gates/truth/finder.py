"""Finds the annotation of an image, in the places where labeling tools save it."""

import codecs
import threading
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from inspkg_gates.truth.annotation import Annotation, read_annotation_file
from inspkg_gates.truth.coco import find_image, read_coco
from inspkg_gates.truth.labelme import read_labelme
from inspkg_gates.truth.voc import read_voc
from inspkg_gates.truth.yolo import CLASS_FILES, read_class_names, read_yolo

IMAGE_FOLDERS = ("images", "jpegimages")
ANNOTATION_FOLDERS = ("labels", "annotations")

_NUMBERS = b"0123456789.,eE+- \t\r\n" + codecs.BOM_UTF8


class AnnotationFinder:
    """Finds annotations for the images of one set. It reads each shared file only once."""

    def __init__(self, top: Path | None = None, class_file: Path | None = None) -> None:
        """Look for COCO files up to the folder `top`. `class_file` names YOLO's classes."""
        self._top = top.resolve() if top else None
        self._class_file = class_file
        self._lock = threading.Lock()
        self._folders_for = cache(_annotation_folders)
        self._class_file_for = cache(_nearest_class_file)
        self._class_names = cache(read_class_names)
        self._coco_in = cache(self._read_coco_files)
        self.coco_files: set[Path] = set()  # all that were seen, even if they name no image
        self.class_files: set[Path] = set()

    def find(self, image: Path, *, expects_boxes: bool = False) -> Annotation | None:
        """Return an image's annotation. A file for this image alone counts before a COCO file."""
        image = image.absolute()
        for folder in self._folders_for(image.parent):
            if found := self._in_own_file(folder, image, expects_boxes):
                return found
        image = image.parent.resolve() / image.name
        with self._lock:
            for folder in self._folders_up_to_top(image):
                if found := self._coco_in(folder).get(image):
                    return found
        return None

    def _in_own_file(self, folder: Path, image: Path, expects_boxes: bool) -> Annotation | None:
        text = folder / f"{image.stem}.txt"
        # Cameras also write a text file beside each image.
        if text.is_file() and (expects_boxes or folder != image.parent or self._is_yolo(text)):
            class_file = self._class_file or self._class_file_for(folder)
            self.class_files |= {class_file} if class_file else set()
            return read_yolo(text, self._class_names(class_file) if class_file else None)
        for suffix, read in ((".xml", read_voc), (".json", read_labelme)):
            if (path := folder / f"{image.stem}{suffix}").is_file() and (found := read(path)):
                return found
        return None

    def _is_yolo(self, text: Path) -> bool:
        has_classes = bool(self._class_file or self._class_file_for(text.parent))
        return has_classes and not read_annotation_file(text).strip(_NUMBERS)

    def _folders_up_to_top(self, image: Path) -> Iterator[Path]:
        if self._top:
            yield from (folder for folder in image.parents if folder.is_relative_to(self._top))
            yield from (image.parent, self._top)

    def _read_coco_files(self, folder: Path) -> dict[Path, Annotation]:
        annotations: dict[Path, Annotation] = {}
        for path in sorted([*folder.glob("*.json"), *folder.glob("[Aa]nnotations/*.json")]):
            by_name = read_coco(path) if path.is_file() else None
            if by_name is None:
                continue
            self.coco_files.add(path)
            for name, annotation in by_name.items():
                if image := find_image(path, name):
                    annotations.setdefault(image.parent.resolve() / image.name, annotation)
        return annotations


def _annotation_folders(folder: Path) -> list[Path]:
    """For a/images/b, return a/labels/b and a/Annotations/b if they exist, and then the folder."""
    found = []
    for images in (folder, *folder.parents):
        if images.name.lower() in IMAGE_FOLDERS:
            beside = sorted(images.parent.iterdir(), key=lambda path: path.name.lower())[::-1]
            tops = (path for path in beside if path.name.lower() in ANNOTATION_FOLDERS)
            found += [top / folder.relative_to(images) for top in tops]
    return [*filter(Path.is_dir, found), folder]


def _nearest_class_file(folder: Path) -> Path | None:
    """Look beside the label files, and above them up to one folder above the one with labels/."""
    upward = [folder, *folder.parents]
    names = [path.name.lower() for path in upward]
    levels = names.index("labels") + 3 if "labels" in names else 2
    files = (path / name for path in upward[:levels] for name in CLASS_FILES)
    return next(filter(Path.is_file, files), None)
