"""Says what is known about the true places of a set's defects, and what could not be used."""

from collections.abc import Collection, Sequence

from inspkg_gates.datasets.samples import Sample
from inspkg_gates.images.folders import not_images
from inspkg_gates.sources.listed import Source
from inspkg_packager.base.disk import in_name_order
from inspkg_packager.base.text import counted, listing


def describe_truth(
    source: Source, samples: Sequence[Sample], marked: Collection[str], *, is_detector: bool
) -> None:
    """Add notes and warnings to a source. `marked` names the images with a true box or patch."""
    defective = [sample for sample in samples if sample.label == "defective"]
    if known := sum(sample.image in marked for sample in defective):
        truth = "There are true boxes" if is_detector else "There is a mask"
        messages = source.notes if known == len(defective) else source.warnings
        messages.append(f"{truth} for {known:,} of {counted(len(defective), 'defective image')}.")
    elif is_detector and any(sample.mask for sample in defective):
        source.warnings.append("The masks are not used, because a detector needs true boxes.")
    elif files := in_name_order(source.finder.coco_files):
        names = listing(files, 3)
        source.warnings.append(f"No defective image of this set has a mark in {names}.")
    if good := [s.image for s in samples if s.label == "good" and s.image in marked]:
        source.warnings.append(
            f"These images are labeled good, but something is marked in them: {listing(good, 3)}."
        )
    if is_detector and source.finder.class_files:
        names = listing(in_name_order(source.finder.class_files), 3)
        source.notes.append(f"The names of the class numbers are from {names}.")


def name_unused_files(source: Source) -> None:
    """Add a warning about the files in a folder that are neither images nor their annotations."""
    if not source.is_table and (unused := source.finder.unused(source.documents)):
        source.warnings.append(not_images(unused))
