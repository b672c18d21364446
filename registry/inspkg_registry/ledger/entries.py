"""The ledger's entries: one for each thing that can happen."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import ClassVar, Literal

from msgspec import Raw

from inspkg_packager.base.documents import Document, Sha256, Time, always_stored, fingerprint
from inspkg_packager.base.references import Head, Release
from inspkg_packager.base.text import listing
from inspkg_packager.package.figures import Unit
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Record
from inspkg_packager.protocol.summary import Summary
from inspkg_packager.recipe.errors import OverlappingPatterns
from inspkg_packager.recipe.identity import FRAME_KEYS, SCORE_KEYS
from inspkg_packager.recipe.schema import Recipe
from inspkg_packager.recipe.site_thresholds import thresholds_at
from inspkg_packager.recipe.thresholds import Decision
from inspkg_packager.signing.signed import Signable, Signed
from inspkg_packager.signing.updates import Approval, Confirmation, Person, Right, Update

FORMAT = 1

DatasetRole = Literal["training", "tuning", "evaluation"]


class _Event(Document, frozen=True, tag_field="kind"):
    RIGHT: ClassVar[Right] = "change"

    @property
    def right(self) -> Right:
        """Return the right that the signer of this event needs."""
        return self.RIGHT

    @classmethod
    def kind(cls) -> str:
        """Return the name under which this kind of event is stored."""
        return str(cls.__struct_config__.tag)


class Founded(_Event, frozen=True, tag="init"):
    """The registry was created."""

    RIGHT: ClassVar[Right] = "administer"
    format: int
    founders: tuple[Person, Person]  # the first admin, and the recovery key


class Updated(_Event, frozen=True, tag="trust"):
    """A key, a revocation or the approval rule changed."""

    signed: Signed
    recovered: bool  # copied from a station, because its first entry was lost in a restore

    @property
    def update(self) -> Update:
        """Return the update, without checking its signature."""
        return self.signed.unverified(Update)

    @property
    def right(self) -> Right:
        """Return the right that the signer of this event needs."""
        return "manage keys" if self.recovered else self.update.change.RIGHT


class Approved(_Event, frozen=True, tag="approve"):
    """A person approved a package."""

    RIGHT: ClassVar[Right] = "approve"
    signed: Signed

    @property
    def approval(self) -> Approval:
        """Return the approval, without checking its signature."""
        return self.signed.unverified(Approval)


class PackageDeclined(_Event, frozen=True, tag="decline"):
    """A person declined a package."""

    RIGHT: ClassVar[Right] = "approve"
    release: Release
    reason: str


class KeyConfirmed(_Event, frozen=True, tag="key-confirm"):
    """A person confirmed that a replacement key belongs to its owner."""

    RIGHT: ClassVar[Right] = "apply"
    signed: Signed

    @property
    def confirmation(self) -> Confirmation:
        """Return the confirmation, without checking its signature."""
        return self.signed.unverified(Confirmation)


class Resumed(_Event, frozen=True, tag="resume"):
    """Work continues after a restore, in which the newest entries were lost."""

    RIGHT: ClassVar[Right] = "manage keys"
    orders: tuple[Signed, ...]  # lost orders that stations still have
    releases: tuple[Release, ...]  # packages whose export entries are lost
    counter: int  # higher than in any lost order, so that no new order looks like a replay
    reason: str


class GoldenStored(_Event, frozen=True, tag="golden-set"):
    """The golden set of an inspection was set or replaced."""

    inspection: str
    golden_set: Sha256
    source: str
    good: int
    defective: int
    scores: int  # how many of its images have a training tool's score
    given_up: tuple[str, ...]  # defects that the earlier set caught, and this one does not
    reason: str
    dropped: tuple[str, ...] = ()  # removed good images that the earlier set passed
    no_longer_passed: tuple[str, ...] = ()  # such images that stay, with a worse reference

    @property
    def weakens(self) -> bool:
        """Say whether the new set is easier to pass than the one before."""
        return bool(self.given_up or self.dropped or self.no_longer_passed)


class Acceptance(Document, frozen=True):
    """One changed decision that became the new reference decision."""

    image: str
    old: Decision
    new: Decision
    escape: bool


class GoldenAccepted(_Event, frozen=True, tag="golden-accept"):
    """A person accepted changed decisions on the golden set."""

    inspection: str
    golden_set: Sha256
    gate_entry: int
    accepted: tuple[Acceptance, ...]
    reason: str
    site: str | None = None  # the pattern whose references changed, or None for the common ones


class Feedback(Document, frozen=True):
    """The images that a sheet of verdicts added to a set."""

    sheet: str
    good: int
    defective: int
    judges: tuple[str, ...]  # as the sheet claims

    def __str__(self) -> str:
        judges = f", judged by {listing(self.judges)}" if self.judges else ""
        return f"{self.good} good and {self.defective} defective images from {self.sheet}{judges}"


class GoldenExtended(_Event, frozen=True, tag="golden-add"):
    """Images from the line were added to the golden set."""

    inspection: str
    golden_set: Sha256
    feedback: Feedback
    reason: str


class DatasetAdded(_Event, frozen=True, tag="dataset-add"):
    """A named data set was registered or extended."""

    inspection: str
    name: str
    role: DatasetRole
    samples: Sha256
    good: int
    defective: int
    reason: str
    # With feedback, the set also contains all images of the earlier set with this name.
    feedback: Feedback | None = always_stored(None)


class DatasetUsed(_Event, frozen=True, tag="dataset-use"):
    """A data set was used. Each use makes it a weaker test, and tuning makes it unfit as a test."""

    RIGHT: ClassVar[Right] = "apply"
    inspection: str
    purpose: Literal["evaluate", "compare", "tune"]
    name: str
    samples: Sha256


class Tuning(Document, frozen=True):
    """How thresholds were tuned."""

    policy: str
    goal: str
    unit: Unit
    dataset: str
    samples: Sha256

    def __str__(self) -> str:
        return f"tuned on {self.dataset} for {self.goal}, per {self.unit}"


class ThresholdsSet(_Event, frozen=True, tag="threshold-set"):
    """The thresholds of an inspection changed."""

    inspection: str
    old: dict[str, float]
    new: dict[str, float]
    reason: str
    tuning: Tuning | None
    site: str | None = None  # a pattern. `old` and `new` are then only its own values.
    until: dict[str, date] = {}  # noqa: RUF012 (all end dates in `new`)
    given_up: tuple[str, ...] = ()  # defects that only this pattern had to catch, until it ended


class GateRun(Document, frozen=True):
    """The hashes that identify one run of the gate."""

    evidence: Sha256
    scoring: Sha256
    samples: Sha256  # the images that it ran on


class Gated(_Event, frozen=True, tag="gate"):
    """The gate ran without an export."""

    inspection: str
    run: GateRun
    refusals: tuple[str, ...]


class ExportRefused(_Event, frozen=True, tag="export-refused"):
    """An export was refused."""

    inspection: str
    run: GateRun | None  # None if it was refused before the gate ran
    refusals: tuple[str, ...]
    reason: str


class Exported(_Event, frozen=True, tag="export"):
    """A package was exported."""

    inspection: str
    run: GateRun
    release: Release
    model: Sha256  # fingerprints of the model's files, and of the pipeline
    pipeline: Sha256
    new_model: bool
    thresholds: dict[str, float]
    old_recipe_keys: dict[str, float]  # of the version before, or the defaults
    recipe_keys: dict[str, float]  # those that act as thresholds
    reason: str
    provider: str | None = always_stored(None)
    format: int = 1  # of the package
    site_thresholds: dict[str, dict[str, float]] = {}  # noqa: RUF012 (by pattern)
    until: dict[str, dict[str, date]] = {}  # noqa: RUF012 (by pattern, and "" for common values)

    @property
    def deciding_keys(self) -> dict[str, float]:
        """Return the recipe keys that affect decisions on the line."""
        deciding = (*SCORE_KEYS, *FRAME_KEYS)
        return {key: value for key, value in self.recipe_keys.items() if key in deciding}

    def thresholds_at(self, site: str | None) -> dict[str, float]:
        """Return the thresholds that the package has at a site."""
        return thresholds_at(site, self.thresholds, self.site_thresholds)

    def decides_like(self, other: "Exported", site: str) -> bool:
        """Say whether two packages have the same model, recipe and thresholds at a site."""
        mine, theirs = ((e.model, e.pipeline, e.deciding_keys, e.format) for e in (self, other))
        with suppress(OverlappingPatterns):
            return mine == theirs and self.thresholds_at(site) == other.thresholds_at(site)
        return False

    def has_model(self, model_files: Mapping[str, str], recipe: Recipe) -> bool:
        """Say whether the package has these model files, and the pipeline of this recipe."""
        same_files = self.model == fingerprint(model_files)
        return same_files and self.pipeline == fingerprint(recipe.pipeline)


class SiteInvited(_Event, frozen=True, tag="site-invite"):
    """A station with an agent, or with no network, was invited to enroll."""

    site: str
    code: Sha256
    reason: str
    agent: bool = always_stored(False)
    replaces: Sha256 | None = None  # the key of the station that gets a new journal


class SiteAdded(_Event, frozen=True, tag="site-add"):
    """A station was enrolled for a site."""

    site: str
    folder: str | None  # None for a station with an agent, or with no network
    public_key: str
    reason: str
    agent: bool = always_stored(False)
    replaces: Sha256 | None = None  # the key of the station that this one replaces


class SiteRemoved(_Event, frozen=True, tag="site-remove"):
    """A site was removed, or its invitation was canceled."""

    site: str
    heard: bool  # False if the station could not be reached, so records may be missing
    reason: str


class ViewerAdded(_Event, frozen=True, tag="viewer-add"):
    """Someone got a token for the console."""

    RIGHT: ClassVar[Right] = "administer"
    name: str
    token: Sha256  # its hash
    reason: str


class ViewerRemoved(_Event, frozen=True, tag="viewer-remove"):
    """A token for the console was canceled."""

    RIGHT: ClassVar[Right] = "administer"
    name: str
    token: Sha256
    reason: str


class Ordered(_Event, frozen=True, tag="order"):
    """A person signed an order for a station."""

    RIGHT: ClassVar[Right] = "apply"
    signed: Signed

    @property
    def order(self) -> Order:
        """Return the order, without checking its signature."""
        return self.signed.unverified(Order)


class SummariesImported(_Event, frozen=True, tag="summaries"):
    """A person imported the daily summaries of a site."""

    RIGHT: ClassVar[Right] = "apply"
    inspection: str
    site: str
    summaries: tuple[Summary, ...]


class StationSigned(_Event, frozen=True):
    """A station's journal record. It has the station's signature, so anyone may add it."""

    signed: Signed

    @property
    def record(self) -> Record:
        """Return the record, without checking its signature."""
        return self.signed.unverified(Record)


class Receipt(StationSigned, frozen=True, tag="receipt"):
    """A record that agrees with all other records of its station."""


class Forked(StationSigned, frozen=True, tag="fork"):
    """A record that contradicts its station's receipts: the folder was restored or cloned."""


Event = (
    Founded
    | Updated
    | Approved
    | PackageDeclined
    | KeyConfirmed
    | Resumed
    | SiteInvited
    | GoldenStored
    | GoldenAccepted
    | GoldenExtended
    | DatasetAdded
    | DatasetUsed
    | ThresholdsSet
    | Gated
    | ExportRefused
    | Exported
    | SiteAdded
    | SiteRemoved
    | ViewerAdded
    | ViewerRemoved
    | Ordered
    | SummariesImported
    | Receipt
    | Forked
)


class Entry(Signable, frozen=True):
    """One link of the chain: an event, with its position, time and signer."""

    KIND: ClassVar[str] = "entry"
    registry: Sha256 | None  # the first entry's hash, so None in that one
    number: int
    previous: Sha256 | None
    time: Time
    signer: Sha256
    event: Event


@dataclass(frozen=True)
class StoredEntry:
    """An entry as it is stored in the database."""

    number: int
    hash: str
    payload: bytes
    signature: bytes

    @property
    def head(self) -> Head:
        """Return the number and hash that identify this entry."""
        return Head(self.number, self.hash)

    def signed_by(self, key_id: str) -> Signed:
        """Return the entry as a signed document that claims this signer."""
        return Signed(Raw(self.payload), key_id, self.signature)
