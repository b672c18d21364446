"""Turns a typed error into the flag or command that a person at a terminal needs next.

An error says what is wrong in words that also fit a web page or a Python program. Each module here
has the hints for the errors of one subject, and imports nothing heavy.
"""

from collections.abc import Iterator

from inspkg.cli.hints import admin, deploy, gates, line, packager, registry, release
from inspkg_packager.base.errors import BadInput, EnvironmentFailure, InspkgError, Refused

_SUBJECTS = (packager, gates, registry, release, deploy, admin, line)


def next_step(error: InspkgError) -> str:
    """Return the error's own advice, followed by the command or flag for it if there is one."""
    hints = (subject.hint(each) for each in _with_causes(error) for subject in _SUBJECTS)
    hint = next(filter(None, hints), "")
    return "\n".join(filter(None, (error.next_step, hint)))


def describe(error: Exception) -> str:
    """Return an error with its hint as one line, for a note or a log."""
    if not isinstance(error, InspkgError):
        return str(error)
    return " ".join([error.cause, *next_step(error).splitlines()])


def type_name(error: InspkgError) -> str:
    """Return the name of the most specific type among an error and its causes."""
    general = (Refused, BadInput, EnvironmentFailure)
    specific = (each for each in _with_causes(error) if type(each) not in general)
    return type(next(specific, error)).__name__


def _with_causes(error: BaseException | None) -> Iterator[InspkgError]:
    while isinstance(error, InspkgError):
        yield error
        error = error.__cause__
