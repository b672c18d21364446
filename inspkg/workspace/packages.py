"""Finds and verifies the package that a file name or NAME@VERSION refers to."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from inspkg.workspace.errors import (
    AmbiguousPackage,
    NeverExported,
    PackageNotFound,
    PackageOfAnotherRegistry,
    PackageSwapped,
)
from inspkg.workspace.recipes import find_recipe, inspection_named, is_recipe_path, recipe_named
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.references import Release
from inspkg_packager.package.verification import Package, verify_file
from inspkg_packager.recipe.schema import Recipe

PackageName = str | Path | Release  # a file, NAME@VERSION, or a package that is already known

_SHORTEST_HASH = 12  # characters
_LONGEST_VERSION = 9  # digits; a longer number may not fit the database's integer


def is_package_reference(name: str | Path) -> bool:
    """Say whether a name looks like NAME@VERSION or like a package file."""
    return not is_recipe_path(name) and ("@" in str(name) or str(name).lower().endswith(".inspkg"))


def release_named(workspace: Workspace, reference: PackageName) -> Release:
    """Identify a package by its file, by NAME@VERSION, or by the start of its hash.

    This does not read the stored package, so it also works if that file is damaged or lost.
    """
    if isinstance(reference, Release):
        return reference
    if Path(reference).is_file():
        return verify_file(Path(reference), workspace.roster.exporter_key).release
    text = str(reference)
    may_be_hash = len(text) >= _SHORTEST_HASH
    found = {
        release
        for release in workspace.packages.releases(text.rpartition("@")[0] or None)
        if str(release) == text or (may_be_hash and release.sha256.startswith(text))
    }
    if len(found) > 1:
        raise AmbiguousPackage(text, found)
    return found.pop() if found else open_package(workspace, reference).release


def open_package(
    workspace: Workspace, reference: PackageName, unpack_to: Path | None = None
) -> Package:
    """Verify a file or NAME@VERSION, and check that this registry has recorded its export."""
    with _verified(workspace, reference, unpack_to) as (package, _):
        return package


def stored_package(
    workspace: Workspace, release: Release, unpack_to: Path | None = None
) -> Package:
    """Verify and return the registry's own copy of a package."""
    with workspace.store.local(release.sha256) as path:
        package = verify_file(path, workspace.roster.exporter_key, unpack_to)
    if package.release != release:
        raise workspace.store.damaged(release.sha256)
    return package


@contextmanager
def deliverable(workspace: Workspace, reference: PackageName) -> Iterator[tuple[Release, Path]]:
    """Verify a package, and give a local file of it that exists until the block ends."""
    with _verified(workspace, reference, None) as (package, path):
        yield package.release, path


def current_recipe(workspace: Workspace, name: str | Path) -> Recipe:
    """Return the recipe on disk, or else the recipe of the last export."""
    if source := find_recipe(workspace, name):
        return source.recipe
    if last := workspace.packages.last_export(str(name)):
        return open_package(workspace, str(last.release)).manifest.recipe
    return recipe_named(workspace, name).recipe


def current_model(workspace: Workspace, name: str) -> str:
    """Return the name of an inspection if its recipe is on disk, or else its last package."""
    last = workspace.packages.last_export(name)
    return str(last.release) if last and not find_recipe(workspace, name) else name


@contextmanager
def _verified(
    workspace: Workspace, reference: PackageName, unpack_to: Path | None
) -> Iterator[tuple[Package, Path]]:
    file: AbstractContextManager[Path]
    if not isinstance(reference, Release) and Path(reference).is_file():
        expected = None
        file = nullcontext(Path(reference))
    else:
        expected = (
            reference if isinstance(reference, Release) else _exported_as(workspace, str(reference))
        )
        file = workspace.store.local(expected.sha256)
    with file as path:
        package = verify_file(path, workspace.roster.exporter_key, unpack_to)
        if expected is not None and package.release != expected:
            raise PackageSwapped(expected)
        if package.manifest.registry != workspace.id:
            raise PackageOfAnotherRegistry(path, "Export the package from this registry.")
        workspace.packages.export_of(package.release)  # Refuses if the export is not recorded.
        yield package, path


def _exported_as(workspace: Workspace, reference: str) -> Release:
    """Return the package that was exported as NAME@VERSION."""
    packages = workspace.packages
    name, at_sign, digits = reference.rpartition("@")
    if not at_sign or not digits.isdecimal() or len(digits) > _LONGEST_VERSION:
        last = packages.last_export(reference)
        raise PackageNotFound(reference, last.release if last else None)
    version = int(digits)
    if export := packages.numbered(name, version):
        return export.release
    if last := packages.last_export(inspection_named(workspace, name)):
        raise PackageNotFound(f"{name}@{version}", last.release)
    raise NeverExported(name, version)
