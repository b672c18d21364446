"""Inspects many files with one release, and merges their views into parts."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from inspkg.inspector import Loaded, Result
from inspkg_gates.image_files import images_under
from inspkg_gates.parts import part_and_view
from inspkg_gates.pipeline import on_all_cores
from inspkg_gates.pixels import NoResult
from inspkg_packager.errors import BadInput
from inspkg_packager.progress import Progress
from inspkg_packager.thresholds import Decision


@dataclass(frozen=True)
class Line:
    image: Path | None  # None on the ERROR line of a part that is not whole
    result: Result
    part: str | None = None
    view: str | None = None
    part_decision: Decision | None = None


def expand(paths: Iterable[Path]) -> list[Path]:
    images = []
    for path in paths:
        # Windows shells leave wildcards to the program; click has expanded those that match.
        if not (found := images_under(path) if path.is_dir() else [path]):
            raise BadInput(f"{path} holds no images.")
        images += found
    return list(dict.fromkeys(images))


def inspect_files(loaded: Loaded, images: list[Path], progress: Progress) -> list[Line]:
    spec = loaded.package.manifest.recipe.part
    if spec.views and not spec.pattern:
        raise BadInput(
            f"{loaded.package.release} decides per part, but has no pattern to tell parts by.",
            "Add a [part] pattern to its recipe, or call Inspector.inspect_part from Python.",
        )

    def inspect(image: Path) -> Line:
        try:
            names = part_and_view(spec.pattern, image.name) if spec.pattern else (None, None)
        except NoResult as error:
            return Line(image, loaded.failed(str(error)))
        return Line(image, loaded.inspect(image), *names)

    lines = list(progress(on_all_cores(inspect, images), "Inspecting", len(images)))
    return _by_part(loaded, lines) if spec.pattern else lines


def _by_part(loaded: Loaded, lines: list[Line]) -> list[Line]:
    parts: dict[str | None, list[Line]] = {}
    for line in lines:
        parts.setdefault(line.part, []).append(line)
    merged = parts.pop(None, [])
    for name, views in parts.items():
        part = loaded.merge([(line.view or "", line.result) for line in views])
        if part.error:
            views.append(Line(None, loaded.failed(part.error), name))
        merged += [replace(line, part_decision=part.decision) for line in views]
    return merged
