"""Reads listed images: checks and hashes each one, and adds its boxes or mask."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from inspkg_gates.datasets.overlap import thumbnail
from inspkg_gates.datasets.parts import view_fault, with_parts
from inspkg_gates.datasets.samples import Sample
from inspkg_gates.engine.pipeline import on_all_cores
from inspkg_gates.errors import NoResult, PatternTooSlow
from inspkg_gates.images.decoding import decode_image
from inspkg_gates.images.files import read_image_file
from inspkg_gates.sources.hidden_masks import Look, look_of, refuse_hidden_masks
from inspkg_gates.sources.listed import Listed, Source
from inspkg_gates.sources.truth_notes import describe_truth, name_unused_files
from inspkg_gates.truth.masks import TrueMask, decode_mask, joined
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
    is_marked: bool  # with a box for a detector, or in a mask for another model


def take_in(
    source: Source, recipe: Recipe, keep: Keep, progress: Progress
) -> tuple[tuple[Sample, ...], bytes]:
    """Read the images of a source, and return their samples and their joined thumbnails."""

    def take(item: Listed) -> _Taken | str:
        try:
            return _take(item, source, recipe, keep)
        except PatternTooSlow:  # Every other file name may need as long.
            raise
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
    is_detector = isinstance(recipe.output, Detection)
    if is_detector or _has_map(recipe):
        marked = {each.sample.image for each in usable if each.is_marked}
        describe_truth(source, samples, marked, is_detector=is_detector)
    name_unused_files(source)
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
    mask = _joined_masks(item.masks, size) if item.masks else None
    if isinstance(recipe.output, Detection):
        if found := item.annotation or source.finder.find(item.path, expects_boxes=True):
            sample = replace(sample, boxes=found.boxes(size, recipe.output.classes, source.words))
        is_marked = bool(sample.boxes)
    else:
        if _has_map(recipe) and not mask:
            found = item.annotation or source.finder.find(item.path)
            mask = found.mask(size, source.words) if found and found.shapes else None
        is_marked = bool(mask and mask.defect.any())
    if len(item.masks) == 1:
        sample = replace(sample, mask=keep(item.masks[0], read_image_file(item.masks[0])))
    elif mask:
        sample = replace(sample, mask=keep(None, mask.as_png()))
    return _Taken(
        sample=replace(sample, sha256=keep(item.path, data)),
        thumbnail=thumbnail(pixels, recipe.image.bits),
        look=look_of(pixels),
        is_marked=is_marked,
    )


def _has_map(recipe: Recipe) -> bool:
    output = recipe.output
    return isinstance(output, Segmentation) or (isinstance(output, Anomaly) and bool(output.map))


def _joined_masks(paths: Sequence[Path], size: tuple[int, int]) -> TrueMask:
    """Check the masks of an image, and join them."""
    masks = []
    for path in paths:
        try:
            masks.append(decode_mask(read_image_file(path)))
            masks[-1].check_size(*size)
            masks[-1].check_clear()
        except NoResult as error:
            raise NoResult(f"{path}: {error.cause}", error.next_step) from error
    return joined(masks)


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
