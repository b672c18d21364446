"""Hints for errors about releases, measurements and line results."""

from inspkg.cli import output
from inspkg.measure import errors as measure
from inspkg.monitor import errors as monitor
from inspkg.release import errors as release
from inspkg_packager.base.errors import InspkgError


def hint(error: InspkgError) -> str | None:
    """Return the command or flag for this error, if it has one."""
    match error:
        case release.ChangedByCompromisedKey(inspection=name, what=what, site=site):
            command = "threshold set" if what == "thresholds" else "golden set"
            again = output.command(*command.split(), name, *_site_option(site))
            again += " KEY=VALUE" if what == "thresholds" else ""
            return f"Run: inspkg audit\nThen run: {again}"
        case release.MeaningSaysNo():
            return "To say no, run: inspkg decline PACKAGE"
        case release.DeclineOfOwnWork(release=package):
            return f"Run: {output.command('revoke', str(package), reason=True)}"
        case release.NoChangeToAccept(patterns=[pattern, *_]):
            return f"Add --site {pattern}."
        case release.ThresholdsOverdue(overdue=[first, *_]):
            words = ("threshold", "set", first.inspection, *_site_option(first.site))
            ending = f"{first.name}=none" if first.site else f"{first.name}=VALUE"
            return (
                f"To end it, run: {output.command(*words, ending, reason=True)}\n"
                f"To extend it, run: {output.command(*words, '--until', 'DATE', reason=True)}"
            )
        case release.NewModelNotConfirmed(last=last):
            return f"Add --new-model, or run: inspkg show {last} --extract DIR"
        case release.ChangedDuringGate(inspection=name):
            return f"Run: inspkg history {name}"
        case release.VersionWasExported(path=path):
            return f"The admin runs: {output.command('resume', path, reason=True)}"
        case release.NoImageNamed():
            return "Give IMAGE names, or add --all."
        case release.GateRunNeeded(inspection=name):
            return f"Run: inspkg gate {name}"
        case measure.ThresholdsPerClass(inspection=name, names=keys):
            removals = (f"{key}=none" for key in keys)
            return f"Run: {output.command('threshold', 'set', name, *removals, reason=True)}"
        case monitor.NoSummaries(inspection=name):
            return f"To import, run: inspkg summarize {name} LOG"
        case monitor.NoGoldenScores(inspection=name):
            return f"Add --baseline, or run: inspkg export {name}"
        case monitor.RowsWithoutPackage(site=None):
            return "Give --package NAME@VERSION or --site SITE."
        case monitor.RowsWithoutPackage():
            return "Give --package NAME@VERSION."
        case monitor.RowsWithoutInspection():
            return "Give --name NAME."
        case monitor.RowsWithoutSite():
            return "Give --site SITE."
        case monitor.TooManyItemsToJudge():
            return "Use --since, --until or --site."
        case monitor.RoleNeeded():
            return "Add --role."
        case monitor.RoleDiffers():
            return "Leave out --role."
    return None


def _site_option(site: str | None) -> tuple[str, ...]:
    return ("--site", site) if site else ()
