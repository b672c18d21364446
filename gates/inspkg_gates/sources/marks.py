"""Labels images by what is marked in them, unless something else about them disagrees."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from inspkg_gates.images.files import read_image_file
from inspkg_gates.sources.folders.names import check_judged
from inspkg_gates.sources.listed import Listed, Source, labeled
from inspkg_gates.tables.table import folded
from inspkg_gates.tables.vocabulary import Vocabulary
from inspkg_gates.truth.annotation import Annotation
from inspkg_gates.truth.finder import AnnotationFinder
from inspkg_gates.truth.masks import decode_mask
from inspkg_packager.base.errors import BadInput


def by_marks(
    name: str,
    image: Path,
    words: Vocabulary,
    annotation: Annotation | None,
    masks: Sequence[Path] = (),
) -> Listed:
    """Return an image that is defective if its annotation or one of its masks marks a defect."""
    kinds = {shape.name for shape in annotation.defects(words)} if annotation else set()
    is_defective = bool(kinds) or any(map(_marks_a_defect, masks))
    if annotation and not is_defective:
        flags = (words.label(flag, str(annotation.path), "flag") for flag in annotation.flags)
        is_defective = "defective" in flags
    names = [kind for kind in kinds if isinstance(kind, str)]
    defect = "several kinds" if len(names) > 1 else "".join(names)
    sample = labeled(name, "defective" if is_defective else "good", defect or None)
    return Listed(replace(sample, by_marks=True), image, masks, annotation)


def marked_source(items: list[Listed], words: Vocabulary, finder: AnnotationFinder) -> Source:
    """Return a source whose labels follow from marks."""
    marked = (item.annotation.defects(words) for item in items if item.annotation)
    kinds = {folded(str(shape.name)) for shapes in marked for shape in shapes}
    for item in items:
        _check_folders(item, words, kinds)
    note = "An image counts as defective if a defect is marked in it, and otherwise as good."
    return Source(items, [note], finder=finder, words=words)


def _check_folders(item: Listed, words: Vocabulary, kinds: set[str]) -> None:
    """Refuse an image in NG/ with no mark, and the like. Nobody may have marked its defect yet."""
    name = PurePosixPath(item.sample.image)
    folders = name.parent.parts[-1:] if name.is_absolute() else name.parent.parts
    label = item.sample.label
    if label == "good":
        check_judged(item.path, folders, words)
    for folder in folders:
        is_kind = folded(folder) in kinds and not folder.isdecimal()
        if (words.find(folder) or ("defective" if is_kind else label)) != label:
            marks = "no defect is marked" if label == "good" else "a defect is marked"
            raise BadInput(
                f"{item.path} is in the folder {folder}/, but {marks} in it.",
                "Correct its annotation, or move the image. To take the labels from the folders, "
                "say which folder has the good images.",
            )


def _marks_a_defect(mask: Path) -> bool:
    try:
        return bool(decode_mask(read_image_file(mask)).defect.any())
    except BadInput as error:
        raise BadInput(f"{mask}: {error.cause}", error.next_step) from error
