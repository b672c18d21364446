"""Lists the images of a COCO file or a YOLO data.yaml. Their marks say which are defective."""

import os
from collections.abc import Sequence
from pathlib import Path

from inspkg_gates.images.folders import images_under
from inspkg_gates.sources.listed import Source, name_in
from inspkg_gates.sources.marks import by_marks, marked_source
from inspkg_gates.sources.splits import Split, Use, choose_split, split_of, wrong_split
from inspkg_gates.tables.vocabulary import Vocabulary
from inspkg_gates.truth.class_lists import DatasetFile, classes_in
from inspkg_gates.truth.coco import find_image, read_coco, subset_of
from inspkg_gates.truth.finder import AnnotationFinder
from inspkg_gates.truth.yolo import text_of
from inspkg_packager.base.disk import in_name_order
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import counted, listing


def read_coco_source(path: Path, words: Vocabulary, use: Use) -> Source:
    """List all images of a COCO file."""
    annotations = read_coco(path)
    if not annotations:
        raise BadInput(
            f"{path} is not a COCO file with images and annotations.",
            "For LabelMe files, give their folder.",
        )
    images = {name: image for name in annotations if (image := find_image(path, name))}
    if missing := [name for name in annotations if name not in images]:
        raise BadInput(
            f"{path} names {counted(len(missing), 'image')} that inspkg cannot find: "
            f"{listing(missing, 3)}.",
            "Put the images beside this file, or into the folder images/.",
        )
    items = [
        by_marks(name.replace("\\", "/"), image, words, annotations[name])
        for name, image in images.items()
    ]
    source = marked_source(items, words, AnnotationFinder())
    if split := split_of(subset_of(path)) or split_of(path.resolve().parent.name):
        source.warnings += wrong_split(use, split)
    folders = {image.parent for image in images.values()}
    nearby = {image for folder in folders for image in images_under(folder).images}
    if others := in_name_order(nearby.difference(images.values())):
        names = listing((image.name for image in others), 3)
        count = counted(len(others), "image")
        source.warnings.append(f"Left out {count} that {path} does not list: {names}.")
    return source


def read_yolo_source(path: Path, file: DatasetFile, words: Vocabulary, use: Use) -> Source:
    """List the images of one split in a data.yaml. An image with no label file is good."""
    places = _places_by_split(path, file)
    split = choose_split(use, places)
    images = [image for place in places[split] for image in _images_at(place, path)]
    finder = AnnotationFinder(classes=classes_in(path, file))
    items = [by_marks(name_in(path.parent, i), i, words, finder.find(i)) for i in images]
    unlabeled = [item.sample.image for item in items if item.annotation is None]
    if len(unlabeled) == len(items):
        raise BadInput(
            f"The {split} split of {path} has no image with a label file.",
            "The label files must be in labels/, beside images/.",
        )
    source = marked_source(items, words, finder)
    source.warnings.append(f"Only the {split} split of {path} was read.")
    is_trained_on = not set(places[split]).isdisjoint(places.get("training", ()))
    source.warnings += wrong_split(use, "training" if is_trained_on else split)
    if unlabeled:
        source.warnings.append(
            f"Images with no label file count as good, as they do in YOLO: {listing(unlabeled, 3)}."
        )
    return source


def _places_by_split(path: Path, file: DatasetFile) -> dict[Split, list[Path]]:
    given: dict[Split, str | list[str] | None]
    given = {"training": file.train, "validation": file.val, "test": file.test}
    # `path` often names a folder on the PC that trained the model.
    tops = [path.parent / (file.path or "").replace("\\", "/"), path.parent]
    places = {
        split: [_existing(tops, name) for name in ([names] if isinstance(names, str) else names)]
        for split, names in given.items()
        if names
    }
    # Roboflow names all three splits, even if it exports fewer.
    present = {split: paths for split, paths in places.items() if any(p.exists() for p in paths)}
    if not present:
        raise BadInput(
            f"{path} names no folder that exists under train, val or test.",
            "Write each path so that it starts at the folder of this file.",
        )
    return present


def _existing(tops: Sequence[Path], name: str) -> Path:
    """Find a place that a data.yaml names. Roboflow adds `../` to it, and CVAT adds `data/`."""
    name = name.replace("\\", "/")
    names = (name, name.removeprefix("../"), name.removeprefix("data/"))
    places = [top / each for each in names for top in tops]
    found = next((place for place in places if place.exists()), places[0])
    return Path(os.path.normpath(found))


def _images_at(place: Path, dataset_file: Path) -> list[Path]:
    """Return the images in a folder, or those in a text file with one path in each line."""
    if place.is_dir():
        return images_under(place).images
    if not place.exists():
        raise BadInput(f"{dataset_file} names {place}, which does not exist.")
    names = (line.strip() for line in text_of(place).splitlines())
    images = [_existing([place.parent, dataset_file.parent], name) for name in names if name]
    if missing := [image for image in images if not image.is_file()]:
        raise BadInput(f"{place} names images that do not exist: {listing(missing, 3)}.")
    return images
