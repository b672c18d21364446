"""Hints for errors about applying, rolling out and rolling back."""

from inspkg.deploy.errors import (
    LikeRevokedAtSite,
    NoAnswerFromAgent,
    NoFileToCarry,
    NoSiteLeft,
    OtherOrderPending,
    RolloutBlocked,
    SettingsRolledBack,
)
from inspkg_packager.base.errors import InspkgError


def hint(error: InspkgError) -> str | None:
    """Return the command or flag for this error, if it has one."""
    match error:
        case NoFileToCarry():
            return "Leave out -o."
        case SettingsRolledBack(earlier=earlier) if earlier:
            return (
                "To confirm, add --again.\nTo use the earlier values instead, run: "
                f"inspkg threshold set {earlier.inspection} --from {earlier}"
            )
        case SettingsRolledBack() | LikeRevokedAtSite():
            return "To confirm, add --again."
        case NoAnswerFromAgent():
            return (
                "To see whether the site has switched, run: inspkg status\n"
                "At the line PC, you can run: inspkg rollback --station DIR"
            )
        case OtherOrderPending(site=site):
            return f"Run: inspkg rollback --package PACKAGE --site {site}"
        case RolloutBlocked(site=site):
            return f"Add --again, or add --except {site}"
        case NoSiteLeft():
            return "Check --site and --except."
    return None
