"""Inspects many files with one release, and merges their views into parts."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from inspkg.line.loaded_release import LoadedRelease, Result
from inspkg.line.result_log import Logged, ResultLog
from inspkg_gates.datasets.parts import part_and_view
from inspkg_gates.engine.pipeline import on_all_cores
from inspkg_gates.images.files import images_under
from inspkg_gates.images.pixels import NoResult
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.progress import Progress
from inspkg_packager.recipe.thresholds import Decision


@dataclass(frozen=True)
class InspectedFile:
    image: Path | None  # None on the ERROR line of a part that is not whole
    result: Result
    part: str | None = None
    view: str | None = None
    part_decision: Decision | None = None


def expand(paths: Iterable[Path]) -> list[Path]:
    images = []
    for path in paths:
        if not (found := images_under(path) if path.is_dir() else [path]):
            raise BadInput(f"{path} holds no images.")
        images += found
    return list(dict.fromkeys(images))


def inspect_files(
    loaded: LoadedRelease, images: list[Path], progress: Progress, log: ResultLog | None = None
) -> list[InspectedFile]:
    spec = loaded.package.manifest.recipe.part
    if spec.views and not spec.pattern:
        raise BadInput(
            f"{loaded.package.release} decides per part, but has no pattern to tell parts by.",
            "Add a [part] pattern to its recipe, or call Inspector.inspect_part from Python.",
        )

    def inspect(image: Path) -> InspectedFile:
        try:
            part, view = part_and_view(spec.pattern, image.name) if spec.pattern else (None, None)
        except NoResult as error:
            return InspectedFile(image, loaded.failed(str(error)))
        return InspectedFile(image, loaded.inspect(image, view=view), part=part, view=view)

    def logged(line: InspectedFile) -> InspectedFile:
        if log:
            log.append([Logged(line.result, line.image, line.part, line.view)])
        return line

    lines = [*map(logged, progress(on_all_cores(inspect, images), "Inspecting", len(images)))]
    merged = _by_part(loaded, lines) if spec.pattern else lines
    return [line if line.image else logged(line) for line in merged]


def _by_part(loaded: LoadedRelease, lines: list[InspectedFile]) -> list[InspectedFile]:
    """Part 7 of one lot's folder is not part 7 of another's. A folder for each view is fine."""
    parts: dict[tuple[Path, str], list[InspectedFile]] = {}
    merged = [line for line in lines if line.part is None]
    for line in lines:
        if line.image and line.part:
            folder = line.image.parent
            parts.setdefault(
                (folder.parent if folder.name == line.view else folder, line.part), []
            ).append(line)
    names = Counter(name for _, name in parts)
    for (folder, name), views in parts.items():
        part = loaded.merge([(line.view or "", line.result) for line in views])
        if part.error:
            views.append(InspectedFile(None, loaded.failed(part.error)))
        shown = name if names[name] == 1 else (folder / name).as_posix()
        merged += [replace(line, part=shown, part_decision=part.decision) for line in views]
    return merged
