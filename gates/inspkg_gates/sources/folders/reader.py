"""Lists the images in a folder. Their subfolders give the labels, or else their marks do."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from inspkg_gates.errors import NoGoodFolder
from inspkg_gates.images.folders import images_under, not_images
from inspkg_gates.sources.exports import read_yolo_source
from inspkg_gates.sources.folders.layout import find_layout, has_good_folder
from inspkg_gates.sources.folders.mask_files import match_masks
from inspkg_gates.sources.folders.names import label_of
from inspkg_gates.sources.folders.split_lists import splits_of
from inspkg_gates.sources.listed import Listed, Source, labeled, name_in
from inspkg_gates.sources.marks import by_marks, marked_source
from inspkg_gates.sources.splits import Use, in_one_split, split_of
from inspkg_gates.tables.vocabulary import Vocabulary
from inspkg_gates.truth.finder import IMAGE_FOLDERS, AnnotationFinder
from inspkg_gates.truth.yolo import CLASS_FILES, DATASET_FILES
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import counted, listing

_Masks = Mapping[Path, Sequence[Path]]  # each image, with its masks


def read_folder(root: Path, words: Vocabulary, use: Use) -> Source:
    """List the labeled images in a folder. If it has several splits, `use` chooses one."""
    layout = find_layout(root, words, use)
    base = layout.images
    is_sorted = has_good_folder(base, words) or words.find(root.name) == "good"
    dataset_file = next(filter(Path.is_file, (root / name for name in DATASET_FILES)), None)
    if dataset_file and not is_sorted:
        return read_yolo_source(dataset_file, words, use)
    files = images_under(base)
    found = match_masks(layout, files.images, words)
    finder = AnnotationFinder(root)
    source = None if is_sorted else _by_marks(root, found.masks_by_image, words, finder)
    source = source or _by_folders(root, base, found.masks_by_image, words, finder)
    splits = splits_of(root, base, source.items, words)
    is_defective = (item.sample.label == "defective" for item in source.items)
    source.items, others = in_one_split(
        use, list(zip(source.items, splits, is_defective, strict=True))
    )
    source.warnings += [*layout.warnings, *others, *found.warnings]
    if unused := _unused(files.documents, files.images):
        source.warnings.append(not_images(unused))
    if not source.items[0].sample.by_marks:
        source.notes.append(_count_by_folder(base, source.items))
    return source


def _by_marks(
    root: Path, images: _Masks, words: Vocabulary, finder: AnnotationFinder
) -> Source | None:
    """Label the images by their annotations and masks, or return None if no image has any."""
    annotations = {image: finder.find(image) for image in images}
    unmarked = [image for image, masks in images.items() if not (masks or annotations[image])]
    if len(unmarked) == len(images):
        return None
    if unmarked:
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


def _by_folders(
    root: Path, base: Path, images: _Masks, words: Vocabulary, finder: AnnotationFinder
) -> Source:
    own_label = [root.name] if words.find(root.name) == "good" else []  # train/good, by itself
    items = []
    for image, masks in images.items():
        folders = [*own_label, *image.relative_to(base).parent.parts]
        label = label_of(image, folders, words)
        kinds = (
            f for f in folders if not (words.find(f) or split_of(f) or f.lower() in IMAGE_FOLDERS)
        )
        defect = None if label == "good" else next(kinds, None)
        items.append(Listed(labeled(name_in(root, image), label, defect), image, masks))
    if not any(item.sample.label == "good" for item in items):
        raise NoGoodFolder(base)
    return Source(items, finder=finder, words=words)


def _unused(documents: Sequence[Path], images: Sequence[Path]) -> list[Path]:
    """Return the documents that are not annotations or lists of classes."""
    names = {image.stem for image in images}
    return [
        path
        for path in documents
        if not (path.stem in names and path.suffix in (".txt", ".xml", ".json"))
        and not (path.name in CLASS_FILES or path.name.endswith(".coco.json"))
    ]


def _count_by_folder(base: Path, items: Sequence[Listed]) -> str:
    tops = ((*item.path.relative_to(base).parent.parts, base.name)[0] for item in items)
    counts = Counter(zip(tops, (item.sample.label for item in items), strict=True))
    found = (f"{name}/ {count} {label}" for (name, label), count in counts.items())
    return f"Folders: {listing(found, 30)}."
