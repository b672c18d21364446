"""Finds and verifies the package that a file name or NAME@VERSION refers to."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from inspkg.workspace.recipes import find_recipe, inspection_named, is_recipe_path, recipe_named
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing
from inspkg_packager.package.verification import Package, verify_file
from inspkg_packager.recipe.schema import Recipe
from inspkg_registry.ledger import entries


def is_package_reference(name: str | Path) -> bool:
    return not is_recipe_path(name) and ("@" in str(name) or str(name).lower().endswith(".inspkg"))


def release_named(workspace: Workspace, reference: str | Path) -> Release:
    """Without reading the stored package, which may be damaged or lost."""
    if Path(reference).is_file():
        return verify_file(Path(reference), workspace.roster.exporter_key).release
    text = str(reference)
    known = workspace.packages.releases(text.rpartition("@")[0] or None)
    found = {r for r in known if str(r) == text or (len(text) >= 12 and r.sha256.startswith(text))}
    if len(found) > 1:
        hashes = listing(sorted(release.sha256[:12] for release in found))
        raise BadInput(
            f"Two packages are called {text}, since a restore.", f"Give a hash: {hashes}."
        )
    return found.pop() if found else open_package(workspace, reference).release


def open_package(
    workspace: Workspace, reference: str | Path, unpack_to: Path | None = None
) -> Package:
    """Verify a file or NAME@VERSION, and that it is an export on this registry's record."""
    with _verified(workspace, reference, unpack_to) as (package, _):
        return package


def stored_package(workspace: Workspace, release: Release) -> Package:
    with workspace.store.local(release.sha256) as path:
        package = verify_file(path, workspace.roster.exporter_key)
    if package.release != release:
        raise workspace.store.damaged(release.sha256)
    return package


@contextmanager
def deliverable(workspace: Workspace, reference: str | Path) -> Iterator[tuple[Release, Path]]:
    """A verified package and its file."""
    with _verified(workspace, reference, None) as (package, path):
        yield package.release, path


@contextmanager
def _verified(
    workspace: Workspace, reference: str | Path, unpack_to: Path | None
) -> Iterator[tuple[Package, Path]]:
    file: AbstractContextManager[Path] = nullcontext(Path(reference))
    name, at, version = str(reference).rpartition("@")
    expected = None
    if at and version.isdecimal() and len(version) < 10 and not Path(reference).is_file():
        expected = _export_numbered(workspace, name, int(version)).release
        file = workspace.store.local(expected.sha256)
    elif not Path(reference).is_file():
        last = workspace.packages.last_export(str(reference))
        hint = f"The newest is {last.release}." if last else "Give a file, or NAME@VERSION."
        raise BadInput(f"There is no package {reference}.", hint)
    with file as path:
        package = verify_file(path, workspace.roster.exporter_key, unpack_to)
        if expected not in (None, package.release):
            raise Refused(f"The registry's copy of {expected} was swapped.", "Run: inspkg audit")
        if package.manifest.registry != workspace.id:
            raise Refused(f"{path} was exported from another registry.", "Export it from this one.")
        workspace.packages.export_of(package.release)
        yield package, path


def _export_numbered(workspace: Workspace, name: str, version: int) -> entries.Exported:
    if found := workspace.packages.numbered(name, version):
        return found
    last = workspace.packages.last_export(inspection_named(workspace, name))
    hint = f"The newest is {last.release}." if last else f"Export one: inspkg export {name}"
    raise BadInput(f"There is no package {name}@{version}.", hint)


def current_recipe(workspace: Workspace, name: str | Path) -> Recipe:
    """The recipe on disk, else that of the last export."""
    if source := find_recipe(workspace, name):
        return source.recipe
    if last := workspace.packages.last_export(str(name)):
        return open_package(workspace, str(last.release)).manifest.recipe
    return recipe_named(workspace, name).recipe
