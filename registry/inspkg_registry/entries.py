"""The ledger's entries: one for each thing that can happen."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from inspkg_packager.documents import Document
from inspkg_packager.figures import Unit
from inspkg_packager.manifest import Head, Release, Sha256, Time
from inspkg_packager.people import Grant, Person, Role
from inspkg_packager.signed import Signable, Signed
from inspkg_packager.station.records import Order, Record
from inspkg_packager.thresholds import Decision

FORMAT = 1

DatasetRole = Literal["training", "tuning", "evaluation"]


class _Event(Document, frozen=True, tag_field="kind"):
    ROLE: ClassVar[Role] = "engineer"  # the least role that may sign it

    @classmethod
    def kind(cls) -> str:
        return str(cls.__struct_config__.tag)


class Founded(_Event, frozen=True, tag="init"):
    ROLE: ClassVar[Role] = "admin"
    format: int
    founders: tuple[Person, Person]  # the first admin, and the recovery key


class PersonAdded(_Event, frozen=True, tag="person-add"):
    ROLE: ClassVar[Role] = "admin"
    grant: Signed
    reason: str

    @property
    def person(self) -> Person:
        return self.grant.unverified(Grant).person


class GoldenStored(_Event, frozen=True, tag="golden-set"):
    inspection: str
    golden_set: Sha256
    source: str
    good: int
    defective: int
    scores: int  # how many of its images have a training tool's score
    given_up: tuple[str, ...]  # defects that the set before it caught
    reason: str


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


class DatasetAdded(_Event, frozen=True, tag="dataset-add"):
    inspection: str
    name: str
    role: DatasetRole
    samples: Sha256
    good: int
    defective: int
    reason: str


class DatasetUsed(_Event, frozen=True, tag="dataset-use"):
    """Each look at a set wears it out a little, and tuning on it spoils it for testing."""

    ROLE: ClassVar[Role] = "operator"
    inspection: str
    purpose: Literal["evaluate", "compare", "tune"]
    name: str
    samples: Sha256
    identity: Sha256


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
    identity: Sha256  # of the images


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


class SiteAdded(_Event, frozen=True, tag="site-add"):
    site: str
    folder: str
    public_key: str
    reason: str


class SiteRemoved(_Event, frozen=True, tag="site-remove"):
    site: str
    heard: bool  # False if its station was out of reach, and may have had more to tell
    reason: str


class Ordered(_Event, frozen=True, tag="order"):
    ROLE: ClassVar[Role] = "operator"
    signed: Signed

    @property
    def order(self) -> Order:
        return self.signed.unverified(Order)


class Receipt(_Event, frozen=True, tag="receipt"):
    """A station's journal record. It bears the station's signature, so anyone may carry it in."""

    signed: Signed

    @property
    def record(self) -> Record:
        return self.signed.unverified(Record)


Event = (
    Founded
    | PersonAdded
    | GoldenStored
    | GoldenAccepted
    | DatasetAdded
    | DatasetUsed
    | ThresholdsSet
    | Gated
    | ExportRefused
    | Exported
    | SiteAdded
    | SiteRemoved
    | Ordered
    | Receipt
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
class Stored:
    """An entry as the database holds it."""

    number: int
    hash: str
    payload: bytes
    signature: bytes

    @property
    def head(self) -> Head:
        return Head(self.number, self.hash)
