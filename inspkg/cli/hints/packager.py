"""Hints for errors about recipes, packages, keys and stations."""

from inspkg_packager.base.errors import InspkgError
from inspkg_packager.package.errors import SiteNotGiven
from inspkg_packager.protocol.errors import (
    BadDelivery,
    ListeningWithoutTls,
    UnencryptedServerAddress,
)
from inspkg_packager.recipe.errors import NoRejectThreshold, ThresholdInRecipe
from inspkg_packager.signing.errors import KeyEnded, KeyNotEnrolled, NotApproved
from inspkg_packager.station.errors import (
    ActiveFileNotWritten,
    InspectionNotInstalled,
    JournalLost,
    JournalTooShort,
    NeedsUpgrade,
    NothingToRollBackTo,
    OtherInspectionRuns,
    RollbackNeedsName,
    RolledBackBefore,
    SameInspectionRuns,
    StationKeyDamaged,
    TargetDamaged,
    VersionInRollbackName,
)


def hint(error: InspkgError) -> str | None:
    """Return the command or flag for this error, if it has one."""
    return _about_setup(error) or _about_station(error) or _about_switching(error)


def _about_setup(error: InspkgError) -> str | None:
    match error:
        case SiteNotGiven():
            return "Add --site SITE."
        case ThresholdInRecipe():
            return "To set a threshold, run: inspkg threshold set NAME reject=0.5"
        case NoRejectThreshold(inspection=inspection):
            return f"Use your training tool's threshold: inspkg threshold set {inspection} reject=X"
        case KeyNotEnrolled():
            return (
                "To get the file for the admin, run: inspkg key show -o key.pem\n"
                "The admin then runs: inspkg people add NAME --key key.pem --role ROLE"
            )
        case KeyEnded():
            return "The admin runs: inspkg people replace"
        case NotApproved(release=release):
            return f"That person runs: inspkg approve {release}"
        case UnencryptedServerAddress():
            return "If the network itself is protected, you can add --allow-http instead."
        case ListeningWithoutTls():
            return "Add --cert and --cert-key. Behind a proxy that provides TLS, add --allow-http."
    return None


def _about_station(error: InspkgError) -> str | None:
    match error:
        case BadDelivery():
            return "The delivery is the file that `inspkg apply` wrote."
        case JournalLost():
            return (
                "To restore the records, run this where the registry is: inspkg status\n"
                "To reset the site, the engineer runs: inspkg site reset SITE"
            )
        case JournalTooShort(site=site) | StationKeyDamaged(site=site):
            return f"The engineer runs: inspkg site reset {site}"
        case ActiveFileNotWritten(station=station):
            return f'Run: inspkg status --station "{station}"'
        case NeedsUpgrade(site=site, instead=release):
            text = "At the line PC, run: inspkg station upgrade"
            if release:
                text += f"\nOr the engineer runs: inspkg apply {release} --site {site} --again"
            return text
    return None


def _about_switching(error: InspkgError) -> str | None:
    match error:
        case RolledBackBefore():
            return "In that case, add --again."
        case OtherInspectionRuns():
            return (
                "Use --replace to stop it, --add to run both inspections, "
                "or --standby to install the package without starting it."
            )
        case SameInspectionRuns(running=running):
            return f"To replace {running}, leave out --add."
        case RollbackNeedsName():
            return "Run: inspkg rollback NAME"
        case VersionInRollbackName():
            return "To choose a version, add --to VERSION."
        case NothingToRollBackTo(other_inspection=name) if name:
            return f"To inspect {name} instead, run: inspkg changeover {name} --station DIR"
        case TargetDamaged(further_back=release) if release:
            return f"To go back to {release}, add --to {release.version}"
        case InspectionNotInstalled(site=site):
            return f"The engineer runs: inspkg apply PACKAGE --site {site} --standby"
    return None
