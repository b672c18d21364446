"""Lists the images in a folder. Their subfolders give the labels, or else their marks do."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from inspkg_gates.errors import NoGoodFolder
from inspkg_gates.images.folders import images_under
from inspkg_gates.sources.exports import read_yolo_source
from inspkg_gates.sources.folders.labels import FolderLabels
from inspkg_gates.sources.folders.layout import find_layout, has_good_folder
from inspkg_gates.sources.folders.mask_files import match_masks
from inspkg_gates.sources.folders.split_lists import splits_of
from inspkg_gates.sources.listed import Listed, Source, labeled, name_in
from inspkg_gates.sources.marks import by_marks, marked_source
from inspkg_gates.sources.splits import Use, in_one_split
from inspkg_gates.tables.vocabulary import Vocabulary
from inspkg_gates.truth.class_lists import DATASET_FILES, read_dataset_file
from inspkg_gates.truth.finder import AnnotationFinder
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import counted, listing

_Masks = Mapping[Path, Sequence[Path]]  # each image, with its masks


def read_folder(root: Path, words: Vocabulary, use: Use) -> Source:
    """List the labeled images in a folder. If it has several splits, `use` chooses one."""
    layout = find_layout(root, words, use)
    base = layout.images
    path = next(filter(Path.is_file, (root / name for name in DATASET_FILES)), None)
    if path and not has_good_folder(base, words) and (file := read_dataset_file(path)).has_splits:
        return read_yolo_source(path, file, words, use)
    files = images_under(base)
    found = match_masks(layout, files.images, words)
    images = found.masks_by_image
    finder = AnnotationFinder(layout.top)
    labels = FolderLabels(base, images, words)
    marked = None if labels.has_good else _by_marks(root, images, words, finder)
    source = marked or Source(_by_folders(root, images, labels), finder=finder, words=words)
    if not (marked or labels.has_good):
        raise NoGoodFolder(base)
    is_defective = [item.sample.label == "defective" for item in source.items]
    splits = splits_of(root, base, source.items, words)
    source.items, other_splits = in_one_split(
        use, list(zip(source.items, splits, is_defective, strict=True))
    )
    source.warnings += [*layout.warnings, *other_splits, *found.warnings]
    source.documents = files.documents
    if not marked:
        _describe_folders(base, source)
    return source


def _by_marks(
    root: Path, images: _Masks, words: Vocabulary, finder: AnnotationFinder
) -> Source | None:
    """Label the images by their annotations and masks, or return None if nothing is marked."""
    annotations = {image: finder.find(image) for image in images}
    has_marks = any(found and (found.shapes or found.flags) for found in annotations.values())
    if not (has_marks or any(images.values())):
        return None
    if unmarked := [image for image, masks in images.items() if not (masks or annotations[image])]:
        raise BadInput(
            f"{root} has no folder of good images, and has {counted(len(unmarked), 'image')} with "
            f"no annotation and no mask: {listing(unmarked, 3)}. Such an image may be good, or "
            "nobody may have judged it.",
            "Sort the images into good/ and defective/, together with their annotation files. Or "
            "save an empty annotation for each good image.",
        )
    items = [
        by_marks(name_in(root, image), image, words, annotations[image], masks)
        for image, masks in images.items()
    ]
    return marked_source(items, words, finder)


def _by_folders(root: Path, images: _Masks, labels: FolderLabels) -> list[Listed]:
    return [
        Listed(labeled(name_in(root, image), *labels.of(image)), image, masks)
        for image, masks in images.items()
    ]


def _describe_folders(base: Path, source: Source) -> None:
    """Count the images in each folder. Beside NG/, another name is often no kind of defect."""
    tops = ((*item.path.relative_to(base).parent.parts, base.name)[0] for item in source.items)
    counts = Counter(zip(tops, (item.sample.label for item in source.items), strict=True))
    found = (f"{name}/ {count} {label}" for (name, label), count in counts.items())
    meanings = {source.words.find(name) for name, label in counts if label == "defective"}
    messages = source.warnings if len(meanings) > 1 else source.notes
    messages.append(f"Folders: {listing(found, 30)}.")
