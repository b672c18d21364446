"""Defines the members of an evidence file, and contents.json, which its writer signs."""

from typing import Annotated, ClassVar, Self

from msgspec import Meta

from inspkg_packager.base.documents import Dated, Document, Sha256, Time
from inspkg_packager.base.references import Head, Release
from inspkg_packager.package.evidence import Evidence
from inspkg_packager.package.figures import Rate, Unit
from inspkg_packager.signing.signed import Signable

FORMAT = 1

CONTENTS = "contents.json"
SIGNATURE = "contents.sig"
ENTRIES = "entries.jsonl"
REPORT = "report.html"


def gate_member(digest: str) -> str:
    """Return the name of the member that has the gate run with this hash."""
    return f"gate/{digest}.json"


class GateFigures(Document, frozen=True):
    """The main figures of a gate run, without the groups, which may name other lines."""

    model_files: dict[str, Sha256]  # that were measured
    unit: Unit
    escapes: Rate
    false_rejects: Rate
    reviews: Rate
    errors: Rate
    caveats: tuple[str, ...]

    @classmethod
    def of(cls, run: Evidence, model_files: dict[str, Sha256]) -> Self:
        """Take the figures in the unit that the gate's limits apply to."""
        figures = run.figures[0]
        return cls(
            model_files=model_files,
            unit=figures.unit,
            escapes=figures.escapes,
            false_rejects=figures.false_rejects,
            reviews=figures.reviews,
            errors=figures.errors,
            caveats=run.caveats,
        )


class ExportExtract(Dated, frozen=True):
    """The part of an export entry that concerns one site."""

    entry: int
    time: Time
    signer: Sha256
    reason: str
    thresholds: dict[str, float]
    recipe_keys: dict[str, float]
    gate_run: Sha256


class PackageExtract(Document, frozen=True):
    """What the registry knows about a package that ran in the period."""

    release: Release
    export: ExportExtract | None  # None if the entry was lost in a restore
    figures: GateFigures | None
    withheld: bool = False  # The export entry is not in the file, because it names other sites.
    void_approvals: tuple[Sha256, ...] = ()  # approvals that the registry does not count


class UnansweredOrder(Dated, frozen=True):
    """An order that the station may have carried out, although no receipt says so."""

    time: Time
    release: Release | None  # None for a product that did not run in the period


class Contents(Signable, frozen=True):
    """Says what the file is about, and has the hash of each other member."""

    KIND: ClassVar[str] = "site-evidence"
    format: int
    registry: Sha256
    ledger_head: Head
    site: str
    since: Time | None  # None: from the first record on
    until: Time
    time: Time
    utc_offset_minutes: Annotated[int, Meta(gt=-1440, lt=1440)]  # of the times in the report
    signer: Sha256 | None
    packages: tuple[PackageExtract, ...]
    up_to_date: bool  # The registry had all records of the present station.
    restored: bool  # The registry was restored from a backup at some time.
    unanswered_orders: tuple[UnansweredOrder, ...]
    uncertain_times: tuple[int, ...]  # receipts whose time another clock contradicts
    files: dict[str, Sha256]
