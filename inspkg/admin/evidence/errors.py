"""Errors about evidence files."""

from inspkg_packager.base.errors import Refused


class RecordsMissing(Refused):
    """A station's chain of records has a hole in the period."""

    def __init__(self, site: str, what: str) -> None:
        super().__init__(
            f"The journal of {site} is not complete for this period: {what}.",
            "Import the station's receipts, or choose a period without the missing records.",
        )
        self.site = site


class NoKeyForEvidence(Refused):
    """The person who writes an evidence file has no key that the registry accepts."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"You cannot sign an evidence file. {cause}",
            "Ask an admin to enroll your key. The operator role is enough.",
        )


def require(condition: object, otherwise: str) -> None:
    """Refuse with this cause unless the condition is true."""
    if not condition:
        raise Refused(otherwise)
