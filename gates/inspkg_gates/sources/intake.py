"""Reads listed images: checks and hashes each one, and adds its boxes or mask."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from inspkg_gates.datasets.overlap import thumbnail
from inspkg_gates.datasets.parts import view_fault, with_parts
from inspkg_gates.datasets.samples import Sample
from inspkg_gates.engine.pipeline import on_all_cores
from inspkg_gates.errors import NoResult
from inspkg_gates.images.decoding import decode_image
from inspkg_gates.images.files import read_image_file
from inspkg_gates.sources.hidden_masks import Look, look_of, refuse_hidden_masks
from inspkg_gates.sources.listed import Listed, Source
from inspkg_gates.truth.masks import decode_mask, joined
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.progress import Progress
from inspkg_packager.base.text import counted, listing
from inspkg_packager.recipe.outputs import Anomaly, Detection, Segmentation
from inspkg_packager.recipe.schema import PartSpec, Recipe

Keep = Callable[[Path | None, bytes], str]
"""Remembers a file, and returns its SHA-256. A mask that inspkg has drawn has no path."""


@dataclass(frozen=True)
class _Taken:
    sample: Sample
    thumbnail: bytes
    look: Look


def take_in(
    source: Source, recipe: Recipe, keep: Keep, progress: Progress
) -> tuple[tuple[Sample, ...], bytes]:
    """Read the images of a source, and return their samples and their joined thumbnails."""

    def take(item: Listed) -> _Taken | str:
        try:
            return _take(item, source, recipe, keep)
        except NoResult as error:
            return f"{item.sample.image}: {error}"

    taken = list(progress(on_all_cores(take, source.items), "Reading images", len(source.items)))
    if faults := [fault for fault in taken if isinstance(fault, str)]:
        raise BadInput(_lines(f"{counted(len(faults), 'image')} cannot be used:", faults))
    usable = [each for each in taken if not isinstance(each, str)]
    if not source.is_table:
        good = {each.sample.image for each in usable if each.sample.label == "good"}
        refuse_hidden_masks({each.sample.image: each.look for each in usable}, good)
    samples = _without_duplicates([each.sample for each in usable], source.notes)
    _describe_truth(source, samples, recipe)
    thumbnails = {each.sample.sha256: each.thumbnail for each in usable}
    return samples, b"".join(thumbnails[sample.sha256] for sample in samples)


def check_parts(samples: Sequence[Sample], spec: PartSpec) -> None:
    """Refuse samples that do not form complete parts."""
    views: dict[str | None, list[str | None]] = {}
    for sample in samples:
        views.setdefault(sample.part, []).append(sample.view)
    if None in views and (len(views) > 1 or spec.views):
        raise BadInput(
            "Decisions are made per part, but no part is named for "
            f"{listing((s.image for s in samples if s.part is None), 3)}.",
            "Fill in the part and view columns, or give the recipe a [part] pattern.",
        )
    fault_by_part = {part: view_fault(spec, seen) for part, seen in views.items()}
    if faults := [f"{part}: {fault}" for part, fault in fault_by_part.items() if fault]:
        raise BadInput(_lines(f"{counted(len(faults), 'part')} cannot be used:", faults))


def _take(item: Listed, source: Source, recipe: Recipe, keep: Keep) -> _Taken:
    (sample,) = with_parts([item.sample], recipe.part)
    data = read_image_file(item.path)
    pixels = decode_image(data, recipe.image)
    size = (pixels.shape[1], pixels.shape[0])
    if item.masks:
        sample = replace(sample, mask=_keep_masks(item.masks, size, keep))
    if isinstance(recipe.output, Detection):
        if found := item.annotation or source.finder.find(item.path, expects_boxes=True):
            sample = replace(sample, boxes=found.boxes(size, recipe.output.classes, source.words))
    elif _has_map(recipe) and not item.masks:
        found = item.annotation or source.finder.find(item.path)
        if found and found.shapes:
            sample = replace(sample, mask=keep(None, found.mask(size, source.words).as_png()))
    return _Taken(
        sample=replace(sample, sha256=keep(item.path, data)),
        thumbnail=thumbnail(pixels, recipe.image.bits),
        look=look_of(pixels),
    )


def _has_map(recipe: Recipe) -> bool:
    output = recipe.output
    return isinstance(output, Segmentation) or (isinstance(output, Anomaly) and bool(output.map))


def _keep_masks(paths: Sequence[Path], size: tuple[int, int], keep: Keep) -> str:
    """Check the masks of an image, and keep them as one file."""
    masks = []
    for path in paths:
        try:
            data = read_image_file(path)
            masks.append(decode_mask(data))
            masks[-1].check_size(*size)
            masks[-1].check_clear()
        except NoResult as error:
            raise NoResult(f"{path}: {error.cause}", error.next_step) from error
    return keep(paths[0], data) if len(paths) == 1 else keep(None, joined(masks).as_png())


def _describe_truth(source: Source, samples: Sequence[Sample], recipe: Recipe) -> None:
    """Say for how many defective images the true places are known, and what could not be used."""
    defective = [sample for sample in samples if sample.label == "defective"]
    is_detector = isinstance(recipe.output, Detection)
    with_masks = sum(bool(sample.mask) for sample in defective)
    known = sum(bool(sample.boxes) for sample in defective) if is_detector else with_masks
    if known:
        truth = "There are true boxes" if is_detector else "There is a mask"
        messages = source.notes if known == len(defective) else source.warnings
        messages.append(f"{truth} for {known:,} of {counted(len(defective), 'defective image')}.")
    elif with_masks:
        source.warnings.append("The masks are not used, because a detector needs true boxes.")
    elif unused := sorted(source.finder.coco_files):
        source.warnings.append(f"{listing(unused, 3)} marks no defective image of this set.")
    if is_detector and source.finder.class_files:
        files = listing(sorted(source.finder.class_files), 3)
        source.notes.append(f"The names of the class numbers are from {files}.")


def _without_duplicates(samples: list[Sample], notes: list[str]) -> tuple[Sample, ...]:
    """Keep one of each image. Copies that disagree are an error; copies that agree are noted."""
    first: dict[str, Sample] = {}
    conflicts = []
    copies = []
    for sample in samples:
        if (kept := first.setdefault(sample.sha256, sample)) is sample:
            continue
        pair = f"{sample.image} and {kept.image}"
        keys = ("label", "decision", "part", "view")
        if differ := [key for key in keys if getattr(sample, key) != getattr(kept, key)]:
            conflicts.append(f"{pair} (in {differ[0]})")
        else:
            copies.append(pair)
    if conflicts:
        raise BadInput(
            f"These files are the same image, but are listed differently: {listing(conflicts)}.",
            "Keep only one file of each pair.",
        )
    if copies:
        notes.append(f"These files are the same image, which is counted once: {listing(copies)}.")
    return tuple(first.values())


def _lines(heading: str, faults: Sequence[str], most: int = 10) -> str:
    rest = [f"and {len(faults) - most} more"] if len(faults) > most else []
    return "\n  ".join([heading, *faults[:most], *rest])
