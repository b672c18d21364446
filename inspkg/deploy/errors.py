"""The errors of an apply, a rollout, a rollback and a withdrawal."""

from inspkg_packager.base.errors import BadInput, EnvironmentFailure, InspkgError, Refused
from inspkg_packager.base.references import Release


class NoFileToCarry(BadInput):
    """An output path was given for a site that does not get its orders in a file."""

    def __init__(self, site: str, link: str) -> None:
        super().__init__(
            f"{site} gets its orders through its {link}, so there is no file to carry.",
            "An output path is only for a site with no network.",
        )
        self.site = site
        self.link = link


class NoValidApproval(Refused):
    """A package needs an approval, and none of its approvals is valid now."""

    def __init__(self, release: Release, fault: InspkgError) -> None:
        super().__init__(f"{release} has no valid approval. {fault.cause}", fault.next_step)
        self.release = release


class SettingsRolledBack(Refused):
    """A package has a model or a value that the site rolled back in another package."""

    def __init__(self, release: Release, site: str, details: str, earlier: Release | None) -> None:
        super().__init__(
            f"{release} contains something that was rolled back. {details}",
            "If the problem is solved, confirm that you want to apply the package anyway.",
        )
        self.release = release
        self.site = site
        self.earlier = earlier  # the version that ran after the rollback


class LikeRevokedAtSite(Refused):
    """A package differs from a revoked package only in the thresholds of other sites."""

    def __init__(self, site: str, cause: str) -> None:
        super().__init__(
            cause,
            "Change this site's thresholds. If the revocation was only about another site, "
            "confirm that you want to apply the package anyway.",
        )
        self.site = site


class NoAnswerFromAgent(EnvironmentFailure):
    """An agent sent no receipt for an order in time."""

    def __init__(self, site: str, seconds: float) -> None:
        super().__init__(
            f"{site} has not answered in {seconds:g} seconds, so it may NOT have switched.",
            "The order is still valid. The agent gets the order when it next connects. "
            "A rollback at the line PC needs no network.",
        )
        self.site = site
        self.seconds = seconds


class OrderNoLongerValid(Refused):
    """An order will never be carried out, because something changed after it was signed."""

    def __init__(self, site: str, why: str) -> None:
        super().__init__(f"The order for {site} is no longer valid: {why}.")
        self.site = site


class OrderDeclined(Refused):
    """An agent received an order, and its station refused the order."""

    def __init__(self, site: str, cause: str) -> None:
        super().__init__(f"{cause} {site} is unchanged.")
        self.site = site


class OtherOrderPending(Refused):
    """A rollback would undo another package than the one that the person saw in the preview."""

    def __init__(self, release: Release, site: str) -> None:
        super().__init__(
            f"{site} has an order for {release}, and has not answered it yet.",
            "Name the package that you want to roll back.",
        )
        self.release = release
        self.site = site


class RolloutBlocked(Refused):
    """One site has rolled a package back or withdrawn it, so no site gets the package."""

    def __init__(self, site: str, cause: str) -> None:
        super().__init__(
            cause,
            "No site got an order. If the problem is solved, confirm that you want to apply the "
            f"package anyway. Otherwise, leave {site} out of the rollout.",
        )
        self.site = site


class NoSiteLeft(BadInput):
    """All the chosen sites are also among the sites to leave out."""

    def __init__(self) -> None:
        super().__init__("No site is left, because all the chosen sites are also excluded.")
