"""Signs and packs a prepared folder as a package, and verifies a packed or unpacked package.

The numbers of the steps are those under "Verifying" in docs/formats/package.md.
"""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from inspkg_packager.base import disk, limits
from inspkg_packager.base.documents import decode, decode_intact, sha256
from inspkg_packager.base.errors import BadInput, NeedsNewerInspkg, Refused
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing
from inspkg_packager.package.archive import ArchiveReader, write_archive
from inspkg_packager.package.errors import SiteNotGiven, VerificationFailed
from inspkg_packager.package.evidence import Evidence
from inspkg_packager.package.manifest import (
    EVIDENCE,
    FORMAT,
    IGNORE_MASK,
    MANIFEST,
    MODEL,
    SIGNATURE,
    SITES,
    THRESHOLDS,
    Manifest,
    as_packaged,
)
from inspkg_packager.package.model_signature import Trust, only, sign_files, signed_files
from inspkg_packager.package.rule import Rule
from inspkg_packager.recipe.identity import behavior_of
from inspkg_packager.recipe.site_thresholds import pattern_for
from inspkg_packager.recipe.thresholds import check_thresholds, threshold_names
from inspkg_packager.signing.keys import PrivateKey

_DOCUMENTS = (MANIFEST, THRESHOLDS, EVIDENCE)

# File browsers create these files. Looking at a folder must not block a rollback.
_IGNORED_FILES = ("Thumbs.db", "desktop.ini", ".DS_Store")


@dataclass(frozen=True)
class Package:
    """A package that passed verification. Only this module creates one."""

    release: Release
    manifest: Manifest
    thresholds: dict[str, float]
    files: dict[str, str]
    signer: str  # the id of the key
    _evidence: bytes = field(repr=False)
    site_thresholds: dict[str, dict[str, float]] = field(default_factory=dict)  # by pattern
    pattern: str | None = None  # whose values are in `thresholds`, after `for_site`

    def for_site(self, site: str | None) -> "Package":
        """Return the package with the thresholds, self-test and evidence that apply at a site.

        The site may be None only if the package is the same at all sites.
        """
        if not site and self.site_thresholds:
            raise SiteNotGiven(self.release, list(self.site_thresholds))
        pattern = pattern_for(site, self.site_thresholds) if site else None
        return self.for_pattern(pattern) if pattern else self

    def for_pattern(self, pattern: str) -> "Package":
        """Return the package as it is at each site that one of its patterns matches."""
        self_test = self.manifest.site_self_tests[pattern]
        return replace(
            self,
            manifest=msgspec.structs.replace(self.manifest, self_test=self_test),
            thresholds=self.thresholds | self.site_thresholds[pattern],
            site_thresholds={},
            pattern=pattern,
        )

    @cached_property
    def evidence(self) -> Evidence:
        """Return the gate's evidence. It can be large, so it is parsed only when needed."""
        stored = decode_intact(self._evidence, Evidence, f"The evidence of {self.release}")
        evidence = stored.in_full()
        return evidence.sites[self.pattern] if self.pattern else evidence

    @cached_property
    def rule(self) -> Rule:
        """Return the rule that turns this package's scores into decisions."""
        return Rule.of(self.manifest.recipe, self.thresholds, self.manifest.format)

    @cached_property
    def takt_ms(self) -> float | None:
        """Return the takt time. For a roll, the gate has calculated it from the frame's size."""
        gate = self.manifest.recipe.gate
        speed = self.evidence.speed if gate.roll_m_per_min else None
        return speed.takt_ms if speed else gate.takt_ms

    @property
    def model_files(self) -> dict[str, str]:
        """Return the name and hash of each file of the model."""
        return _model_files(self.files)


def seal(folder: Path, digests: Mapping[str, str], key: PrivateKey, path: Path) -> Package:
    """Sign the hashes, and pack their files. Refuse a file that changed after it was hashed."""
    disk.write(folder / SIGNATURE, sign_files(digests, key))
    write_archive(folder, [*digests, SIGNATURE], path)
    return verify_file(path, only(key.public))


def verify_file(path: Path, trust: Trust, unpack_to: Path | None = None) -> Package:
    """Verify a package in one pass. Trust the unpacked files only if this function returns."""
    advice = "Do not use this file. Get a new copy of the package."
    with path.open("rb") as file, _verifying(str(path), advice):
        archive = ArchiveReader(file)  # 1. The layout
        members = {member.name: member for member in archive.members}
        _check_sizes({name: member.size for name, member in members.items()})
        bundle = archive.peek(members[SIGNATURE])
        digests, signer = _check_signature(bundle, trust, members)
        documents = {
            name: _check_content(name, archive.chunks(member), digests[name], unpack_to)
            for name, member in members.items()
        }
        return _assemble(documents, digests, signer, archive.sha256())


def verify_folder(folder: Path, trust: Trust, release: Release) -> Package:
    """Verify that a folder contains exactly the unpacked `release`."""
    advice = "Apply the package again to repair its files, or roll back."
    with _verifying(f"{release} in {folder}", advice):
        package = read_folder(folder, trust, release.sha256)
        if package.release != release:
            raise Refused(f"The folder contains another package, {package.release}.")
        return package


def read_folder(folder: Path, trust: Trust, file_hash: str) -> Package:
    """Verify an unpacked package. `file_hash`, the hash of the packed file, is not checked."""
    files = (
        path for path in folder.rglob("*") if not path.is_dir() and path.name not in _IGNORED_FILES
    )
    paths = {path.relative_to(folder).as_posix(): path for path in files}
    _check_sizes({name: path.stat().st_size for name, path in paths.items()})
    digests, signer = _check_signature(paths[SIGNATURE].read_bytes(), trust, paths)
    documents = {
        name: _check_content(name, disk.chunks(path), digests[name], None)
        for name, path in paths.items()
    }
    return _assemble(documents, digests, signer, file_hash)


def _check_sizes(sizes: Mapping[str, int]) -> None:
    for name in (SIGNATURE, *_DOCUMENTS):
        limit = limits.SIGNATURE_BYTES if name == SIGNATURE else limits.DOCUMENT_BYTES
        if name not in sizes:
            raise Refused(f"{name} is missing.")
        if sizes[name] > limit:
            raise Refused(f"{name} has {sizes[name]:,} bytes; the limit is {limit:,}.")


def _check_signature(
    bundle: bytes, trust: Trust, present: Collection[str]
) -> tuple[dict[str, str], str]:
    digests, signer = signed_files(bundle, trust)  # 2. The signature
    digests[SIGNATURE] = sha256(bundle)
    if missing := sorted(digests.keys() - set(present)):  # 3. The list of files
        raise Refused(f"Signed files are missing: {listing(missing)}.")
    if extra := sorted(set(present) - digests.keys()):
        raise Refused(f"The package contains files that were not signed: {listing(extra)}.")
    return digests, signer


def _check_content(name: str, chunks: Iterable[bytes], signed: str, folder: Path | None) -> bytes:
    """4. Each file's hash. Return a document's bytes, so that the checked bytes are parsed."""
    digest = hashlib.sha256()
    kept = []
    with ExitStack() as stack:
        copy = stack.enter_context(disk.create(folder / name, disk.READ_ONLY)) if folder else None
        for chunk in chunks:
            digest.update(chunk)
            if copy:
                copy.write(chunk)
            if name in _DOCUMENTS:
                kept.append(chunk)
    if digest.hexdigest() != signed:
        raise Refused(f"{name} was changed or damaged.")
    return b"".join(kept)


class _Versioned(msgspec.Struct):
    format: int


class _StoredRecipe(msgspec.Struct):
    recipe: dict[str, Any]


def _assemble(
    documents: Mapping[str, bytes], digests: dict[str, str], signer: str, file_hash: str
) -> Package:
    """5. The documents."""
    package_format = decode(documents[MANIFEST], _Versioned, MANIFEST).format
    if not 1 <= package_format <= FORMAT:
        raise NeedsNewerInspkg(MANIFEST, f"format {package_format}")
    manifest = decode_intact(documents[MANIFEST], Manifest, MANIFEST)
    thresholds, own = _thresholds_in(documents[THRESHOLDS])
    recipe = manifest.recipe
    for values in ({}, *own.values()):
        if unknown := sorted((thresholds | values).keys() - threshold_names(recipe)):
            raise NeedsNewerInspkg(THRESHOLDS, f"the threshold `{unknown[0]}`")
        check_thresholds(thresholds | values, recipe)
    if own.keys() != manifest.site_self_tests.keys():
        raise Refused(f"{THRESHOLDS} and {MANIFEST} name different sites.")
    self_tests = (manifest.self_test, *manifest.site_self_tests.values())
    named_files = {MODEL, *(image.file for images in self_tests for image in images)}
    if recipe.ignore:
        named_files.add(IGNORE_MASK)
    if recipe != as_packaged(recipe) or named_files - digests.keys():
        raise Refused(f"{MANIFEST} names a file that was not signed.")
    stored_recipe = decode(documents[MANIFEST], _StoredRecipe, MANIFEST).recipe
    release = Release(
        inspection=manifest.inspection,
        version=manifest.version,
        sha256=file_hash,
        seal=digests[SIGNATURE],
        behavior=behavior_of(package_format, _model_files(digests), stored_recipe, thresholds, own),
    )
    return Package(
        release=release,
        manifest=manifest,
        thresholds=thresholds,
        files=digests,
        signer=signer,
        _evidence=documents[EVIDENCE],
        site_thresholds=own,
    )


def _thresholds_in(data: bytes) -> tuple[dict[str, float], dict[str, dict[str, float]]]:
    """Return the common thresholds, and the own values of each pattern of sites."""
    values = decode(data, dict[str, msgspec.Raw], THRESHOLDS)
    own = decode(values.pop(SITES, b"{}"), dict[str, dict[str, float]], THRESHOLDS)
    return {name: decode(value, float, THRESHOLDS) for name, value in values.items()}, own


def _model_files(digests: Mapping[str, str]) -> dict[str, str]:
    return {name: digest for name, digest in digests.items() if name.startswith("model/")}


@contextmanager
def _verifying(what: str, next_step: str) -> Iterator[None]:
    """Name the package in every error that is raised inside the block."""
    try:
        yield
    except NeedsNewerInspkg as error:
        raise NeedsNewerInspkg(what, error.unknown) from error
    except (Refused, BadInput) as error:
        raise VerificationFailed(what, error.cause, error.next_step or next_step) from error
