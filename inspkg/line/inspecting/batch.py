"""Inspects many files with one package, and merges their views into parts."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from inspkg.line.inspecting.loaded_release import LoadedRelease, Result
from inspkg.line.inspecting.result_log import ResultLog, ResultRow
from inspkg_gates.datasets.parts import part_and_view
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
    loaded: LoadedRelease, images: list[Path], progress: Progress, log: ResultLog | None = None
) -> list[InspectedFile]:
    """Inspect files on all cores. If the recipe has a part pattern, also decide each part."""
    spec = loaded.package.manifest.recipe.part
    if spec.views and not spec.pattern:
        raise BadInput(
            f"{loaded.package.release} decides for each part, but it has no pattern that finds "
            "the part in a file name.",
            "Add a [part] pattern to its recipe, or call Inspector.inspect_part from Python.",
        )

    def inspect(image: Path) -> InspectedFile:
        if not spec.pattern:
            return InspectedFile(image, loaded.inspect(image))
        try:
            part, view = part_and_view(spec.pattern, image.name)
        except NoResult as error:
            return InspectedFile(image, loaded.failed(str(error)))
        return InspectedFile(image, loaded.inspect(image, view=view), part=part, view=view)

    def write_to_log(file: InspectedFile) -> None:
        if log:
            log.append([ResultRow(file.result, file.image, part=file.part, view=file.view)])

    files = []
    for file in progress(on_all_cores(inspect, images), "Inspecting", len(images)):
        write_to_log(file)
        files.append(file)
    if spec.pattern:
        files = _with_part_decisions(loaded, files)
        for file in files:
            if file.image is None:
                write_to_log(file)
    return files


def _with_part_decisions(loaded: LoadedRelease, files: list[InspectedFile]) -> list[InspectedFile]:
    """Return the files part by part, each with the decision for its part."""
    parts = _group_by_part(files)
    parts_with_name = Counter(name for _, name in parts)
    merged = [file for file in files if file.part is None]
    for (folder, name), views in parts.items():
        part = loaded.merge([(file.view or "", file.result) for file in views])
        if part.error:
            views.append(InspectedFile(None, loaded.failed(part.error)))
        unique_name = name if parts_with_name[name] == 1 else (folder / name).as_posix()
        merged += [replace(file, part=unique_name, part_decision=part.decision) for file in views]
    return merged


def _group_by_part(files: list[InspectedFile]) -> dict[tuple[Path, str], list[InspectedFile]]:
    """Group by folder and part name, because part 7 of one lot is not part 7 of another lot."""
    parts: dict[tuple[Path, str], list[InspectedFile]] = {}
    for file in files:
        if file.image and file.part:
            folder = file.image.parent
            if folder.name == file.view:  # Each view may have a folder of its own.
                folder = folder.parent
            parts.setdefault((folder, file.part), []).append(file)
    return parts
