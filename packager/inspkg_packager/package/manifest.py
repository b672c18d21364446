"""manifest.json: what a package holds, and who made it and why."""

from typing import Annotated

from msgspec import Meta

from inspkg_packager.base.documents import Document, Extensible, Sha256, Time
from inspkg_packager.base.references import Head
from inspkg_packager.package.figures import Label
from inspkg_packager.package.frames import Profiles
from inspkg_packager.recipe.schema import Recipe
from inspkg_packager.recipe.thresholds import Decision

FORMAT = 2  # what export writes; every earlier one is read too

MANIFEST = "manifest.json"

THRESHOLDS = "thresholds.json"

EVIDENCE = "evidence.json"

SIGNATURE = "model.sig"

MODEL = "model/model.onnx"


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
