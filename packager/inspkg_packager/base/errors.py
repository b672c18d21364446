"""The three ways a command fails. Each names its cause and, where there is one, the next step."""

from collections.abc import Iterator
from contextlib import contextmanager


class InspkgError(Exception):
    """Base of every error that inspkg raises on purpose."""

    def __init__(self, cause: str, next_step: str = "") -> None:
        super().__init__(cause, next_step)
        self.cause = cause
        self.next_step = next_step

    def __str__(self) -> str:
        return f"{self.cause} {self.next_step}".strip()


class Refused(InspkgError):
    """The gate, a verification or a rule said no."""


class NeedsNewerInspkg(Refused):
    """Something is intact, but uses a format or a key that this version does not know."""

    def __init__(self, what: str, unknown: str) -> None:
        super().__init__(
            f"{what} needs a newer inspkg: this version does not know {unknown}.",
            "Upgrade inspkg on this PC.",
        )
        self.args = (what, unknown)  # so that it can cross between processes
        self.unknown = unknown


class BadInput(InspkgError):
    """A file or an argument is not what it has to be."""


class EnvironmentFailure(InspkgError):
    """A disk, a share or the database let us down."""


@contextmanager
def needing_server_extra(what: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise EnvironmentFailure(
            f"{what} needs {error.name}, which comes with inspkg's `server` extra.",
            'In a clone of inspkg: pip install ".[server]"',
        ) from error
