"""verify, show and diff."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click

from inspkg.cli import gate_report, options, output
from inspkg.cli.base import Command, open_workspace
from inspkg_packager.base import disk
from inspkg_packager.base.text import counted
from inspkg_packager.recipe.thresholds import as_text
from inspkg_packager.signing.keys import PublicKey

if TYPE_CHECKING:
    from inspkg.queries.approvals import ApprovalStatus
    from inspkg_packager.package.verification import Package


@click.command(cls=Command)
@click.argument("file", type=click.Path())
@options.key
def verify(file: str, key: Path | None) -> None:
    """Check every byte of a package, and who signed it.

    \b
    Example:
      inspkg verify cap-top-3.inspkg --key key.pem
    """
    package = _open(file, key)
    if not key:
        _standing(package).check()
    release, who = package.release, package.manifest.who
    named = {"inspection": release.inspection, "version": release.version, "sha256": release.sha256}
    output.result({"verified": True, **named, "who": who, "key": package.signer})
    on_record = "" if key else " Its export is on the registry's record."
    output.say(
        f"{release} is intact, and signed by {who} ({package.signer[:12]}).{on_record}", "green"
    )
    output.say(f"SHA-256 {release.sha256}")


@click.command(cls=Command)
@click.argument("reference", metavar="PACKAGE")
@options.key
@click.option(
    "--extract", type=options.PATH, metavar="DIR", help="Write its recipe and model here."
)
@options.report
def show(reference: str, key: Path | None, extract: Path | None, report: Path | None) -> None:
    """Verify a package, and say what is in it.

    PACKAGE is a file or NAME@VERSION.

    \b
    Example:
      inspkg show cap-top@3 --extract released
    """
    from inspkg.release.extract import extract_package
    from inspkg.reports import packages

    with unpacked_package(reference, key) if extract or report else nullcontext() as unpacked:
        package = unpacked[0] if unpacked else _open(reference, key)
        written = [extract_package(*unpacked, extract)] if unpacked and extract else []
        if unpacked and report:
            disk.write(report, _report(*unpacked, with_images=key is None))
            written.append(report)
    recipe = package.manifest.recipe
    standing = None if key else _standing(package)
    output.result(packages.summary(package) | {"standing": standing})
    output.say(str(package.release), "cyan")
    settings = [
        ("Thresholds", as_text(package.thresholds)),
        ("Recipe limits", as_text(recipe.threshold_keys)),
        ("Task", recipe.output.task),
        ("Steps", ", ".join(str(step.__struct_config__.tag) for step in recipe.input.steps)),
    ]
    output.table(
        ("", ""),
        [
            *packages.facts(package),
            *(standing.facts if standing else ()),
            *settings,
            *recipe.metadata.items(),
        ],
    )
    output.say(f"It passed the gate on {counted(len(package.evidence.outcomes), 'golden image')}:")
    gate_report.show_figures(package.evidence, recipe)
    for path in written:
        output.say(f"Wrote {path}.", "green")


def _report(package: "Package", folder: Path, *, with_images: bool) -> bytes:
    from inspkg.measure.pictures import notable, pictures_of
    from inspkg.reports import report

    evidence = package.evidence
    recipe = package.manifest.recipe
    if not with_images:  # The golden images are in the registry, not in the package.
        return report.gate_report(recipe, evidence, notable(evidence.outcomes), package)
    from inspkg.measure import datasets
    from inspkg.measure.model_under_test import ModelUnderTest
    from inspkg.workspace.stored import read_golden

    workspace, subject = open_workspace(), ModelUnderTest.of_package(package, folder).on("cpu")
    golden = datasets.stored_golden(workspace, read_golden(workspace, evidence.golden_set))
    pictures = pictures_of(subject, evidence.outcomes, golden.read, output.progress)
    since = (_standing(package).facts, datasets.caveats(workspace, recipe.name, golden))
    return report.gate_report(recipe, evidence, pictures, package, *since)


@click.command(cls=Command)
@click.argument("a")
@click.argument("b")
@options.key
def diff(a: str, b: str, key: Path | None) -> None:
    """List what differs between two packages.

    \b
    Example:
      inspkg diff cap-top@2 cap-top@3
    """
    from inspkg.reports.packages import differences

    first, second = _open(a, key), _open(b, key)
    found = differences(first, second)
    output.result({"a": str(first.release), "b": str(second.release), "differences": found})
    if not found:
        output.say("They have the same model, recipe, thresholds and golden set.")
        return
    output.table(
        ("", str(first.release), str(second.release)),
        ((d.key, *(_brief(value, d.key) for value in (d.a, d.b))) for d in found),
    )


def _brief(value: object, key: str) -> str:
    return "none" if value is None else str(value)[: 12 if key.startswith("files.") else None]


def _standing(package: "Package") -> "ApprovalStatus":
    from inspkg.queries.approvals import approval_status

    return approval_status(open_workspace(), package.release)


def _open(reference: str, key: Path | None, unpack_to: Path | None = None) -> "Package":
    if key:
        from inspkg_packager.package.model_signature import only
        from inspkg_packager.package.verification import verify_file

        return verify_file(Path(reference), only(PublicKey.read(key)), unpack_to)
    from inspkg.workspace.packages import open_package

    return open_package(open_workspace(), reference, unpack_to)


@contextmanager
def unpacked_package(reference: str, key: Path | None) -> Iterator[tuple["Package", Path]]:
    with disk.scratch() as folder:
        yield _open(reference, key, folder), folder
