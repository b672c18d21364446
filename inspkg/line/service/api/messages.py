"""Defines the queries, bodies and answers of the calls. The OpenAPI description comes from here."""

from typing import Annotated, Literal, Self

from msgspec import Meta, Struct
from msgspec.structs import asdict

from inspkg.line.inspecting.loaded_release import Result
from inspkg.line.service.outcomes import Inspected
from inspkg_packager.base import limits
from inspkg_packager.base.documents import Sha256
from inspkg_packager.protocol.orders import Changeover
from inspkg_packager.recipe.thresholds import Decision

Label = Annotated[str, Meta(max_length=limits.LABEL_CHARACTERS)]
Size = Annotated[int, Meta(ge=1, le=limits.SERVICE_BYTES)]
PixelFormat = Literal["mono8", "mono16", "rgb8", "rgb16", "bgr8", "bgr16", "rgba8", "bgra8"]


class RawPixels(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Describes a body that has only pixels, row by row from the top."""

    width: Annotated[Size, Meta(description="For raw pixels: the number of pixels in a row.")]
    height: Annotated[Size, Meta(description="For raw pixels: the number of rows.")]
    pixels: Annotated[
        PixelFormat, Meta(description="For raw pixels: the format. 16 bits are little-endian.")
    ]
    stride: Annotated[
        Size | None, Meta(description="For raw pixels: the bytes in a row, if rows are padded.")
    ] = None


class PartQuery(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """What a sender may say about a part."""

    part: Annotated[Label | None, Meta(description="The part's name, for the log.")] = None
    lot: Annotated[Label | None, Meta(description="The lot or serial number, for the log.")] = None
    inspection: Annotated[
        Label | None, Meta(description="If another inspection runs, the answer is ERROR.")
    ] = None


class ImageQuery(PartQuery, frozen=True, kw_only=True):
    """What a sender may say about one image."""

    view: Annotated[Label | None, Meta(description="The view that the image shows.")] = None


class ImageAnswer(Result, frozen=True, kw_only=True):
    """The decision for one image. Pass a part only if the decision is exactly OK."""

    image: None = None  # `run --json` has the image's file here.
    part: str | None = None
    view: str | None = None
    lot: str | None = None
    is_partial: bool = False  # The part may have other views, so it is not decided.
    busy: bool = False

    @classmethod
    def of(cls, inspected: Inspected, *, busy: bool = False) -> Self:
        """Return the answer for one image."""
        outcome = inspected.outcome
        result = inspected.views[0][1] if inspected.views else None
        return cls(
            **asdict(result or Result(outcome.decision, error=outcome.error)),
            part=outcome.part,
            view=outcome.view,
            lot=outcome.lot,
            is_partial=outcome.is_partial,
            busy=busy,
        )


class PartAnswer(Struct, frozen=True, kw_only=True):
    """The decision for one part. One package has decided all its views."""

    decision: Decision
    score: float | None  # of the view that decided, as is the defect
    defect: str | None
    error: str | None
    part: str | None
    lot: str | None
    inspection: str | None
    version: int | None
    sha256: str | None
    views: dict[str, Result]
    busy: bool

    @classmethod
    def of(cls, inspected: Inspected, *, busy: bool = False) -> Self:
        """Return the answer for one part."""
        outcome = inspected.outcome
        return cls(
            decision=outcome.decision,
            score=outcome.score,
            defect=outcome.defect,
            error=outcome.error,
            part=outcome.part,
            lot=outcome.lot,
            inspection=outcome.inspection,
            version=outcome.version,
            sha256=outcome.sha256,
            views={frame.view or "": result for frame, result in inspected.views},
            busy=busy,
        )


class RollbackRequest(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Asks for a rollback. With `sha256`, it is refused unless that package runs."""

    reason: str
    by: str | None = None
    name: str | None = None
    to: int | None = None
    sha256: Sha256 | None = None


class ChangeoverRequest(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Asks for a changeover. With `sha256`, it is refused unless that package would start."""

    name: str
    reason: str
    by: str | None = None
    mode: Changeover | None = None
    sha256: Sha256 | None = None


class Failure(Struct, frozen=True, kw_only=True):
    """The answer to any other request that has failed."""

    decision: Literal["ERROR"] = "ERROR"  # A program with a wrong address must not pass a part.
    error: str
    next_step: str
