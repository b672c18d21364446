"""Checks that defects are found in the correct place. A correct decision may not prove that."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import dist
from statistics import fmean

import numpy as np

from inspkg_gates.images.bounds import area, common
from inspkg_gates.images.pixels import Array
from inspkg_gates.metrics.spread import Spread, spread_of
from inspkg_packager.package.findings import Finding

_LEAST_IOU = 0.5

BOX_RULE = f"a box of the same class that reaches a threshold and has an IoU above {_LEAST_IOU}"
MASK_RULE = "a patch of the map that reaches a threshold and touches the true patch"


@dataclass
class Matches:
    """The found, missed and extra defects in one image."""

    missed: int = 0
    extra: int = 0
    overlaps: list[float] = field(default_factory=list)
    center_errors: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Localization:
    """The found, missed and extra defects in a set of images."""

    rule: str  # what counts as found
    images: int
    found: int
    missed: int
    extra: int
    mean_overlap: float | None  # IoU, of those found
    center_error: Spread | None  # in the original image's pixels


def localization_of(matches: Sequence[Matches], rule: str) -> Localization | None:
    """Add up the matches of all images, or return None if there are no images."""
    if not matches:
        return None
    overlaps = [overlap for image in matches for overlap in image.overlaps]
    return Localization(
        rule=rule,
        images=len(matches),
        found=len(overlaps),
        missed=sum(image.missed for image in matches),
        extra=sum(image.extra for image in matches),
        mean_overlap=fmean(overlaps) if overlaps else None,
        center_error=spread_of([error for image in matches for error in image.center_errors]),
    )


def match_boxes(true: Sequence[Finding], predicted: Sequence[Finding]) -> Matches:
    """Match predicted boxes to true boxes, the most confident first. Each is matched once."""
    matches = Matches()
    waiting = list(true)
    for box in sorted(predicted, key=lambda box: -box.confidence):
        same_class = ((_iou(box, other), other) for other in waiting if other.defect == box.defect)
        overlap, best = max(same_class, key=lambda pair: pair[0], default=(0.0, box))
        if overlap > _LEAST_IOU:
            waiting.remove(best)
            matches.overlaps.append(overlap)
            matches.center_errors.append(dist(_center(box), _center(best)))
        else:
            matches.extra += 1
    matches.missed = len(waiting)
    return matches


def match_masks(true: Array, predicted: Array, ignored: Array) -> Matches:
    """Match each patch of the true mask to the predicted patches that touch it.

    The `ignored` pixels count for nothing, but they do not divide a predicted patch.
    """
    import cv2  # noqa: PLC0415 (slow to load)

    true_count, true_patches, _, true_centers = cv2.connectedComponentsWithStats(true.astype("u1"))
    count, patches, _, centers = cv2.connectedComponentsWithStats(predicted.astype("u1"))
    matches = Matches()
    patches[ignored] = 0
    areas = np.bincount(patches[patches > 0], minlength=count)
    for patch in range(1, true_count):
        under = patches[true_patches == patch]
        touching = np.unique(under[under > 0])
        shared = np.count_nonzero(under)
        if not shared:
            matches.missed += 1
            continue
        matches.overlaps.append(float(shared / (under.size + areas[touching].sum() - shared)))
        center = np.average(centers[touching], axis=0, weights=areas[touching])
        matches.center_errors.append(dist(center, true_centers[patch]))
    matches.extra = int(np.count_nonzero(areas) - np.count_nonzero(np.unique(patches[true])))
    return matches


def angle_error(true: float, measured: float, period: float) -> float:
    """Return the smallest difference between two angles: 359 and 1 are 2 apart."""
    return abs((measured - true + period / 2) % period - period / 2)


def _iou(a: Finding, b: Finding) -> float:
    shared = area(common(a.bounds, b.bounds))
    return shared / (area(a.bounds) + area(b.bounds) - shared) if shared else 0.0


def _center(box: Finding) -> tuple[float, float]:
    return (box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2
