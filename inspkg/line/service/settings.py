"""Holds the settings of the station service, and refuses those that are not safe."""

from dataclasses import dataclass, field
from pathlib import Path

from inspkg.line.inspecting.recorder import LogSettings
from inspkg.line.inspecting.spares import SPARE_MB
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.names import person_name
from inspkg_packager.protocol.network import LOOPBACK, is_loopback

PORT = 8750
WAIT_MS = 2000
_SECRET_CHARACTERS = 20


@dataclass(frozen=True, kw_only=True)
class PlcSecurity:
    """The certificate of the OPC UA server, and its only user."""

    certificate: Path
    key: Path
    user: str
    password: str = field(repr=False)

    def __post_init__(self) -> None:
        person_name(self.user)  # The journal names the user.
        _check_secret(self.password, "password")


@dataclass(frozen=True, kw_only=True)
class PlcSettings:
    """How PLCs reach the service over OPC UA."""

    port: int
    host: str = LOOPBACK
    security: PlcSecurity | None = None

    def __post_init__(self) -> None:
        if not is_loopback(self.host) and not self.security:
            raise BadInput(
                f"Other computers could reach the OPC UA server at {self.host}, and could change "
                "the product. So the server needs a certificate and a user."
            )


@dataclass(frozen=True, kw_only=True)
class ServiceSettings:
    """What the service runs, and how it is reached. All paths are absolute."""

    station: Path
    name: str | None = None
    logs: LogSettings | None = None
    watch: Path | None = None
    host: str = LOOPBACK
    port: int = PORT
    tls: tuple[Path, Path] | None = None  # a certificate and its key
    token: str | None = field(default=None, repr=False)
    wait_seconds: float = WAIT_MS / 1000
    spare_mb: float = SPARE_MB
    plc: PlcSettings | None = None

    def __post_init__(self) -> None:
        if not is_loopback(self.host) and not (self.tls and self.token):
            raise BadInput(
                f"Other computers could reach the service at {self.host}, and could roll the "
                "station back. So the service needs a certificate and a token."
            )
        if self.token is not None:
            _check_secret(self.token, "token")
        if self.watch:
            self._check_watched(self.watch)

    def _check_watched(self, watched: Path) -> None:
        for own in (self.station, self.logs and self.logs.folder):
            if own and own.resolve().is_relative_to(watched.resolve()):
                raise BadInput(
                    f"The watched folder contains {own}, so the service would inspect its own "
                    "files.",
                    "Watch a folder that only the camera writes to.",
                )


def _check_secret(secret: str, what: str) -> None:
    if len(secret) < _SECRET_CHARACTERS or not (secret.isascii() and secret.isprintable()):
        raise BadInput(
            f"The {what} must be one line with at least {_SECRET_CHARACTERS} ASCII characters.",
            "Save its file as UTF-8.",
        )
