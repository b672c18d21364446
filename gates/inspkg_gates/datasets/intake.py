"""Reads listed images: checks and hashes each one, and adds its boxes or mask."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from inspkg_gates.datasets.overlap import thumbnail
from inspkg_gates.datasets.parts import view_fault, with_parts
from inspkg_gates.datasets.samples import Sample
from inspkg_gates.datasets.sources import Listed, Source
from inspkg_gates.datasets.truth import decode_mask, find_true_boxes
from inspkg_gates.engine.pipeline import on_all_cores
from inspkg_gates.errors import NoResult
from inspkg_gates.images.decoding import decode_image
from inspkg_gates.images.files import read_image_file
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.progress import Progress
from inspkg_packager.base.text import counted, listing
from inspkg_packager.recipe.outputs import Detection
from inspkg_packager.recipe.schema import PartSpec, Recipe

Keep = Callable[[Path, bytes], str]
"""Remembers a file, and returns its SHA-256."""


def take_in(
    source: Source, recipe: Recipe, keep: Keep, progress: Progress
) -> tuple[tuple[Sample, ...], bytes]:
    """Read the images of a source, and return their samples and their joined thumbnails."""

    def take(item: Listed) -> tuple[Sample, bytes] | str:
        try:
            return _take(item, recipe, keep)
        except NoResult as error:
            return f"{item.sample.image}: {error}"

    taken = list(progress(on_all_cores(take, source.items), "Reading images", len(source.items)))
    if faults := [fault for fault in taken if isinstance(fault, str)]:
        raise BadInput(_lines(f"{counted(len(faults), 'image')} cannot be used:", faults))
    usable = [pair for pair in taken if not isinstance(pair, str)]
    samples = _without_duplicates([sample for sample, _ in usable], source.notes)
    thumbnails = {sample.sha256: small for sample, small in usable}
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


def _take(item: Listed, recipe: Recipe, keep: Keep) -> tuple[Sample, bytes]:
    (sample,) = with_parts([item.sample], recipe.part)
    data = read_image_file(item.path)
    pixels = decode_image(data, recipe.image)
    if item.mask:
        mask = read_image_file(item.mask)
        decode_mask(mask, pixels.shape[1], pixels.shape[0])
        sample = replace(sample, mask=keep(item.mask, mask))
    if isinstance(recipe.output, Detection):
        sample = replace(sample, boxes=find_true_boxes(item.path, recipe.output.classes))
    return replace(sample, sha256=keep(item.path, data)), thumbnail(pixels, recipe.image.bits)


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
