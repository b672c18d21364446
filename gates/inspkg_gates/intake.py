"""Takes listed images in: checks that each can be inspected, hashes it, and assigns its part."""

from collections.abc import Callable, Sequence

from inspkg_gates.golden import Sample
from inspkg_gates.images import decode_image, read_image_file
from inspkg_gates.parts import part_and_view, view_fault
from inspkg_gates.pipeline import on_all_cores
from inspkg_gates.pixels import NoResult
from inspkg_gates.sources import Listed, Source, with_sample, without_duplicates
from inspkg_packager.errors import BadInput, counted
from inspkg_packager.progress import Progress
from inspkg_packager.recipe import PartSpec, Recipe


def take_in(
    source: Source, recipe: Recipe, keep: Callable[[bytes], str], progress: Progress
) -> tuple[Sample, ...]:
    """`keep` stores a file's bytes and returns their hash."""

    def take(item: Listed) -> Listed | str:
        try:
            data = read_image_file(item.path)
            decode_image(data, recipe.image)
            mask = item.mask and keep(read_image_file(item.mask))
            return with_sample(_with_part(item, recipe.part), sha256=keep(data), mask=mask)
        except NoResult as error:
            return f"{item.sample.image}: {error}"

    taken = list(progress(on_all_cores(take, source.items), "Reading images", len(source.items)))
    if faults := [fault for fault in taken if isinstance(fault, str)]:
        raise BadInput(_lines(f"{counted(len(faults), 'image')} cannot be used:", faults))
    items = without_duplicates([item for item in taken if isinstance(item, Listed)], source.notes)
    _check_parts(items, recipe.part)
    return tuple(item.sample for item in items)


def _with_part(item: Listed, spec: PartSpec) -> Listed:
    if item.sample.part or not spec.pattern:
        return item
    part, view = part_and_view(spec.pattern, item.path.name)
    return with_sample(item, part=part, view=view)


def _check_parts(items: Sequence[Listed], spec: PartSpec) -> None:
    views: dict[str | None, list[str | None]] = {}
    for item in items:
        views.setdefault(item.sample.part, []).append(item.sample.view)
    if None in views and (len(views) > 1 or spec.views):
        place = next(item.place for item in items if item.sample.part is None)
        raise BadInput(
            f"{place} names no part, though decisions are made per part.",
            "Fill in the part and view columns, or give the recipe a [part] pattern.",
        )
    if faults := [f"{part}: {f}" for part, seen in views.items() if (f := view_fault(spec, seen))]:
        raise BadInput(_lines(f"{counted(len(faults), 'part')} cannot be used:", faults))


def _lines(heading: str, faults: Sequence[str], most: int = 10) -> str:
    rest = [f"and {len(faults) - most} more"] if len(faults) > most else []
    return "\n  ".join([heading, *faults[:most], *rest])
