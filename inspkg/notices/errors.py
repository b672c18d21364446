"""Errors about notices. They name an address by its position, because its text is a secret."""

from pathlib import Path

from inspkg_packager.base.errors import BadInput, EnvironmentFailure


class BadAddress(BadInput):
    """The text is not an address that notices can be sent to."""

    def __init__(self, position: int) -> None:
        super().__init__(
            f"Address {position} is not valid. It is not shown here, because it may have a secret.",
            "Write mail as mailtos://USER:PASSWORD@SERVER?from=SENDER&to=RECIPIENT, and a webhook "
            "as jsons://SERVER/PATH. For Teams or Slack, give the link of the channel's webhook.",
        )
        self.position = position


class SeveralRecipients(BadInput):
    """One address has several recipients, so nobody could tell which of them got a notice."""

    def __init__(self, position: int) -> None:
        super().__init__(
            f"Address {position} has several recipients. If one of them failed, the others would "
            "get the same notice again at every check.",
            "Give one address for each recipient, or send to a mailing list.",
        )
        self.position = position


class AlreadyNotifying(EnvironmentFailure):
    """Another process is using the same outbox."""

    def __init__(self, holder: str) -> None:
        super().__init__(
            f"Another process already sends the notices of this registry. {holder}",
            "Give all addresses to one process.",
        )


class OutboxDamaged(EnvironmentFailure):
    """The file that says what was already sent cannot be understood."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is damaged, or comes from a newer inspkg. It says which notices were sent.",
            "Delete the file. The problems that are still open will then be sent again.",
        )
        self.path = path
