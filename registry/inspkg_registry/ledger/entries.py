"""The ledger's entries: one for each thing that can happen."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from inspkg_packager.base.documents import Document, Sha256, Time, always_stored
from inspkg_packager.base.references import Head, Release
from inspkg_packager.base.text import listing
from inspkg_packager.package.figures import Unit
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Record
from inspkg_packager.protocol.summary import Summary
from inspkg_packager.recipe.thresholds import Decision
from inspkg_packager.signing.signed import Signable, Signed
from inspkg_packager.signing.updates import Approval, Confirmation, Person, Right, Update

FORMAT = 1

DatasetRole = Literal["training", "tuning", "evaluation"]


class _Event(Document, frozen=True, tag_field="kind"):
    RIGHT: ClassVar[Right] = "change"

    @property
    def right(self) -> Right:
        """What its signer must be allowed."""
        return self.RIGHT

    @classmethod
    def kind(cls) -> str:
        return str(cls.__struct_config__.tag)


class Founded(_Event, frozen=True, tag="init"):
    RIGHT: ClassVar[Right] = "administer"
    format: int
    founders: tuple[Person, Person]  # the first admin, and the recovery key


class Updated(_Event, frozen=True, tag="trust"):
    signed: Signed
    recovered: bool  # from a station, after the entry that first held it was lost

    @property
    def update(self) -> Update:
        return self.signed.unverified(Update)

    @property
    def right(self) -> Right:
        return "manage keys" if self.recovered else self.update.change.RIGHT


class Approved(_Event, frozen=True, tag="approve"):
    signed: Signed

    @property
    def approval(self) -> Approval:
        return self.signed.unverified(Approval)


class KeyConfirmed(_Event, frozen=True, tag="key-confirm"):
    RIGHT: ClassVar[Right] = "apply"
    signed: Signed

    @property
    def confirmation(self) -> Confirmation:
        return self.signed.unverified(Confirmation)


class Resumed(_Event, frozen=True, tag="resume"):
    """Entries that once followed an earlier one are lost, and the registry carries on."""

    RIGHT: ClassVar[Right] = "manage keys"
    orders: tuple[Signed, ...]  # lost, but known from stations
    releases: tuple[Release, ...]  # whose exports are lost
    counter: int  # above that of any lost order, so that no station takes a new one for a replay
    reason: str


class GoldenStored(_Event, frozen=True, tag="golden-set"):
    inspection: str
    golden_set: Sha256
    source: str
    good: int
    defective: int
    scores: int  # how many of its images have a training tool's score
    given_up: tuple[str, ...]  # defects that the set before it caught
    reason: str
    dropped: tuple[str, ...] = ()  # good images that the set before it passed
    no_longer_passed: tuple[str, ...] = ()  # such images that stay, with a worse reference


class Acceptance(Document, frozen=True):
    image: str
    old: Decision
    new: Decision
    escape: bool


class GoldenAccepted(_Event, frozen=True, tag="golden-accept"):
    inspection: str
    golden_set: Sha256
    gate_entry: int
    accepted: tuple[Acceptance, ...]
    reason: str


class Feedback(Document, frozen=True):
    """What a sheet of verdicts added to a set."""

    sheet: str
    good: int
    defective: int
    judges: tuple[str, ...]  # as the sheet claims

    def __str__(self) -> str:
        by = f", judged by {listing(self.judges)}" if self.judges else ""
        return f"{self.good} good and {self.defective} defective images from {self.sheet}{by}"


class GoldenExtended(_Event, frozen=True, tag="golden-add"):
    inspection: str
    golden_set: Sha256
    feedback: Feedback
    reason: str


class DatasetAdded(_Event, frozen=True, tag="dataset-add"):
    inspection: str
    name: str
    role: DatasetRole
    samples: Sha256
    good: int
    defective: int
    reason: str
    # With feedback, the set also holds all that the earlier set of its name held.
    feedback: Feedback | None = always_stored(None)


class DatasetUsed(_Event, frozen=True, tag="dataset-use"):
    """Each look at a set wears it out a little, and tuning on it spoils it for testing."""

    RIGHT: ClassVar[Right] = "apply"
    inspection: str
    purpose: Literal["evaluate", "compare", "tune"]
    name: str
    samples: Sha256


class Tuning(Document, frozen=True):
    policy: str
    goal: str
    unit: Unit
    dataset: str
    samples: Sha256

    def __str__(self) -> str:
        return f"tuned on {self.dataset} for {self.goal}, per {self.unit}"


class ThresholdsSet(_Event, frozen=True, tag="threshold-set"):
    inspection: str
    old: dict[str, float]
    new: dict[str, float]
    reason: str
    tuning: Tuning | None


class GateRun(Document, frozen=True):
    evidence: Sha256
    scoring: Sha256
    samples: Sha256  # the images that it ran on


class Gated(_Event, frozen=True, tag="gate"):
    inspection: str
    run: GateRun
    refusals: tuple[str, ...]


class ExportRefused(_Event, frozen=True, tag="export-refused"):
    inspection: str
    run: GateRun | None  # None if it was refused before the gate ran
    refusals: tuple[str, ...]
    reason: str


class Exported(_Event, frozen=True, tag="export"):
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


class SiteInvited(_Event, frozen=True, tag="site-invite"):
    site: str
    code: Sha256
    reason: str
    agent: bool = always_stored(False)
    replaces: Sha256 | None = None  # the key of a station that is to start anew


class SiteAdded(_Event, frozen=True, tag="site-add"):
    site: str
    folder: str | None  # None where it has an agent, or no network
    public_key: str
    reason: str
    agent: bool = always_stored(False)
    replaces: Sha256 | None = None  # the key of the station that it took the place of


class SiteRemoved(_Event, frozen=True, tag="site-remove"):
    site: str
    heard: bool  # False if its station was out of reach, and may have had more to tell
    reason: str


class ViewerAdded(_Event, frozen=True, tag="viewer-add"):
    RIGHT: ClassVar[Right] = "administer"
    name: str
    token: Sha256  # its hash
    reason: str


class ViewerRemoved(_Event, frozen=True, tag="viewer-remove"):
    RIGHT: ClassVar[Right] = "administer"
    name: str
    token: Sha256
    reason: str


class Ordered(_Event, frozen=True, tag="order"):
    RIGHT: ClassVar[Right] = "apply"
    signed: Signed

    @property
    def order(self) -> Order:
        return self.signed.unverified(Order)


class SummariesImported(_Event, frozen=True, tag="summaries"):
    RIGHT: ClassVar[Right] = "apply"
    inspection: str
    site: str
    summaries: tuple[Summary, ...]


class StationSigned(_Event, frozen=True):
    """A station's journal record. It bears the station's signature, so anyone may carry it in."""

    signed: Signed

    @property
    def record(self) -> Record:
        return self.signed.unverified(Record)


class Receipt(StationSigned, frozen=True, tag="receipt"):
    """A record that fits all others of its station."""


class Forked(StationSigned, frozen=True, tag="fork"):
    """A record that contradicts its station's receipts: the folder was restored or cloned."""


Event = (
    Founded
    | Updated
    | Approved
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
    KIND: ClassVar[str] = "entry"
    registry: Sha256 | None  # the first entry's hash, so None in that one
    number: int
    previous: Sha256 | None
    time: Time
    signer: Sha256
    event: Event


@dataclass(frozen=True)
class StoredEntry:
    """An entry as the database holds it."""

    number: int
    hash: str
    payload: bytes
    signature: bytes

    @property
    def head(self) -> Head:
        return Head(self.number, self.hash)
