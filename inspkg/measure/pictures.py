"""A picture of each changed or wrong image, with what the model saw in it."""

import base64
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace
from PIL import Image

from inspkg_gates.engine.pipeline import on_all_cores
from inspkg_gates.families.reading import Box, Reading
from inspkg_gates.golden.verdict import items_of
from inspkg_gates.images.decoding import decode_image
from inspkg_gates.images.pixels import Array, NoResult
from inspkg_packager.base.errors import Refused
from inspkg_packager.base.progress import Progress
from inspkg_packager.package.evidence import Outcome
from inspkg_packager.recipe.thresholds import Thresholds, levels

if TYPE_CHECKING:
    from inspkg.measure.model_under_test import ModelUnderTest

MOST_PICTURES = 2_000
_LONGER_SIDE = 400
_HOT = np.array([255, 64, 0])
_KINDS = ("new escape", "changed", "escape", "error", "false reject")


@dataclass(frozen=True)
class Picture:
    outcome: Outcome
    kind: str
    jpeg: str | None = None  # in base64
    size: tuple[int, int] = (0, 0)  # of the original, which the boxes refer to
    boxes: Sequence[Box] = ()
    has_heat: bool = False


def notable(outcomes: Sequence[Outcome]) -> list[Picture]:
    """The changed or wrong images, gravest first, as yet without their pictures."""
    found = []
    for outcome, item in zip(outcomes, items_of(outcomes), strict=True):
        changed = outcome.changed and item.fault != "error"
        if kind := "new escape" if outcome.new_escape else "changed" if changed else item.fault:
            found.append(Picture(outcome, kind))
    return sorted(found, key=lambda picture: _KINDS.index(picture.kind))


def pictures_of(
    subject: "ModelUnderTest",
    outcomes: Sequence[Outcome],
    read: Callable[[str], bytes],
    progress: Progress,
) -> list[Picture]:
    pipeline, spec, wanted = (
        subject.pipeline(for_batches=True),
        subject.recipe.image,
        notable(outcomes),
    )
    in_color = replace(spec, color="rgb")

    def draw(blank: Picture) -> Picture:
        try:
            data = read(blank.outcome.sha256)
            pixels = decode_image(data, in_color)
        except (NoResult, Refused):
            return blank
        reading = None if blank.outcome.score.error else pipeline.read(pipeline.decode(data))
        return Picture(
            blank.outcome,
            blank.kind,
            _jpeg(pixels, spec.bits, reading, subject.thresholds),
            (pixels.shape[1], pixels.shape[0]),
            reading.flagged_boxes(subject.rule) if reading else (),
            has_heat=reading is not None and reading.heat is not None,
        )

    drawn = wanted[:MOST_PICTURES]
    return [*progress(on_all_cores(draw, drawn), "Drawing", len(drawn)), *wanted[MOST_PICTURES:]]


def _jpeg(pixels: Array, bits: int, reading: Reading | None, thresholds: Thresholds) -> str:
    height, width = pixels.shape[:2]
    zoom = _LONGER_SIDE / max(width, height)
    size = (max(1, round(width * zoom)), max(1, round(height * zoom)))
    shallow = (pixels >> (bits - 8)).astype(np.uint8)
    image = Image.fromarray(shallow[..., 0] if shallow.shape[2] == 1 else shallow)
    shown = np.asarray(image.resize(size, Image.Resampling.BILINEAR).convert("RGB"), float)
    if reading and reading.heat is not None:
        # One scale for every picture: clear at half the threshold, and fullest from there up.
        reject = levels(thresholds)[1]
        warmth = (reading.heat_on_image(zoom) - reject) / (abs(reject) / 2 or 1) + 1
        cover = 0.45 * warmth.clip(0, 1)[..., None] ** 2
        shown = shown * (1 - cover) + _HOT * cover
    buffer = io.BytesIO()
    Image.fromarray(shown.astype(np.uint8)).save(buffer, "JPEG", quality=80)
    return base64.b64encode(buffer.getvalue()).decode()
