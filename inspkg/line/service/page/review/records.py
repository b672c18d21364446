"""Defines what the REVIEW queue stores."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from inspkg.line.service.page.parts import Part
from inspkg_packager.package.figures import Label
from inspkg_packager.recipe.inputs import ImageSpec


class FrameFile(Struct, frozen=True, kw_only=True):
    """The exact frame of one view, in a file beside its record."""

    name: Annotated[str, Meta(pattern=r"^[\d-]+\.\d+\.[a-z]+$")]
    sha256: str


class Verdict(Struct, frozen=True, kw_only=True):
    """What a person has decided for a whole part."""

    label: Label
    by: str  # the name that was given, which is not verified
    time: datetime


class Queued(Struct, frozen=True, kw_only=True):
    """One REVIEW part. It waits until it has a verdict."""

    part: Part
    site: str
    image: ImageSpec  # so that the frames can be shown after their package was deleted
    files: list[FrameFile]  # in the order of the part's views
    verdict: Verdict | None = None


class Losses(Struct, frozen=True, kw_only=True):
    """The parts that the queue has dropped between two times."""

    since: datetime
    last: datetime
    not_kept: int = 0  # They never came into the queue.
    deleted: int = 0  # They had a verdict, and had to make room.
