"""Whether defects are found where they are. A right decision can rest on the wrong spot."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import dist
from statistics import fmean

import numpy as np

from inspkg_gates.families.reading import Box
from inspkg_gates.images.pixels import Array
from inspkg_gates.metrics.spread import Spread, spread_of

BOX_RULE = "a box of the same class, at a threshold or above, with an IoU above 0.5"
MASK_RULE = "a patch of the map, at a threshold or above, that touches the true patch"


@dataclass
class Matches:
    """Of one image."""

    missed: int = 0
    extra: int = 0
    overlaps: list[float] = field(default_factory=list)
    center_errors: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Localization:
    rule: str  # what counts as found
    images: int
    found: int
    missed: int
    extra: int
    mean_overlap: float | None  # IoU, of those found
    center_error: Spread | None  # in the original image's pixels


def localization_of(matches: Sequence[Matches], rule: str) -> Localization | None:
    if not matches:
        return None
    overlaps = [overlap for image in matches for overlap in image.overlaps]
    return Localization(
        rule,
        images=len(matches),
        found=len(overlaps),
        missed=sum(image.missed for image in matches),
        extra=sum(image.extra for image in matches),
        mean_overlap=fmean(overlaps) if overlaps else None,
        center_error=spread_of([error for image in matches for error in image.center_errors]),
    )


def match_boxes(true: Sequence[Box], predicted: Sequence[Box]) -> Matches:
    """The most confident box chooses first, and each true box is taken once."""
    matches, waiting = Matches(), list(true)
    for box in sorted(predicted, key=lambda box: -box.confidence):
        same_class = ((_iou(box, other), other) for other in waiting if other.defect == box.defect)
        overlap, best = max(same_class, key=lambda pair: pair[0], default=(0.0, box))
        if overlap > 0.5:
            waiting.remove(best)
            matches.overlaps.append(overlap)
            matches.center_errors.append(dist(_center(box), _center(best)))
        else:
            matches.extra += 1
    matches.missed = len(waiting)
    return matches


def match_masks(true: Array, predicted: Array) -> Matches:
    import cv2

    true_count, true_patches, _, true_centers = cv2.connectedComponentsWithStats(true.astype("u1"))
    count, patches, stats, centers = cv2.connectedComponentsWithStats(predicted.astype("u1"))
    matches, areas = Matches(), stats[:, cv2.CC_STAT_AREA]
    for patch in range(1, true_count):
        under = patches[true_patches == patch]
        touching, shared = np.unique(under[under > 0]), np.count_nonzero(under)
        if not shared:
            matches.missed += 1
            continue
        matches.overlaps.append(float(shared / (under.size + areas[touching].sum() - shared)))
        center = np.average(centers[touching], axis=0, weights=areas[touching])
        matches.center_errors.append(dist(center, true_centers[patch]))
    matches.extra = count - 1 - int(np.count_nonzero(np.unique(patches[true])))
    return matches


def angle_error(true: float, measured: float, period: float) -> float:
    """The short way round: 359 and 1 are 2 apart."""
    return abs((measured - true + period / 2) % period - period / 2)


def _iou(a: Box, b: Box) -> float:
    width, height = min(a.x2, b.x2) - max(a.x1, b.x1), min(a.y2, b.y2) - max(a.y1, b.y1)
    shared = max(width, 0) * max(height, 0)
    return shared and shared / (sum((c.x2 - c.x1) * (c.y2 - c.y1) for c in (a, b)) - shared)


def _center(box: Box) -> tuple[float, float]:
    return (box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2
