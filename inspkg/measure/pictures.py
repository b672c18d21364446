"""Draws each image with a changed or wrong decision, and marks what the model found in it."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from inspkg_gates.datasets.samples import Sample
from inspkg_gates.engine.pipeline import on_all_cores
from inspkg_gates.errors import NoResult
from inspkg_gates.findings.heat import lay_on_frame
from inspkg_gates.findings.patches import Layer, pieces_of
from inspkg_gates.golden.verdict import items_of
from inspkg_gates.images.decoding import decode_frame, in_color
from inspkg_gates.images.geometry import Geometry
from inspkg_gates.images.pixels import Array
from inspkg_gates.images.resizing import resize
from inspkg_gates.truth.annotation import in_pixels
from inspkg_gates.truth.masks import decode_mask
from inspkg_packager.base.errors import Refused
from inspkg_packager.base.progress import Progress
from inspkg_packager.package.evidence import Outcome
from inspkg_packager.package.findings import Finding
from inspkg_packager.recipe.areas import Region
from inspkg_packager.recipe.thresholds import Thresholds, levels

if TYPE_CHECKING:
    from inspkg.measure.datasets import Dataset
    from inspkg.measure.model_under_test import ModelUnderTest

MOST_PICTURES = 2_000
_LONGER_SIDE = 400  # pixels
_JPEG_QUALITY = 80
_HEAT_COLOR = np.array([255, 64, 0])
_HEAT_OPACITY = 0.45
_IGNORED_COLOR = np.array([40, 60, 160])
_IGNORED_OPACITY = 0.5
_MOST_TRUE_DEFECTS = 100
_KINDS = ("new escape", "changed", "escape", "error", "false reject")  # most serious first


@dataclass(frozen=True)
class Picture:
    """Shows one image in a report. `jpeg` is None if the image was not drawn."""

    outcome: Outcome
    kind: str
    jpeg: str | None = None  # in base64
    size: tuple[int, int] = (0, 0)  # of the original, which all positions refer to
    findings: Sequence[Finding] = ()
    true_defects: Sequence[Finding] = ()  # only for an escape, where the set says where they are
    regions: Sequence[Region] = ()
    has_heat: bool = False
    has_ignored: bool = False


def changed_or_wrong(outcomes: Sequence[Outcome]) -> list[Picture]:
    """List the changed or wrong images, most serious first. They are not drawn yet."""
    found = []
    for outcome, item in zip(outcomes, items_of(outcomes), strict=True):
        if outcome.new_escape:
            found.append(Picture(outcome, "new escape"))
        elif outcome.changed and item.fault != "error":
            found.append(Picture(outcome, "changed"))
        elif item.fault:
            found.append(Picture(outcome, item.fault))
    return sorted(found, key=lambda picture: _KINDS.index(picture.kind))


def pictures_of(
    model: "ModelUnderTest", outcomes: Sequence[Outcome], data: "Dataset", progress: Progress
) -> list[Picture]:
    """List the changed or wrong images, and draw the first MOST_PICTURES of them."""
    pipeline = model.pipeline(for_batches=True)
    spec = model.recipe.image
    samples = {sample.sha256: sample for sample in data.content.samples}
    wanted = changed_or_wrong(outcomes)

    def draw(blank: Picture) -> Picture:
        sample = samples[blank.outcome.sha256]
        try:
            frame = decode_frame(data.read(sample.sha256), spec)
        except (NoResult, Refused):
            return blank
        size = Geometry.of(frame).size
        zoom = _LONGER_SIDE / max(size)
        shown = _shrunk(frame, zoom) / 2 ** (spec.bits - 8)
        reading = None
        if not blank.outcome.score.error:
            reading = pipeline.read(in_color(frame, spec), model.rule, with_maps=True)
            shown = _with_heat(shown, lay_on_frame(reading.maps, size, zoom), model.thresholds)
            if pipeline.ignore:
                ignored = _shrunk(
                    pipeline.ignore.part(0, 0, *size).view(np.uint8)[..., None] * 255, zoom
                )
                shown = _tinted(shown, _IGNORED_COLOR, _IGNORED_OPACITY * ignored / 255)
        return Picture(
            outcome=blank.outcome,
            kind=blank.kind,
            jpeg=_jpeg(shown),
            size=size,
            findings=reading.flagged(model.rule) if reading else (),
            true_defects=_true_defects(sample, data, size) if "escape" in blank.kind else (),
            regions=model.recipe.regions,
            has_heat=bool(reading and reading.maps),
            has_ignored=bool(reading and pipeline.ignore),
        )

    drawn = wanted[:MOST_PICTURES]
    return [*progress(on_all_cores(draw, drawn), "Drawing", len(drawn)), *wanted[MOST_PICTURES:]]


def _true_defects(sample: Sample, data: "Dataset", size: tuple[int, int]) -> list[Finding]:
    if sample.boxes or not sample.mask:
        return in_pixels(sample.boxes or (), *size)
    try:
        true_mask = decode_mask(data.read(sample.mask))
        true_mask.check_size(*size)
    except (NoResult, Refused):
        return []
    mask = true_mask.defect
    layer = Layer(flagged=mask, confidence=mask, classes={sample.defect or "defect": mask})
    return [piece.finding for piece in pieces_of(layer, Geometry.of(mask), _MOST_TRUE_DEFECTS)]


def _shrunk(pixels: Array, zoom: float) -> Array:
    width, height = (max(1, round(side * zoom)) for side in Geometry.of(pixels).size)
    return resize(pixels, width, height, "pillow-bilinear")


def _with_heat(shown: Array, heat: Array, thresholds: Thresholds) -> Array:
    """Use one scale in all pictures: no color at half the threshold, and full color from it up."""
    reject = levels(thresholds)[1]
    strength = ((heat - reject) / (abs(reject) / 2 or 1) + 1).clip(0, 1)
    return _tinted(shown, _HEAT_COLOR, _HEAT_OPACITY * strength[..., None] ** 2)


def _tinted(shown: Array, color: Array, opacity: Array) -> Array:
    return np.asarray(shown * (1 - opacity) + color * opacity)


def _jpeg(shown: Array) -> str:
    in_rgb = np.broadcast_to(shown, (*shown.shape[:2], 3)).astype(np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(in_rgb).save(buffer, "JPEG", quality=_JPEG_QUALITY)
    return base64.b64encode(buffer.getvalue()).decode()
