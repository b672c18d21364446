"""The refusals about keys, roles, approvals and revoked packages."""

from inspkg_packager.base.errors import Refused
from inspkg_packager.base.references import Release


class KeyNotEnrolled(Refused):
    """A key is not known in this registry."""

    def __init__(self, key_id: str) -> None:
        super().__init__(
            f"Key {key_id[:12]} is not enrolled in this registry.",
            "If the key should be trusted, an admin can enroll it.",
        )
        self.key_id = key_id


class KeyEnded(Refused):
    """A key is retired or compromised, or was never valid. `state` says which."""

    def __init__(self, person: str, state: str) -> None:
        super().__init__(
            f"This key of {person} is {state}.",
            f"An admin can enroll a new key for {person}.",
        )
        self.person = person


class KeyCompromised(Refused):
    """Something was signed with a key while that key was compromised."""

    def __init__(self, what: str, person: str) -> None:
        super().__init__(f"{what} was signed with {person}'s key while that key was compromised.")
        self.person = person


class MissingRole(Refused):
    """A person's role does not allow an action."""

    def __init__(self, person: str, role: str, needed: str) -> None:
        super().__init__(f"{person} has the {role} role, but this action needs {needed}.")
        self.person = person
        self.role = role


class BadUpdate(Refused):
    """A trust update does not follow from the updates that are already known."""


class PackageRevoked(Refused):
    """A package is revoked, or makes the same decisions as a revoked package."""

    def __init__(self, release: Release, reason: str) -> None:
        super().__init__(
            f'{release} is revoked: "{reason}".',
            "Change the model or a threshold, and export a new version.",
        )
        self.release = release
        self.reason = reason


class NotApproved(Refused):
    """A package does not have the approval that the registry requires."""

    def __init__(self, release: Release, exporter: str) -> None:
        super().__init__(
            f"{release} has no valid approval, and this registry requires an approval.",
            f"An approver, engineer or admin other than {exporter} must approve the package.",
        )
        self.release = release
        self.exporter = exporter


class ApprovalMismatch(Refused):
    """An approval names another registry, package or person."""

    def __init__(self, release: Release, approver: str) -> None:
        super().__init__(f"The approval was not given by {approver} for {release}.")
        self.release = release
        self.approver = approver


class SelfApproval(Refused):
    """The person who exported a package also approved it."""

    def __init__(self, release: Release, person: str) -> None:
        super().__init__(f"{person} exported {release}, so someone else must approve it.")
        self.release = release
        self.person = person
