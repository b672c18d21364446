"""Masks with a probability for each class at each pixel.

The score is the `min_pixels`-th highest defect probability, so one threshold covers area too.
"""

from collections.abc import Iterator, Mapping
from functools import reduce

import numpy as np
from msgspec.structs import replace

from inspkg_gates.errors import NoResult
from inspkg_gates.families.common.family import Family, Mistake, Outputs
from inspkg_gates.families.common.tensors import probabilities, require_shape
from inspkg_gates.findings.heat import HeatMap
from inspkg_gates.findings.patches import Layer, pieces_of
from inspkg_gates.findings.reading import Context, Reading
from inspkg_gates.images.pixels import Array
from inspkg_packager.package.rule import GRADES, Rule
from inspkg_packager.recipe.outputs import Segmentation
from inspkg_packager.recipe.thresholds import Decision, levels, per_class

_Planes = Mapping[str, Array]  # for each defect class


def _read(spec: Segmentation, outputs: Outputs, context: Context) -> Reading:
    planes = _planes(spec, outputs[spec.name], context.channels_last)
    if planes[0].size < spec.min_pixels:
        raise NoResult(
            f"The model's mask has only {planes[0].size} pixels, which is fewer than `min_pixels` "
            "in the recipe."
        )
    geometry = context.geometry.stretched_to(planes)
    chances = probabilities(planes, spec.name, spec.values, exclusive=spec.adds_up)
    is_good = np.isin(spec.classes, spec.good or ())
    heat = (1 - chances[is_good].sum(axis=0)).clip(0) if spec.good else chances.max(axis=0)
    defects = {name: chances[i] for i, name in enumerate(spec.classes) if not is_good[i]}
    rule = context.rule_to_show
    layers = [] if rule else _layers_to_measure(spec, heat, defects)
    if context.ignore:
        hidden = context.ignore.hides_cells(geometry)
        # A patch that reaches beyond the ignore mask keeps its whole size.
        for plane in (heat, *defects.values(), *(layer.confidence for layer in layers)):
            plane[hidden] = 0
    score = _highest(heat, spec.min_pixels)

    place_shares = {}
    if context.rule and context.rule.judges_places:
        for grade in GRADES:
            share, _ = _shares(context.rule, grade, heat, defects)
            place_shares[grade] = _highest(share, spec.min_pixels)
    layers = _layers_that_decide(rule, heat, defects) if rule else layers
    most = context.most_findings
    pieces = [piece for layer in layers for piece in pieces_of(layer, geometry, most)]
    pieces = sorted(pieces, key=lambda piece: -piece.finding.confidence)[:most]
    heat_map = HeatMap(heat, geometry)
    return Reading(
        score=score,
        classes={name: _highest(plane, spec.min_pixels) for name, plane in defects.items()},
        place_shares=place_shares,
        list_ends_at=pieces[-1].finding.confidence if len(pieces) == most else 0.0,
        pieces=pieces,
        speck_area=0.0 if rule else (spec.min_pixels - 0.5) * geometry.pixel_area,
        heat=heat_map,
        peak=heat_map.peak,
    )


def _planes(spec: Segmentation, output: Array, channels_last: bool) -> Array:
    """Return the output as classes x rows x columns."""
    count = len(spec.classes)
    because = f"`layout` with {count} `classes`"
    if count == 1 and output.ndim == 3:
        require_shape(output, spec.name, (1, None, None), because)
        return output
    output = output[None] if output.ndim == 3 else output
    if channels_last:
        require_shape(output, spec.name, (1, None, None, count), because)
        return np.asarray(np.moveaxis(output[0], 2, 0))
    require_shape(output, spec.name, (1, count, None, None), because)
    return np.asarray(output[0])


def _highest(plane: Array, rank: int) -> float:
    return float(plane.max() if rank == 1 else np.partition(plane.ravel(), -rank)[-rank])


def _shares(rule: Rule, grade: Decision, heat: Array, defects: _Planes) -> tuple[Array, _Planes]:
    """Return how near each pixel is to REVIEW or NG, in total and for each class."""
    by_level = rule.levels(grade)
    by_class = {name: defects[name] / by_level[name] for name in rule.unlimited_classes}
    join = np.add if rule.adds_up else np.maximum
    together = reduce(join, by_class.values(), np.zeros_like(heat))
    if rule.limits:
        return together, by_class
    return np.maximum(together, heat / max(by_level.values())), by_class


def _layers_that_decide(rule: Rule, heat: Array, defects: _Planes) -> list[Layer]:
    """Flag the pixels that reach the lowest threshold."""
    if rule.uses_shares:
        share, by_class = _shares(rule, Decision.REVIEW, heat, defects)
        return [Layer(share >= 1, heat, by_class)]
    if per_class(rule.thresholds):
        by_level = rule.levels(Decision.REVIEW)
        return [Layer(p >= by_level[name], p, {name: p}) for name, p in defects.items()]
    return [Layer(heat >= levels(rule.thresholds)[0], heat, defects)]


def _layers_to_measure(spec: Segmentation, heat: Array, defects: _Planes) -> list[Layer]:
    """Flag each class from `min_confidence` up.

    If the probabilities add up, a pixel that is split between defects counts fully for the
    likeliest. It also belongs to each close rival, so that doubt cannot break up a scratch.
    """
    if not spec.adds_up:
        return [Layer(p >= spec.min_confidence, p, {name: p}) for name, p in defects.items()]
    flagged = heat >= spec.min_confidence
    likeliest = reduce(np.maximum, defects.values())
    return [
        Layer(
            flagged=flagged & (p >= likeliest / 2),
            confidence=np.where(p == likeliest, heat, p),
            classes={name: p},
            certain=p > 2 * (heat - p),
        )
        for name, p in defects.items()
    ]


def _mistakes(spec: Segmentation) -> Iterator[Mistake]:
    values = "logits" if spec.values == "probabilities" else "probabilities"
    yield f'set values = "{values}"', replace(spec, values=values)


FAMILY = Family(read=_read, mistakes=_mistakes)
