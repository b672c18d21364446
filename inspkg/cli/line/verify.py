"""The verify command, and the choice between --key and the registry that other commands share."""

from pathlib import Path

import click

from inspkg.cli import options, output
from inspkg.cli.base import Command
from inspkg.release.contents.source import KeySource, PackageSource, verify_usable
from inspkg_packager.package.verification import Package


@click.command(cls=Command)
@click.argument("file", type=click.Path())
@options.key
def verify(file: str, key: Path | None) -> None:
    """Check every byte of a package, and check who signed it.

    \b
    Example:
      inspkg verify cap-top-3.inspkg --key key.pem
    """
    source = package_source(key)
    package = verify_usable(source, file)
    show_objections(source, package)
    release = package.release
    who = package.manifest.who
    output.result(
        {
            "verified": True,
            "inspection": release.inspection,
            "version": release.version,
            "sha256": release.sha256,
            "who": who,
            "key": package.signer,
        }
    )
    text = f"{release} is intact. {who} signed it with key {output.short_id(package.signer)}."
    if not key:
        text += " Its export is recorded in the registry."
    output.say(text, "green")
    output.say(f"SHA-256 {release.sha256}")


def show_objections(source: PackageSource, package: Package) -> None:
    """Say that a package is revoked or declined, if the source knows that."""
    if status := source.approvals(package):
        for sentence in status.objections(package.release):
            output.note(sentence)


def package_source(key: Path | None) -> PackageSource:
    """Return what packages are verified against: the key if --key is given, or the registry."""
    if key:
        return KeySource(key)
    from inspkg.cli.registry import open_workspace  # noqa: PLC0415 (loads SQL)
    from inspkg.release.contents.registry_source import RegistrySource  # noqa: PLC0415 (loads SQL)

    return RegistrySource(open_workspace())
