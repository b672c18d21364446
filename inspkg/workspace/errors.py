"""Errors about finding a registry, a person's key, a recipe or a package."""

from collections.abc import Iterable
from pathlib import Path

from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing


class RegistryNotFound(BadInput):
    """No registry is at the given place, or in or above the current folder."""

    def __init__(self, place: str | None) -> None:
        where = f"at {place}" if place else "in this folder or in a folder above it"
        super().__init__(
            f"There is no registry {where}.",
            "Create a registry, or give the location of an existing one.",
        )
        self.place = place


class RegistryExists(Refused):
    """A new registry cannot be created where one already is."""

    def __init__(self, address: str) -> None:
        super().__init__(
            f"{address} is already a registry.", "Use this registry, or choose another location."
        )
        self.address = address


class WrongStore(BadInput):
    """The file store in use belongs to another registry, or is empty."""

    def __init__(self, store: str, address: str) -> None:
        super().__init__(
            f"{store} does not contain the files of the registry {address}.",
            "Set INSPKG_STORE to the value that it had when the registry was created or restored.",
        )
        self.store = store
        self.address = address


class LedgerCutOff(Refused):
    """The ledger no longer contains an entry that this person has seen before."""

    def __init__(self, seen: int, newest: int) -> None:
        found = f"ends at entry {newest}" if newest < seen else "has another entry with that number"
        super().__init__(
            f"You have seen ledger entry {seen} before, but this registry no longer contains "
            f"that entry. Its ledger {found}. Either the newest entries were removed, or this is "
            "another copy of the registry.",
            "Use the current registry. If this registry was restored from a backup, an admin "
            "must resume it. A rollback at the line PC still works.",
        )
        self.seen = seen
        self.newest = newest


class NoKey(Refused):
    """The person has no private key to sign with."""

    def __init__(self, folder: Path) -> None:
        super().__init__(
            f"Every change must be signed, but you have no key in {folder}.",
            "Create a key, and ask an admin to enroll it.",
        )
        self.folder = folder


class PassphraseNeeded(Refused):
    """A key has a passphrase, and nobody can be asked for it."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"The key {path} has a passphrase.",
            "Type the passphrase at a terminal, or set INSPKG_PASSPHRASE.",
        )
        self.path = path


class RecipeNotFound(BadInput):
    """No recipe file has the given name."""

    def __init__(self, name: str, last_export: Release | None, similar: str | None) -> None:
        if last_export:
            next_step = f"Give the path of the recipe, or extract the recipe from {last_export}."
        elif similar:
            next_step = f"Did you mean {similar}?"
        else:
            next_step = "Give the path of the recipe, or create a recipe from a model."
        super().__init__(f"There is no recipe {name}.toml in this folder.", next_step)
        self.name = name
        self.last_export = last_export
        self.similar = similar


class NoGoldenSet(Refused):
    """An inspection does not have a golden set yet."""

    def __init__(self, inspection: str) -> None:
        super().__init__(
            f"{inspection} has no golden set.",
            "Store a golden set from a table or from a folder of images.",
        )
        self.inspection = inspection


class PackageNotFound(BadInput):
    """A name is neither a package file nor an exported version."""

    def __init__(self, reference: str, newest: Release | None) -> None:
        next_step = "Give a package file, or NAME@VERSION."
        if newest:
            next_step = f"The newest is {newest}."
        super().__init__(f"There is no package {reference}.", next_step)
        self.reference = reference
        self.newest = newest


class NeverExported(BadInput):
    """A version was asked for, but its inspection has no package at all."""

    def __init__(self, inspection: str, version: int) -> None:
        super().__init__(
            f"There is no package {inspection}@{version}.",
            f"Export a package of {inspection} first.",
        )
        self.inspection = inspection
        self.version = version


class AmbiguousPackage(BadInput):
    """A version number was used again after a restore, so it names several packages."""

    def __init__(self, reference: str, releases: Iterable[Release]) -> None:
        self.reference = reference
        self.hashes = sorted(release.sha256[:12] for release in releases)
        super().__init__(
            f"Two packages are called {reference}, because the registry was restored.",
            f"Give the hash of the package instead: {listing(self.hashes)}.",
        )


class PackageSwapped(Refused):
    """The file store has another package in the place of an exported one."""

    def __init__(self, release: Release) -> None:
        super().__init__(
            f"The registry's copy of {release} was swapped for another package.",
            "Audit the registry.",
        )
        self.release = release


class PackageOfAnotherRegistry(Refused):
    """A package is valid, but another registry exported it."""

    def __init__(self, path: Path, next_step: str) -> None:
        super().__init__(f"{path} was exported from another registry.", next_step)
        self.path = path
