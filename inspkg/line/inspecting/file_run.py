"""Inspects image files with the package that a station runs, or with any other package."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from inspkg.line.inspecting.batch import InspectedFile, find_images, inspect_files
from inspkg.line.inspecting.loaded_release import LoadedRelease
from inspkg.line.inspecting.recorder import LogSettings
from inspkg_packager.base import disk
from inspkg_packager.base.progress import Progress
from inspkg_packager.package.verification import Package
from inspkg_packager.station.folder import Station


@dataclass(frozen=True)
class FileRun:
    """The result for each file, and the package that decided."""

    package: Package
    files: list[InspectedFile]


def run_station(
    folder: Path,
    name: str | None,
    paths: Sequence[Path],
    *,
    logs: LogSettings | None,
    progress: Progress,
) -> FileRun:
    """Inspect images with a station's active package. `name` chooses among several inspections."""
    images = find_images(paths)
    station = Station.recovered(folder)
    state = station.state
    release = state.active[state.choose(name)].release
    package = station.verify(release)
    loaded = LoadedRelease(
        package, station.release_folder(release), state.provider, for_batches=len(images) > 1
    )
    log = logs.open(state.site) if logs else None
    return FileRun(package, inspect_files(loaded, images, progress, log))


def run_package(
    unpack: Callable[[Path], Package],
    paths: Sequence[Path],
    *,
    site: str | None,
    provider: str | None,
    logs: LogSettings | None,
    progress: Progress,
) -> FileRun:
    """Inspect images with a package. `unpack` verifies the package and unpacks it to a folder."""
    images = find_images(paths)
    with disk.scratch() as folder:
        package = unpack(folder).for_site(site)
        loaded = LoadedRelease(package, folder, provider, for_batches=len(images) > 1)
        log = logs.open(site) if logs else None
        files = inspect_files(loaded, images, progress, log)
        loaded.close()
    return FileRun(package, files)
