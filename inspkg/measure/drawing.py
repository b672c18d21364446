"""Draws one image of a set, and marks what the model found in it."""

import base64
import io
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from PIL import Image

from inspkg.measure.datasets import Dataset
from inspkg.measure.model_under_test import ModelUnderTest
from inspkg_gates.datasets.samples import Sample
from inspkg_gates.engine.pipeline import Pipeline
from inspkg_gates.errors import NoResult
from inspkg_gates.findings.heat import lay_on_frame
from inspkg_gates.findings.patches import Layer, pieces_of
from inspkg_gates.images.decoding import decode_frame, in_color
from inspkg_gates.images.geometry import Geometry
from inspkg_gates.images.pixels import Array
from inspkg_gates.images.resizing import resize
from inspkg_gates.truth.annotation import in_pixels
from inspkg_gates.truth.masks import decode_mask
from inspkg_packager.base.errors import Refused
from inspkg_packager.package.findings import Finding
from inspkg_packager.recipe.areas import Region
from inspkg_packager.recipe.thresholds import Thresholds, levels

_SMALL_SIDE = 400  # pixels of the longer side
_LARGE_SIDES = (1200, 4096)  # A large drawing has the image's own size, within this range.
_JPEG_QUALITY = {False: 80, True: 95}  # by whether the drawing is large
_HEAT_COLOR = np.array([255, 64, 0], np.float32)
_HEAT_OPACITY = 0.45
_IGNORED_COLOR = np.array([40, 60, 160], np.float32)
_IGNORED_OPACITY = 0.5
_MOST_TRUE_DEFECTS = 100


@dataclass(frozen=True)
class Drawing:
    """An image as a JPEG, and the shapes to draw over it."""

    jpeg: str  # in base64
    size: tuple[int, int]  # of the original, which all positions refer to
    findings: Sequence[Finding] = ()
    true_defects: Sequence[Finding] = ()  # where the set says that the defects are
    regions: Sequence[Region] = ()
    has_heat: bool = False
    has_ignored: bool = False


class Painter:
    """Draws the images of one set with one model. It loads the model only for an overlay."""

    def __init__(self, model: ModelUnderTest, data: Dataset) -> None:
        self.model = model
        self.samples = {sample.sha256: sample for sample in data.content.samples}
        self.data = data

    @cached_property
    def pipeline(self) -> Pipeline:
        """Return the loaded model."""
        return self.model.pipeline(for_batches=True)

    def draw(
        self,
        image: str,
        overlay: Thresholds | None,
        *,
        with_truth: bool = True,
        is_large: bool = False,
    ) -> Drawing | None:
        """Draw the image with this SHA-256, or return None if it cannot be read.

        The overlay shows what reaches these thresholds. With None, the image is drawn as it is.
        """
        spec = self.model.recipe.image
        try:
            frame = decode_frame(self.data.read(image), spec)
        except (NoResult, Refused):
            return None
        size = Geometry.of(frame).size
        side = int(np.clip(max(size), *_LARGE_SIDES)) if is_large else _SMALL_SIDE
        zoom = side / max(size)
        shown = _zoomed(frame, zoom).astype(np.float32) / 2 ** (spec.bits - 8)
        if overlay is None:
            return Drawing(jpeg=_jpeg(shown, is_large), size=size)

        pipeline = self.pipeline
        rule = replace(self.model, thresholds=dict(overlay)).rule
        reading = None
        with suppress(NoResult):
            reading = pipeline.read(in_color(frame, spec), rule, with_maps=True)
            shown = _with_heat(shown, lay_on_frame(reading.maps, size, zoom), overlay)
        if pipeline.ignore:
            ignored = pipeline.ignore.part(0, 0, *size).view(np.uint8)[..., None] * 255
            shown = _tinted(shown, _IGNORED_COLOR, _IGNORED_OPACITY * _zoomed(ignored, zoom) / 255)
        return Drawing(
            jpeg=_jpeg(shown, is_large),
            size=size,
            findings=reading.flagged(rule) if reading else (),
            true_defects=self._true_defects(self.samples[image], size) if with_truth else (),
            regions=self.model.recipe.regions,
            has_heat=bool(reading and reading.maps),
            has_ignored=bool(pipeline.ignore),
        )

    def _true_defects(self, sample: Sample, size: tuple[int, int]) -> list[Finding]:
        if sample.boxes or not sample.mask:
            return in_pixels(sample.boxes or (), *size)
        try:
            true_mask = decode_mask(self.data.read(sample.mask))
            true_mask.check_size(*size)
        except (NoResult, Refused):
            return []
        mask = true_mask.defect
        layer = Layer(flagged=mask, confidence=mask, classes={sample.defect or "defect": mask})
        return [piece.finding for piece in pieces_of(layer, Geometry.of(mask), _MOST_TRUE_DEFECTS)]


def _zoomed(pixels: Array, zoom: float) -> Array:
    width, height = (max(1, round(side * zoom)) for side in Geometry.of(pixels).size)
    return resize(pixels, width, height, "pillow-bilinear")


def _with_heat(shown: Array, heat: Array, thresholds: Thresholds) -> Array:
    """Use one scale in all pictures: no color at half the threshold, and full color from it up."""
    reject = levels(thresholds)[1]
    strength = ((heat - reject) / (abs(reject) / 2 or 1) + 1).clip(0, 1)
    return _tinted(shown, _HEAT_COLOR, _HEAT_OPACITY * strength[..., None] ** 2)


def _tinted(shown: Array, color: Array, opacity: Array) -> Array:
    return np.asarray(shown * (1 - opacity) + color * opacity)


def _jpeg(shown: Array, is_large: bool) -> str:
    in_rgb = np.broadcast_to(shown, (*shown.shape[:2], 3)).astype(np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(in_rgb).save(buffer, "JPEG", quality=_JPEG_QUALITY[is_large])
    return base64.b64encode(buffer.getvalue()).decode()
