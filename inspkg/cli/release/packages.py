"""The commands show and diff."""

from collections.abc import Mapping
from pathlib import Path

import click

from inspkg.cli import options, output, tables
from inspkg.cli.base import Command
from inspkg.cli.line.verify import package_source, show_objections
from inspkg.cli.release import gate_report
from inspkg.cli.release.review import show_review
from inspkg.release.contents.extract import extract_package
from inspkg.release.contents.source import PackageSource
from inspkg.reports import packages
from inspkg_packager.base import disk
from inspkg_packager.base.text import counted
from inspkg_packager.package.verification import Package
from inspkg_packager.recipe.thresholds import Decision, as_text


@click.command(cls=Command)
@click.argument("reference", metavar="PACKAGE")
@options.key
@click.option(
    "--extract",
    type=options.PATH,
    metavar="DIR",
    help="Write the package's recipe and model to this folder.",
)
@options.report
def show(reference: str, key: Path | None, extract: Path | None, report: Path | None) -> None:
    """Verify a package, and show what it contains.

    PACKAGE is a file or NAME@VERSION.

    \b
    Example:
      inspkg show cap-top@3 --extract released
    """
    source = package_source(key)
    written = []
    if extract or report:
        with disk.scratch() as unpacked:
            package = source.open(reference, unpacked)
            if extract:
                written.append(extract_package(package, unpacked, extract))
            if report:
                disk.write(report, report_page(source, package, unpacked))
                written.append(report)
    else:
        package = source.open(reference)
    _show_package(source, package)
    for path in written:
        output.wrote(path)


@click.command(cls=Command)
@click.argument("a")
@click.argument("b")
@options.key
def diff(a: str, b: str, key: Path | None) -> None:
    """List the differences between the packages A and B.

    \b
    Example:
      inspkg diff cap-top@2 cap-top@3
    """
    source = package_source(key)
    first = source.open(a)
    second = source.open(b)
    differences = packages.differences(first, second)
    output.result({"a": str(first.release), "b": str(second.release), "differences": differences})
    for package in (first, second):
        show_objections(source, package)
    if not differences:
        output.say("The packages have the same model, recipe, thresholds and golden set.")
        return
    prefixes = ("", *(f"sites.{key}." for key in first.site_thresholds | second.site_thresholds))
    outcomes = second.evidence.outcomes
    labels = {f"{at}decision.{each.image}": each.label for at in prefixes for each in outcomes}
    changed = any(each.key in labels for each in differences)
    rows = (
        (each.key, _cell(each.key, each.a), _cell(each.key, each.b), _remark(each, labels))
        for each in differences
    )
    tables.show(("", str(first.release), str(second.release), "Label" if changed else ""), rows)


def _remark(difference: packages.PackageDifference, labels: Mapping[str, str]) -> str:
    """Say what a changed decision means, by the label of its image."""
    label = labels.get(difference.key, "")
    if label == "defective" and difference.b == Decision.OK:
        return "defective: NEW ESCAPE"
    if label == "good" and difference.b == Decision.NG:
        return "good: new false reject"
    return label


def _show_package(source: PackageSource, package: Package) -> None:
    recipe = package.manifest.recipe
    review = source.review(package)
    approvals = review and review.status
    output.result(packages.summary(package) | {"standing": approvals})
    if review:
        show_review(review)
    output.say(str(package.release), "cyan")
    rows = [
        *packages.facts(package),
        *(approvals.facts if approvals else ()),
        ("Thresholds", as_text(package.thresholds)),
        *((f"For {key}", as_text(own)) for key, own in package.site_thresholds.items()),
        ("Recipe limits", as_text(recipe.threshold_keys)),
        ("Task", recipe.output.task),
        ("Steps", ", ".join(str(step.__struct_config__.tag) for step in recipe.input.steps)),
        *recipe.metadata.items(),
    ]
    tables.show(("", ""), rows)
    images = counted(len(package.evidence.outcomes), "golden image")
    output.say(f"The package passed the gate on {images}:")
    gate_report.show_figures(package.evidence, recipe)


def report_page(source: PackageSource, package: Package, unpacked: Path) -> bytes:
    """Render the report of a package that was unpacked into a folder."""
    # A report runs the model. Without --report, this command does not load onnxruntime.
    from inspkg.release.contents.report_material import gather_material  # noqa: PLC0415
    from inspkg.reports.report import package_report  # noqa: PLC0415

    return package_report(package, gather_material(source, package, unpacked))


def _cell(key: str, value: object) -> str:
    if value is None:
        return "none"
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    is_hash = key.startswith("files.")
    return output.short_id(str(value)) if is_hash else str(value)
