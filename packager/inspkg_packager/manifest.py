"""manifest.json: what a package holds, and who made it and why."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta

from inspkg_packager.documents import Document, Extensible
from inspkg_packager.figures import Label
from inspkg_packager.frames import Profiles
from inspkg_packager.recipe import Recipe
from inspkg_packager.thresholds import Decision

FORMAT = 2  # what export writes; every earlier one is read too
MANIFEST = "manifest.json"
THRESHOLDS = "thresholds.json"
EVIDENCE = "evidence.json"
SIGNATURE = "model.sig"
MODEL = "model/model.onnx"

Sha256 = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Time = Annotated[datetime, Meta(tz=True)]


class Head(Document, frozen=True):
    """The newest ledger entry that someone has seen. Kept elsewhere, it shows a cut-off tail."""

    number: int
    hash: Sha256


class Runtime(Document, frozen=True):
    onnxruntime: str
    provider: str
    session_options: dict[str, str]


class SelfTestImage(Document, frozen=True):
    file: str
    image: str
    label: Label
    decision: Decision
    score: float
    view: str | None = None


class Manifest(Extensible, frozen=True):
    format: int
    inspection: str
    version: int
    registry: Sha256
    ledger_head: Head
    time: Time
    who: str
    reason: str
    new_model: bool  # the thresholds were carried over from a version with another model
    recipe: Recipe
    runtime: Runtime
    self_test: Annotated[tuple[SelfTestImage, ...], Meta(min_length=2)]
    frames: Profiles = {}  # noqa: RUF012 (msgspec copies it)


class Release(Document, frozen=True):
    """Names one package, packed or unpacked."""

    inspection: str
    version: int
    sha256: Sha256  # of the whole file
    seal: Sha256  # of its model.sig, which covers every other file
    behavior: Sha256  # of its model, pipeline and thresholds: equal for packages that decide alike

    def __str__(self) -> str:
        return f"{self.inspection}@{self.version}"
