"""The errors about a station: its journal, its orders, its rollbacks and its changeovers."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

from inspkg_packager.base.errors import BadInput, EnvironmentFailure, Refused
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing, suggestion
from inspkg_packager.base.times import when

# The station's folder


class NotAStation(BadInput):
    """A folder has no journal."""

    def __init__(self, folder: Path) -> None:
        super().__init__(
            f"{folder} is not a station's folder, or cannot be reached.",
            "A station's folder contains the file active.json and the folder journal.",
        )
        self.folder = folder


class JournalLost(Refused):
    """A journal is so damaged that it is not known what the station runs."""

    def __init__(self, station: Path, what: str) -> None:
        super().__init__(
            f"The journal in {station} is damaged, and {what}.",
            "If the registry can reach this folder, the registry can restore the records that it "
            "has. Otherwise an engineer must reset the site.",
        )
        self.station = station


class JournalTooShort(Refused):
    """The registry has more of a station's records than the station itself."""

    def __init__(self, site: str, registry_has: int, station_has: int) -> None:
        super().__init__(
            f"The registry has journal records up to number {registry_has}, but this station's "
            f"journal ends at number {station_has}. The station was restored from an old copy, "
            "or is a clone.",
            "Bring the station's receipts to an engineer, who must reset the site.",
        )
        self.site = site
        self.registry_has = registry_has
        self.station_has = station_has


class StationKeyDamaged(Refused):
    """A station cannot sign a record, because its key file is missing or wrong."""

    def __init__(self, path: Path, site: str) -> None:
        super().__init__(
            f"{path} is damaged or is not this station's key, so nothing can be recorded here.",
            "Restore this file from a backup. Otherwise an engineer must reset the site.",
        )
        self.path = path
        self.site = site


class Overtaken(EnvironmentFailure):
    """Another command wrote the next journal record first."""


class ActiveFileNotWritten(EnvironmentFailure):
    """A switch is in the journal, but active.json still shows the earlier state."""

    def __init__(self, path: Path, problem: str | None) -> None:
        super().__init__(
            f"The change is in the journal, but {path} could not be replaced ({problem}). "
            "A line program that reads this file is NOT switched.",
            "Close the program that has the file open, or free some disk space. "
            "Then check the station's status, which finishes the switch.",
        )
        self.station = path.parent


class PruningNotPermitted(EnvironmentFailure):
    """This account may not delete the files of a package."""

    def __init__(self, folder: Path) -> None:
        super().__init__(
            f"Your account may not delete the files in {folder}. Nothing was deleted.",
            "Ask an administrator to give the operators write permission for every folder of "
            "the station.",
        )
        self.folder = folder


class PruningIncomplete(EnvironmentFailure):
    """Some old packages could not be deleted. On Windows, a program may have their files open."""

    def __init__(self, failures: Sequence[OSError]) -> None:
        self.paths = [f"{error.filename} ({error.strerror})" for error in failures]
        super().__init__(
            f"All old packages were deleted, except for {listing(self.paths, 3)}.",
            "Close every program that has those files open, and then prune again.",
        )


class PathTooLong(EnvironmentFailure):
    """A file of a package would have a longer path than Windows programs can open."""

    def __init__(self, path: Path, limit: int) -> None:
        super().__init__(
            f"The path {path} would have {len(str(path))} characters. Windows allows {limit}.",
            "Move the station to a folder with a shorter path, or give the model's files shorter "
            "names.",
        )
        self.path = path


class CannotReplaceFile(EnvironmentFailure):
    """A damaged file of a package is open in a program, or is protected."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is damaged, and cannot be replaced now.",
            "Close every program that has this file open, and check that your account may change "
            "it. Then apply the package again.",
        )
        self.path = path


class NeedsUpgrade(Refused):
    """An action would stop the older inspkg at a line PC.

    `instead` is the package that an engineer can apply to get the same result.
    """

    def __init__(self, site: str, what: str, instead: Release | None = None) -> None:
        advice = "Upgrade the station at its line PC, with this version of inspkg."
        if instead:
            advice += f" Or an engineer can apply {instead} again."
        super().__init__(
            f"{what} needs station format 2, but {site} still has format 1. Nothing was changed.",
            advice,
        )
        self.site = site
        self.instead = instead


class OlderProgramRunning(Refused):
    """A station cannot be upgraded while a line program with an older inspkg uses it."""

    def __init__(self, programs: Iterable[str]) -> None:
        super().__init__(
            f"A line program that reads only format 1 is running here: {listing(programs)}.",
            "Upgrade inspkg in that program, and restart the program. Then upgrade the station.",
        )


# Orders


class WrongStation(Refused):
    """A delivery or an order was made for another station."""


class OrderAlreadyUsed(Refused):
    """A station has already answered this order, or a later one."""

    def __init__(self, site: str) -> None:
        super().__init__(f"{site} has already received this order, or a later order.")
        self.site = site


class OrderOutdated(Refused):
    """An order would undo a switch that the registry did not know about."""

    def __init__(self, site: str, event: str) -> None:
        super().__init__(
            f"{site} {event} after this order was made.",
            f"First give the station's receipts to the registry. Find out why the site {event}. "
            "Then make a new order.",
        )
        self.site = site


class UpdatesMissing(Refused):
    """An order arrived without the trust updates that the registry had when it was made."""

    def __init__(self) -> None:
        super().__init__("The order came without the updates that belong to it.")


class WrongPackage(Refused):
    """An order names one package, but the station would start another."""


class RolledBackBefore(Refused):
    """A site has rolled back this package, or a package that makes the same decisions."""

    def __init__(
        self,
        release: Release,
        site: str,
        *,
        rolled_back: Release,
        who: str,
        time: datetime,
        reason: str,
    ) -> None:
        cause = f'{who} rolled back {rolled_back} at {site} on {when(time)}: "{reason}".'
        if release != rolled_back:
            cause = f"{release} has the same model and thresholds as {rolled_back}. {cause}"
        super().__init__(cause, "Apply this package again only if that problem is solved.")
        self.release = release
        self.site = site
        self.rolled_back = rolled_back


class OtherInspectionRuns(Refused):
    """An order does not say what happens to the other inspections that run at its site."""

    def __init__(self, site: str, inspections: Sequence[str]) -> None:
        super().__init__(
            f"{site} runs another inspection: {listing(inspections)}.",
            "Choose what must happen to that inspection.",
        )
        self.site = site
        self.inspections = inspections


class SameInspectionRuns(Refused):
    """An order would run two versions of one inspection at the same time."""

    def __init__(self, site: str, running: Release, release: Release) -> None:
        super().__init__(
            f"{site} runs {running}. {release} cannot run at the same time, because both are "
            "versions of one inspection.",
            "A new version can only replace the running version.",
        )
        self.site = site
        self.running = running


# Rollbacks and changeovers


class NothingRuns(Refused):
    """A station has not started any package."""

    def __init__(self, site: str) -> None:
        super().__init__(f"Nothing runs at {site} yet.")
        self.site = site


class InspectionNotNamed(BadInput):
    """A station runs several inspections, and none of them was named."""

    def __init__(self, site: str, running: Iterable[str]) -> None:
        super().__init__(
            f"{site} runs several inspections: {listing(running)}.",
            "Name the one that you mean.",
        )
        self.site = site


class RollbackNeedsName(InspectionNotNamed):
    """A rollback does not say which of several inspections it is for."""


class VersionInRollbackName(BadInput):
    """A rollback was given NAME@VERSION in place of the name of an inspection."""

    def __init__(self, name: str) -> None:
        super().__init__(f"Give only the name of the inspection, not {name}.")
        self.name = name


class InspectionNotRunning(Refused):
    """A station does not run the named inspection."""

    def __init__(self, site: str, name: str, running: Iterable[str]) -> None:
        super().__init__(f"{site} does not run {name}.", suggestion(name, running))
        self.site = site
        self.name = name


class InspectionNotInstalled(Refused):
    """A station has no package of the inspection that a changeover would start."""

    def __init__(self, site: str, name: str, installed: Iterable[str]) -> None:
        advice = f"{suggestion(name, installed)} An engineer can install {name} on standby."
        super().__init__(f"{name} is not installed at {site}.", advice.strip())
        self.site = site
        self.name = name


class NoUsableVersion(Refused):
    """Every version of the inspection that a changeover would start is blocked."""

    def __init__(self, site: str, name: str) -> None:
        super().__init__(
            f"{site} has no version of {name} that it may start. Each version is blocked or "
            "deleted, or has the same model and thresholds as a package that was rolled back.",
            "Nothing was switched. Call an engineer, who can apply a package.",
        )
        self.site = site
        self.name = name


class NothingToRollBackTo(Refused):
    """The running package has no usable earlier version.

    `other_inspection` is an inspection that a changeover could start instead.
    """

    def __init__(self, site: str, running: Release, other_inspection: str | None) -> None:
        super().__init__(
            f"{site} has no version before {running} that it can go back to.",
            f"{running} keeps running. Call an engineer, who can apply another package. "
            "A rollback skips each version that was rolled back before, blocked or deleted.",
        )
        self.site = site
        self.running = running
        self.other_inspection = other_inspection


class CannotRollBackToVersion(Refused):
    """A rollback names a version that is not one of the usable earlier versions."""

    def __init__(
        self, site: str, running: Release, version: int, earlier: Sequence[Release]
    ) -> None:
        advice = "The site has no earlier version that it can go back to."
        if earlier:
            advice = f"The site can go back to: {listing(earlier)}."
        super().__init__(f"{site} runs {running} and cannot go back to version {version}.", advice)
        self.site = site
        self.version = version
        self.earlier = earlier


class SwitchedBySomeoneElse(Refused):
    """A station switched after a person looked at it, and before that person's rollback."""

    def __init__(self, site: str, running: Sequence[Release]) -> None:
        super().__init__(
            f"Someone else has just switched {site} to {listing(running)}.",
            "Nothing was rolled back. Repeat the rollback only if you also want to undo that "
            "switch.",
        )
        self.site = site
        self.running = running


class ChangeoverNotAsPreviewed(Refused):
    """A changeover would no longer do what a person saw in its preview."""

    def __init__(self, site: str, would_run: Sequence[Release]) -> None:
        super().__init__(
            f"Someone has just changed {site}. The changeover would now run {listing(would_run)}.",
            "Nothing was switched. If you want this result, repeat the changeover.",
        )
        self.site = site
        self.would_run = would_run


class TargetDamaged(Refused):
    """The package that a rollback or a changeover would start failed verification.

    `further_back` is the next version that a rollback could go to.
    """

    def __init__(self, damage: str, otherwise: str, further_back: Release | None = None) -> None:
        super().__init__(
            f"{damage} Nothing was switched.",
            f"If someone added a file to that folder, remove the file. Otherwise {otherwise}.",
        )
        self.further_back = further_back
