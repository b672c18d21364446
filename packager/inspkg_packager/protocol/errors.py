"""The errors about carried files and network connections."""

from pathlib import Path

from inspkg_packager.base.errors import BadInput, Refused


class BadDelivery(Refused):
    """A file is not a delivery, or is a damaged delivery."""

    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(
            f"{path} is not a valid delivery. {problem}",
            "Copy the delivery file again. A package alone cannot be installed.",
        )
        self.path = path


class UnencryptedServerAddress(BadInput):
    """An agent would call a server on another PC without encryption."""

    def __init__(self, url: str) -> None:
        super().__init__(
            f"{url} is not encrypted, so anyone on the network could read the models.",
            "Use an https address.",
        )
        self.url = url


class ListeningWithoutTls(BadInput):
    """A server would accept calls from other PCs without encryption."""

    def __init__(self, host: str) -> None:
        super().__init__(
            f"The server would listen on {host} without TLS, so anyone on the network could read "
            "the tokens and the models.",
            "The server needs a TLS certificate and its key.",
        )
        self.host = host
