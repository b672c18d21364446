"""Defines manifest.json: what a package contains, who made it, and why."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from inspkg_packager.base.documents import Document, Extensible, Sha256, Time
from inspkg_packager.base.references import Head
from inspkg_packager.package.figures import Label
from inspkg_packager.package.frames import Profiles
from inspkg_packager.recipe.schema import Recipe
from inspkg_packager.recipe.thresholds import Decision

FORMAT = 2  # Export writes this format. Every earlier format can be read too.

# The files that every package contains.
MANIFEST = "manifest.json"
THRESHOLDS = "thresholds.json"
EVIDENCE = "evidence.json"
SIGNATURE = "model.sig"
MODEL = "model/model.onnx"

# The key in thresholds.json for the own values of sites. A reader that does not know it must fail
# there, and must not use the common values at such a site.
SITES = "sites"

# It is in model/ because it affects scores, as weights do. It keeps its own image format.
IGNORE_MASK = "model/ignore-mask"


def as_packaged(recipe: Recipe) -> Recipe:
    """Return a recipe that names its files as they are named inside a package."""
    return replace(recipe, model=MODEL, ignore=IGNORE_MASK if recipe.ignore else None)


class Runtime(Document, frozen=True):
    """The ONNX Runtime version and settings that the gate used."""

    onnxruntime: str
    provider: str
    session_options: dict[str, str]


class SelfTestImage(Document, frozen=True):
    """One image in the package, with the result that a line PC must get for it."""

    file: str
    image: str
    label: Label
    decision: Decision
    score: float
    view: str | None = None
    measured: dict[str, float] = {}  # noqa: RUF012 (what each limit measured, by its name)


SelfTest = Annotated[tuple[SelfTestImage, ...], Meta(min_length=2)]


class Manifest(Extensible, frozen=True):
    """The content of manifest.json."""

    format: int
    inspection: str
    version: int
    registry: Sha256
    ledger_head: Head
    time: Time
    who: str
    reason: str
    new_model: bool  # the thresholds were kept from a version with another model
    recipe: Recipe
    runtime: Runtime
    self_test: SelfTest
    frames: Profiles = {}  # noqa: RUF012 (msgspec copies it)
    site_self_tests: dict[str, SelfTest] = {}  # noqa: RUF012 (for each pattern in thresholds.json)
