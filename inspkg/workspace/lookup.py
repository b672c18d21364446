"""Finds what a name on the command line stands for."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from difflib import get_close_matches
from pathlib import Path
from typing import get_args

from inspkg.workspace.workspace import Workspace
from inspkg_gates.golden.golden_set import GoldenSet
from inspkg_packager.base.documents import decode_intact
from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing, suggestion
from inspkg_packager.package.evidence import Evidence
from inspkg_packager.package.verification import Package, verify_file
from inspkg_packager.recipe.file import RecipeFile, read_recipe
from inspkg_packager.recipe.schema import Recipe
from inspkg_registry.ledger import entries
from inspkg_registry.ledger.reading import E, FoundEntry

GateEvent = entries.Gated | entries.ExportRefused | entries.Exported
GATE_EVENTS: tuple[type[GateEvent], ...] = (entries.Gated, entries.ExportRefused, entries.Exported)
GoldenEvent = entries.GoldenStored | entries.GoldenAccepted | entries.GoldenExtended
GOLDEN_EVENTS: tuple[type[GoldenEvent], ...] = get_args(GoldenEvent)


def is_recipe_path(name: str | Path) -> bool:
    return str(name).lower().endswith(".toml")


def is_package_reference(name: str | Path) -> bool:
    return not is_recipe_path(name) and ("@" in str(name) or str(name).lower().endswith(".inspkg"))


def find_recipe(workspace: Workspace, name: str | Path) -> RecipeFile | None:
    """NAME is a recipe's path, or stands for NAME.toml here or beside the registry."""
    if is_recipe_path(name):
        return read_recipe(Path(name))
    beside = [workspace.address.folder.parent] if workspace.address.folder else []
    for path in (folder / f"{name}.toml" for folder in (Path(), *beside)):
        if path.is_file():
            source = read_recipe(path)
            if source.recipe.name != Path(name).name:
                raise BadInput(
                    f"{path} says that its name is {source.recipe.name}.",
                    "Make the two agree, or give the recipe's path.",
                )
            return source
    return None


def recipe_named(workspace: Workspace, name: str | Path) -> RecipeFile:
    if source := find_recipe(workspace, name):
        return source
    if last := last_export(workspace, str(name)):
        advice = f"Give its path, or get it back: inspkg show {last.release} --extract DIR"
    elif close := get_close_matches(str(name), [path.stem for path in Path().glob("*.toml")]):
        advice = f"Did you mean {close[0]}?"
    else:
        advice = f"Give its path, or draft one: inspkg new {name} --model FILE"
    raise BadInput(f"There is no recipe {name}.toml here.", advice)


def current_recipe(workspace: Workspace, name: str | Path) -> Recipe:
    """The recipe on disk, else that of the last export."""
    if source := find_recipe(workspace, name):
        return source.recipe
    if last := last_export(workspace, str(name)):
        return open_package(workspace, str(last.release)).manifest.recipe
    return recipe_named(workspace, name).recipe


def inspection_named(workspace: Workspace, name: str | Path) -> str:
    """The name of an inspection that the registry knows, or that has a recipe here."""
    if not is_recipe_path(name) and workspace.ledger.find(inspection=str(name), last=1):
        return str(name)
    if source := find_recipe(workspace, name):
        return source.recipe.name
    return recorded_inspection(workspace, str(name))


def recorded_inspection(workspace: Workspace, name: str) -> str:
    if is_recipe_path(name) or not workspace.ledger.find(inspection=name, last=1):
        known = {found.event.inspection for found in workspace.ledger.find(entries.ThresholdsSet)}
        raise BadInput(f"There is no inspection {name}.", suggestion(name, known))
    return name


def thresholds_of(workspace: Workspace, inspection: str) -> dict[str, float]:
    found = workspace.ledger.latest(entries.ThresholdsSet, inspection=inspection)
    return found.event.new if found else {}


def golden_id(workspace: Workspace, inspection: str) -> str | None:
    found = workspace.ledger.latest(*GOLDEN_EVENTS, inspection=inspection)
    return found.event.golden_set if found else None


def required_golden(workspace: Workspace, inspection: str) -> tuple[str, GoldenSet]:
    if (digest := golden_id(workspace, inspection)) is None:
        raise Refused(
            f"{inspection} has no golden set.",
            f"Give it one: inspkg golden set {inspection} TABLE_OR_FOLDER",
        )
    return digest, read_golden(workspace, digest)


def read_golden(workspace: Workspace, digest: str) -> GoldenSet:
    return decode_intact(workspace.store.read(digest), GoldenSet, "The golden set")


def read_evidence(workspace: Workspace, run: entries.GateRun) -> Evidence:
    return decode_intact(workspace.store.read(run.evidence), Evidence, "The gate's evidence")


def gate_runs(
    workspace: Workspace, inspection: str, signer: str | None = None
) -> list[tuple[FoundEntry[GateEvent], entries.GateRun]]:
    """The most recent ones, newest first."""
    found = workspace.ledger.find(*GATE_EVENTS, inspection=inspection, signer=signer, last=50)
    return [(entry, entry.event.run) for entry in reversed(found) if entry.event.run]


def last_export(workspace: Workspace, inspection: str) -> entries.Exported | None:
    found = workspace.ledger.latest(entries.Exported, inspection=inspection)
    return found.event if found else None


def export_of(workspace: Workspace, release: Release) -> FoundEntry[entries.Exported]:
    if found := workspace.ledger.latest(entries.Exported, package=release.sha256):
        return found
    raise Refused(
        f"{release} is signed, but the ledger has no record of its export.", "Run: inspkg audit"
    )


def known_releases(workspace: Workspace, inspection: str | None) -> list[Release]:
    """Those exported, and those whose export was lost with a part of the ledger."""
    exported = workspace.ledger.find(entries.Exported, inspection=inspection)
    lost = (r for found in workspace.ledger.find(entries.Resumed) for r in found.event.releases)
    return [
        *(f.event.release for f in exported),
        *(r for r in lost if inspection in (None, r.inspection)),
    ]


def revoked_twins(workspace: Workspace, release: Release) -> list[Release]:
    """For a revoked package, the others that count as revoked because they decide as it does."""
    revocation = workspace.ledger.roster().revocation
    if not revocation(release):
        return []
    alike = (r for r in known_releases(workspace, None) if r.behavior == release.behavior)
    return [twin for twin in alike if twin != release and revocation(twin)]


def release_named(workspace: Workspace, reference: str | Path) -> Release:
    """Without reading the stored package, which may be damaged or lost."""
    if Path(reference).is_file():
        return verify_file(Path(reference), workspace.ledger.roster().exporter_key).release
    text = str(reference)
    known = known_releases(workspace, text.rpartition("@")[0] or None)
    found = {r for r in known if str(r) == text or (len(text) >= 12 and r.sha256.startswith(text))}
    if len(found) > 1:
        hashes = listing(sorted(release.sha256[:12] for release in found))
        raise BadInput(
            f"Two packages are called {text}, since a restore.", f"Give a hash: {hashes}."
        )
    return found.pop() if found else open_package(workspace, reference).release


def signed_in_doubt(
    workspace: Workspace, found: Sequence[FoundEntry[E]], redone_by: type[E]
) -> bool:
    """Whether a compromised key had a hand in these, and nobody has done it anew since."""
    keys = workspace.ledger.roster().keys
    doubts = [
        keys[f.signer].compromised_at or 0 for f in found if keys[f.signer].in_doubt(f.number)
    ]
    redone = max((f.number for f in found if isinstance(f.event, redone_by)), default=0)
    return redone < max(doubts, default=0)


def thresholds_in_doubt(workspace: Workspace, inspection: str) -> bool:
    changes = workspace.ledger.find(entries.ThresholdsSet, inspection=inspection)
    return signed_in_doubt(workspace, changes, entries.ThresholdsSet)


def open_package(
    workspace: Workspace, reference: str | Path, unpack_to: Path | None = None
) -> Package:
    """Verify a file or NAME@VERSION, and that it is an export on this registry's record."""
    with _verified(workspace, reference, unpack_to) as (package, _):
        return package


def stored_package(workspace: Workspace, release: Release) -> Package:
    with workspace.store.local(release.sha256) as path:
        package = verify_file(path, workspace.ledger.roster().exporter_key)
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
        last = last_export(workspace, str(reference))
        hint = f"The newest is {last.release}." if last else "Give a file, or NAME@VERSION."
        raise BadInput(f"There is no package {reference}.", hint)
    with file as path:
        package = verify_file(path, workspace.ledger.roster().exporter_key, unpack_to)
        if expected not in (None, package.release):
            raise Refused(f"The registry's copy of {expected} was swapped.", "Run: inspkg audit")
        if package.manifest.registry != workspace.id:
            raise Refused(f"{path} was exported from another registry.", "Export it from this one.")
        export_of(workspace, package.release)
        yield package, path


def _export_numbered(workspace: Workspace, name: str, version: int) -> entries.Exported:
    if found := workspace.ledger.latest(entries.Exported, inspection=name, version=version):
        return found.event
    last = last_export(workspace, inspection_named(workspace, name))
    hint = f"The newest is {last.release}." if last else f"Export one: inspkg export {name}"
    raise BadInput(f"There is no package {name}@{version}.", hint)
