"""Inspects many files with one package, and merges their views into parts."""

import logging
from collections import Counter
from collections.abc import Iterable
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from inspkg.line.inspecting.loaded_release import LoadedRelease, Result
from inspkg.line.inspecting.recorder import Recorder
from inspkg.line.inspecting.result_log import ResultRow
from inspkg.line.saving.seen_frame import inspect_frame
from inspkg_gates.datasets.parts import part_and_view, part_folder
from inspkg_gates.engine.pipeline import on_all_cores
from inspkg_gates.errors import NoResult
from inspkg_gates.images.folders import images_under, not_images
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.progress import Progress
from inspkg_packager.recipe.thresholds import Decision

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class InspectedFile:
    """The result for one file, and for the part that the file shows."""

    image: Path | None  # None in the extra ERROR row of a part whose views are not complete
    result: Result
    part: str | None = None
    view: str | None = None
    part_decision: Decision | None = None


def find_images(paths: Iterable[Path]) -> list[Path]:
    """Return the given files and all images in the given folders, each of them once."""
    images = []
    for path in paths:
        if not path.is_dir():
            images.append(path)
            continue
        found = images_under(path)
        if not found.images:
            raise BadInput(f"{path} contains no images.")
        if found.documents:
            logger.warning("%s", not_images(found.documents))
        images += found.images
    return list(dict.fromkeys(images))


def inspect_files(
    loaded: LoadedRelease, images: list[Path], progress: Progress, log: Recorder | None = None
) -> list[InspectedFile]:
    """Inspect files on all cores. If the recipe has a part pattern, also decide each part.

    This closes `log`.
    """
    spec = loaded.package.manifest.recipe.part
    if spec.views and not spec.pattern:
        raise BadInput(
            f"{loaded.package.release} decides for each part, but it has no pattern that finds "
            "the part in a file name.",
            "Add a [part] pattern to its recipe, or call Inspector.inspect_part from Python.",
        )

    names = _parts_and_views(spec.pattern, images) if spec.pattern else {}

    def inspect(image: Path) -> ResultRow:
        name = names.get(image, (None, None))
        if isinstance(name, NoResult):
            return ResultRow(loaded.failed(str(name)), image)
        part, view = name
        if not log:
            return ResultRow(loaded.inspect(image, view=view), image, part=part, view=view)
        result, frame = inspect_frame(loaded, image, None, view)
        return log.completed(loaded, [(ResultRow(result, image, part=part, view=view), frame)])[0]

    files = []
    with closing(log) if log else nullcontext():
        rows = progress(on_all_cores(inspect, images), "Inspecting", len(images))
        for row, image in zip(rows, images, strict=True):
            if log:
                log.append([row])
            files.append(InspectedFile(image, row.result, part=row.part, view=row.view))
        if spec.pattern:
            files = _with_part_decisions(loaded, files)
        if log:
            log.append(ResultRow(file.result, part=file.part) for file in files if not file.image)
    return files


def _parts_and_views(pattern: str, images: list[Path]) -> dict[Path, tuple[str, str] | NoResult]:
    """Name each image's part and view. Part 7 of one folder is not part 7 of another folder."""
    found: dict[Path, tuple[str, str] | NoResult] = {}
    places: dict[Path, tuple[Path, str, str]] = {}
    for image in images:
        try:
            part, view = part_and_view(pattern, image.name)
        except NoResult as error:
            found[image] = error
            continue
        places[image] = (part_folder(image, view), part, view)
    folders_with = Counter(part for _, part in {place[:2] for place in places.values()})
    for image, (folder, part, view) in places.items():
        found[image] = (part if folders_with[part] == 1 else (folder / part).as_posix(), view)
    return found


def _with_part_decisions(loaded: LoadedRelease, files: list[InspectedFile]) -> list[InspectedFile]:
    """Return the files part by part, each with the decision for its part."""
    parts: dict[str | None, list[InspectedFile]] = {}
    for file in files:
        parts.setdefault(file.part, []).append(file)
    merged = parts.pop(None, [])
    for name, views in parts.items():
        part = loaded.merge([(file.view or "", file.result) for file in views])
        if part.error:
            views.append(InspectedFile(None, loaded.failed(part.error), part=name))
        merged += [replace(file, part_decision=part.decision) for file in views]
    return merged
