"""The three ways in which a command fails. Each error has a cause, and may have a next step."""

from collections.abc import Iterator
from contextlib import contextmanager


class InspkgError(Exception):
    """The base of every error that inspkg raises on purpose."""

    def __init__(self, cause: str, next_step: str = "") -> None:
        super().__init__(cause, next_step)
        self.cause = cause
        self.next_step = next_step

    def __str__(self) -> str:
        return f"{self.cause} {self.next_step}".strip()

    def __reduce__(self) -> tuple[object, ...]:
        # Pickling would call `__init__` with `args`, but a subclass takes its own arguments.
        return _rebuild, (type(self), self.args), self.__dict__


def _rebuild(kind: type[InspkgError], args: tuple[object, ...]) -> InspkgError:
    return kind.__new__(kind, *args)


class Refused(InspkgError):
    """The gate, a verification or a rule did not allow the action."""


class NeedsNewerInspkg(Refused):
    """A document is not damaged, but uses a format or a key that this version does not know."""

    def __init__(self, what: str, unknown: str) -> None:
        super().__init__(
            f"{what} needs a newer inspkg: this version does not know {unknown}.",
            "Upgrade inspkg on this PC.",
        )
        self.unknown = unknown


class BadInput(InspkgError):
    """A file or an argument is not valid."""


class EnvironmentFailure(InspkgError):
    """A disk, a network share or the database failed."""


@contextmanager
def needing_extra(extra: str, what: str) -> Iterator[None]:
    """Turn a failed import inside the block into advice to install an optional extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise EnvironmentFailure(
            f"{what} needs {error.name}, which is part of inspkg's optional `{extra}` extra.",
            f'In the folder with the inspkg source code, run: uv tool install ".[{extra}]"\n'
            f'If you installed inspkg with pip, run: pip install ".[{extra}]"',
        ) from error
