"""Hints for errors about the workspace, people, sites and backups."""

from inspkg.admin import errors as admin
from inspkg.admin.evidence.errors import NoKeyForEvidence
from inspkg.fleet import errors as fleet
from inspkg.queries.errors import StationNeedsRepair
from inspkg.workspace import errors as workspace
from inspkg_packager.base.errors import InspkgError


def hint(error: InspkgError) -> str | None:
    """Return the command or flag for this error, if it has one."""
    return _workspace_hint(error) or _fleet_hint(error) or _admin_hint(error)


def _workspace_hint(error: InspkgError) -> str | None:
    match error:
        case workspace.RegistryNotFound():
            return (
                "Run `inspkg init`, or add --registry WHERE. "
                "At a line PC, use --station DIR. To check a package file, use --key PEM."
            )
        case workspace.RegistryExists():
            return "To see what it contains, run: inspkg history"
        case workspace.WrongStore():
            return (
                "It was set for `inspkg init` or `inspkg restore`.\n"
                "Only if that store is lost, run: inspkg restore BACKUP --files-only --new-store"
            )
        case workspace.LedgerCutOff():
            return "To resume: inspkg resume\nTo roll back: inspkg rollback --station DIR"
        case workspace.NoKey():
            return "Run: inspkg key show -o key.pem"
        case workspace.RecipeNotFound(last_export=release) if release:
            return f"Run: inspkg show {release} --extract DIR"
        case workspace.RecipeNotFound(name=name, similar=None):
            return f"Run: inspkg new {name} --model FILE"
        case workspace.NoGoldenSet(inspection=inspection):
            return f"Run: inspkg golden set {inspection} TABLE_OR_FOLDER"
        case workspace.NeverExported(inspection=inspection):
            return f"Run: inspkg export {inspection}"
        case workspace.PackageSwapped():
            return "Run: inspkg audit"
    return None


def _fleet_hint(error: InspkgError) -> str | None:
    match error:
        case fleet.Stalled() | fleet.StationUnreachable():
            return "To roll back there, run: inspkg rollback --station DIR"
        case StationNeedsRepair():
            return "To repair it, or to see the next step, run: inspkg status"
        case fleet.SiteHasNoFolder():
            return "For example: inspkg rollback --station DIR"
        case fleet.FolderHasAnotherStation(site=site):
            return f"Run: inspkg site add {site} --dir DIR"
        case fleet.SiteExists(site=site):
            return f"Run: inspkg site remove {site}"
        case fleet.NoAgentWaiting():
            return "Run there: inspkg agent --station DIR --server URL --invitation FILE"
        case fleet.SeveralAgentsWaiting(site=site):
            return f"Run: inspkg site accept {site} --key KEY"
        case fleet.StationNotEnrolled():
            return "To resume, run: inspkg resume FILE"
    return None


def _admin_hint(error: InspkgError) -> str | None:
    match error:
        case NoKeyForEvidence():
            return "If no enrolled key is left, as in an archived registry, add --unsigned."
        case admin.PersonAlreadyEnrolled():
            return "Run: inspkg people replace NAME --key PEM"
        case admin.KeyAlreadyEnrolled():
            return "The owner runs: inspkg key new"
        case admin.NotTheEnrolledKey():
            return "To see who that was, run: inspkg history"
        case admin.BackupRefused():
            return "Run: inspkg audit"
        case admin.RestoreFolderExists():
            return (
                "To choose the folder, add: --registry DIR\n"
                "To repair the stored files and keep all later work, add: --files-only"
            )
        case admin.MayNotResume():
            return "Add: --sign-with recovery.pem"
    return None
