"""Draws each image with a changed or wrong decision, and marks what the model found in it."""

import base64
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace
from PIL import Image

from inspkg_gates.engine.pipeline import on_all_cores
from inspkg_gates.errors import NoResult
from inspkg_gates.families.reading import Box, Reading
from inspkg_gates.golden.verdict import items_of
from inspkg_gates.images.decoding import decode_image
from inspkg_gates.images.pixels import Array
from inspkg_packager.base.errors import Refused
from inspkg_packager.base.progress import Progress
from inspkg_packager.package.evidence import Outcome
from inspkg_packager.recipe.thresholds import Thresholds, levels

if TYPE_CHECKING:
    from inspkg.measure.model_under_test import ModelUnderTest

MOST_PICTURES = 2_000
_LONGER_SIDE = 400  # pixels
_JPEG_QUALITY = 80
_HEAT_COLOR = np.array([255, 64, 0])
_HEAT_OPACITY = 0.45
_KINDS = ("new escape", "changed", "escape", "error", "false reject")  # most serious first


@dataclass(frozen=True)
class Picture:
    """Shows one image in a report. `jpeg` is None if the image was not drawn."""

    outcome: Outcome
    kind: str
    jpeg: str | None = None  # in base64
    size: tuple[int, int] = (0, 0)  # of the original, which the boxes refer to
    boxes: Sequence[Box] = ()
    has_heat: bool = False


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
    model: "ModelUnderTest",
    outcomes: Sequence[Outcome],
    read: Callable[[str], bytes],
    progress: Progress,
) -> list[Picture]:
    """List the changed or wrong images, and draw the first MOST_PICTURES of them."""
    pipeline = model.pipeline(for_batches=True)
    spec = model.recipe.image
    wanted = changed_or_wrong(outcomes)
    in_color = replace(spec, color="rgb")

    def draw(blank: Picture) -> Picture:
        try:
            data = read(blank.outcome.sha256)
            pixels = decode_image(data, in_color)
        except (NoResult, Refused):
            return blank
        reading = None if blank.outcome.score.error else pipeline.read(pipeline.decode(data))
        return Picture(
            outcome=blank.outcome,
            kind=blank.kind,
            jpeg=_jpeg(pixels, spec.bits, reading, model.thresholds),
            size=(pixels.shape[1], pixels.shape[0]),
            boxes=reading.flagged_boxes(model.rule) if reading else (),
            has_heat=reading is not None and reading.heat is not None,
        )

    drawn = wanted[:MOST_PICTURES]
    return [*progress(on_all_cores(draw, drawn), "Drawing", len(drawn)), *wanted[MOST_PICTURES:]]


def _jpeg(pixels: Array, bits: int, reading: Reading | None, thresholds: Thresholds) -> str:
    height, width = pixels.shape[:2]
    zoom = _LONGER_SIDE / max(width, height)
    size = (max(1, round(width * zoom)), max(1, round(height * zoom)))
    eight_bit = (pixels >> (bits - 8)).astype(np.uint8)
    image = Image.fromarray(eight_bit[..., 0] if eight_bit.shape[2] == 1 else eight_bit)
    shown = np.asarray(image.resize(size, Image.Resampling.BILINEAR).convert("RGB"), float)
    if reading and reading.heat is not None:
        # Every picture has the same scale: no color at half the threshold, and full color at
        # the threshold and above.
        reject = levels(thresholds)[1]
        heat = (reading.heat_on_image(zoom) - reject) / (abs(reject) / 2 or 1) + 1
        opacity = _HEAT_OPACITY * heat.clip(0, 1)[..., None] ** 2
        shown = shown * (1 - opacity) + _HEAT_COLOR * opacity
    buffer = io.BytesIO()
    Image.fromarray(shown.astype(np.uint8)).save(buffer, "JPEG", quality=_JPEG_QUALITY)
    return base64.b64encode(buffer.getvalue()).decode()
