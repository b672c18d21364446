"""Errors about people and their keys, backups, and resuming after a restore."""

from collections.abc import Mapping
from pathlib import Path

from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.text import listing


class PersonAlreadyEnrolled(Refused):
    """A name, or one that looks the same, already has a key."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"{name} is already enrolled.", "To give this person a new key, replace their key."
        )
        self.name = name


class KeyAlreadyEnrolled(Refused):
    """A key cannot be enrolled a second time."""

    def __init__(self, owner: str) -> None:
        super().__init__(
            f"That key is already enrolled for {owner}.",
            "The name and the role of a key never change. Its owner must create a new key.",
        )
        self.owner = owner


class NotTheEnrolledKey(Refused):
    """The key to confirm is not the one that the registry has for the person."""

    def __init__(self, name: str, enrolled: str, given: str) -> None:
        super().__init__(
            f"The key that is enrolled for {name} is {enrolled[:12]}, but you gave {given[:12]}.",
            "Ask the admin who replaced the key.",
        )
        self.name = name
        self.enrolled = enrolled
        self.given = given


class SeveralKeys(BadInput):
    """A name does not say which of a person's keys was stolen."""

    def __init__(self, name: str, since: int, statuses: Mapping[str, str]) -> None:
        keys = listing(f"{key[:12]} ({status})" for key, status in statuses.items())
        super().__init__(
            f"{name} has had several keys since entry {since}.",
            f"Give the id of the stolen key instead of the name: {keys}.",
        )
        self.name = name
        self.since = since
        self.statuses = statuses


class BackupRefused(Refused):
    """A ledger that fails its audit is not backed up."""

    def __init__(self, problem: str) -> None:
        super().__init__(
            f"The ledger is damaged, so no backup was made. {problem}",
            "Audit the registry to see all problems.",
        )
        self.problem = problem


class BackupDamaged(Refused):
    """A file is not a backup, or its ledger fails the audit."""

    def __init__(self, file: str | Path, detail: str) -> None:
        super().__init__(f"{file} is not a valid backup. {detail}")
        self.file = file
        self.detail = detail


class RestoreFolderExists(BadInput):
    """A backup is never restored over an existing folder."""

    def __init__(self, folder: Path) -> None:
        super().__init__(
            f"{folder} already exists.", "Move this folder away, or restore to another folder."
        )
        self.folder = folder


class MayNotResume(Refused):
    """The key in use does not have the right to resume the registry."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            cause, "If your key changed after the backup, first resume with the recovery key."
        )
