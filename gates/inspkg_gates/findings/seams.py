"""Joins the pieces of one defect that several tiles or regions have seen.

Only pieces of one class from different windows are joined. Patches of a mask belong together if
their pixels touch. Two boxes belong together in any of these cases:

1. They cover the same place in the area that both windows see.
2. A seam cuts one of them, and most of that one lies inside the other.
3. The seams cut both of them, and they touch.

A wrong join would lower a count, and a missed join would shorten a length. So in doubt, two boxes
stay two findings, and each gets the size of both. They stay two in these cases:

4. One window has told them apart.
5. There is a gap between them.
6. Only a much weaker box connects them.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from inspkg_gates.findings.outlines import Patch, Piece, rotated_around, upright_box, with_patch
from inspkg_gates.images.geometry import Bounds
from inspkg_gates.images.pixels import Array
from inspkg_packager.package.findings import Finding

_SAME = 0.5  # the share of two boxes that must agree
_WEAK = 0.5  # of the confidence of the boxes that a box connects
_NEAR_SEAM = 0.01  # of a window's size. A detector's box often ends a little before the edge.
_LEAST_GAP = 2.0  # pixels


@dataclass(frozen=True)
class Sighting:
    """A piece, with the part of the frame that the model saw when it found the piece."""

    piece: Piece
    window: Bounds
    call: int  # of the model. Two calls may have the same window.

    @property
    def box(self) -> Bounds:
        """Return the piece's upright bounds."""
        return self.piece.finding.bounds

    @property
    def margin(self) -> float:
        """Return how far from the window's edge a box may end, and still count as cut."""
        x1, y1, x2, y2 = self.window
        return max(_LEAST_GAP, _NEAR_SEAM * max(x2 - x1, y2 - y1))

    @cached_property
    def patch(self) -> Patch:
        """Return the piece's pixels in the frame's own pixels."""
        assert self.piece.patch
        return self.piece.patch.at_frame_scale()


class _Link(NamedTuple):
    """Two pieces that may be one defect. The links between the strongest pieces sort last."""

    confidence: float
    fit: float
    a: int
    b: int


def join_pieces(sightings: Sequence[Sighting], *, by_pixels: bool) -> list[Finding]:
    """Return one finding for each defect. `by_pixels` is for the patches of one large mask."""
    fit = _pixel_fit if by_pixels else _box_fit
    confidences = [sighting.piece.finding.confidence for sighting in sightings]
    links = [
        _Link(confidence=min(confidences[a], confidences[b]), fit=how_well, a=a, b=b)
        for a, b in _neighbors(sightings)
        if (how_well := fit(sightings[a], sightings[b]))
    ]
    groups = {index: [index] for index in range(len(sightings))}  # each with its strongest first
    doubtful = []
    for link in sorted(links, reverse=True):
        first, second = sorted((groups[link.a], groups[link.b]), key=lambda g: -confidences[g[0]])
        if first is second:
            continue
        if not by_pixels:
            if {sightings[i].call for i in first} & {sightings[i].call for i in second}:
                continue
            is_weak = link.confidence < _WEAK * confidences[second[0]]
            if is_weak or not _touch(sightings[link.a], sightings[link.b]):
                doubtful.append(link)
                continue
        first += second
        groups.update(dict.fromkeys(second, first))

    leaders = {index: group[0] for index, group in groups.items()}
    pairs = ((leaders[link.a], leaders[link.b]) for link in doubtful)
    repeats = {
        min(pair, key=lambda i: (confidences[i], -i)) for pair in pairs if pair[0] != pair[1]
    }
    linked = defaultdict(list)
    for link in links:
        linked[link.a].append(link.b)
        linked[link.b].append(link.a)
    findings = []
    for leader in sorted(set(leaders.values())):
        parts = groups[leader] if by_pixels else _continuations(leader, linked, sightings)
        finding = _joined([sightings[index] for index in parts])
        findings.append(replace(finding, may_repeat=True) if leader in repeats else finding)
    return findings


def _continuations(
    start: int, linked: Mapping[int, Sequence[int]], sightings: Sequence[Sighting]
) -> list[int]:
    """Follow a box from window to window, through the boxes that go on beyond the last window."""
    parts = [start]
    for current in parts:
        window = sightings[current].window
        for index in linked.get(current, ()):
            box = sightings[index].box
            if index not in parts and _common(box, window) != box:
                parts.append(index)
    return parts


def _neighbors(sightings: Sequence[Sighting]) -> Iterator[tuple[int, int]]:
    """Yield the pairs of one class, from different windows, whose bounds nearly touch."""
    boxes = np.array([sighting.box for sighting in sightings], float).reshape(-1, 4)
    margins = np.array([sighting.margin for sighting in sightings])[:, None]
    boxes += margins * [-1, -1, 1, 1]
    order = boxes[:, 0].argsort()
    ends = np.searchsorted(boxes[order, 0], boxes[order, 2], side="right")
    for rank, a in enumerate(order.tolist()):
        later = order[rank + 1 : ends[rank]]
        for b in later[(boxes[later, 1] <= boxes[a, 3]) & (boxes[later, 3] >= boxes[a, 1])]:
            is_same_class = sightings[a].piece.finding.defect == sightings[b].piece.finding.defect
            if is_same_class and sightings[a].call != sightings[b].call:
                yield a, int(b)


def _box_fit(a: Sighting, b: Sighting) -> float:
    """Return how well two boxes fit as one defect, or 0 if they do not belong together."""
    shared = _area(_common(a.box, b.box))
    both_see = _common(a.window, b.window)
    together = _area(_common(a.box, both_see)) + _area(_common(b.box, both_see)) - shared
    agreement = min(1.0, shared / together) if together > 0 else 0.0
    cut = [one for one, other in ((a, b), (b, a)) if _is_cut(one, other)]
    is_inside = any(shared > _SAME * _area(one.box) for one in cut)
    return 1 + agreement if agreement > _SAME or is_inside or len(cut) == 2 else 0.0


def _touch(a: Sighting, b: Sighting) -> bool:
    x1, y1, x2, y2 = _common(a.box, b.box)
    return max(x1 - x2, y1 - y2) <= _LEAST_GAP


def _is_cut(one: Sighting, other: Sighting) -> bool:
    """Return whether a box ends at an edge of its window, and the other window sees beyond it."""
    outward = (-1, -1, 1, 1)
    sides = zip(outward, one.box, one.window, other.window, strict=True)
    return any(
        sign * (beyond - edge) > 0 and sign * (edge - end) <= one.margin
        for sign, end, edge, beyond in sides
    )


def _pixel_fit(a: Sighting, b: Sighting) -> float:
    """Return 1 if two patches overlap or touch, also only at a corner. Otherwise return 0."""
    import cv2  # noqa: PLC0415 (slow to load)

    left, top, right, bottom = map(int, _common(_extent(a.patch, 1), _extent(b.patch, 1)))
    if right <= left or bottom <= top:
        return 0.0
    first, second = (_painted([each.patch], (left, top, right, bottom)) for each in (a, b))
    grown = cv2.dilate(first.view(np.uint8), np.ones((3, 3), np.uint8))
    return float(grown[second].any())


def _joined(parts: Sequence[Sighting]) -> Finding:
    """Return the first piece's finding, with the shape of all the pieces together."""
    finding = parts[0].piece.finding
    if len(parts) == 1:
        return finding
    if finding.angle is not None:
        corners = [point for part in parts for point in part.piece.finding.outline or ()]
        return rotated_around(finding, np.array(corners))
    box = upright_box(finding.defect, finding.confidence, _around([part.box for part in parts]))
    box = replace(box, region=finding.region, may_repeat=finding.may_repeat)
    if not all(part.piece.patch for part in parts):
        return box
    patches = [part.patch for part in parts]
    left, top, right, bottom = map(int, _around([_extent(patch) for patch in patches]))
    pixels = _painted(patches, (left, top, right, bottom))
    if not pixels.any():
        return box
    whole = Patch(pixels, left=left, top=top, geometry=patches[0].geometry)
    return with_patch(box, whole).finding


def _painted(patches: Sequence[Patch], bounds: tuple[int, int, int, int]) -> Array:
    """Return a mask of one rectangle of the frame, with the pixels of all the patches."""
    left, top, right, bottom = bounds
    canvas = np.zeros((bottom - top, right - left), bool)
    for patch in patches:
        x1, y1, x2, y2 = map(int, _common(_extent(patch), bounds))
        if x1 < x2 and y1 < y2:
            part = patch.pixels[y1 - patch.top : y2 - patch.top, x1 - patch.left : x2 - patch.left]
            canvas[y1 - top : y2 - top, x1 - left : x2 - left] |= part
    return canvas


def _extent(patch: Patch, border: int = 0) -> Bounds:
    rows, columns = patch.pixels.shape
    left = patch.left - border
    top = patch.top - border
    return left, top, left + columns + 2 * border, top + rows + 2 * border


def _common(a: Bounds, b: Bounds) -> Bounds:
    return max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])


def _around(boxes: Sequence[Bounds]) -> Bounds:
    x1, y1, x2, y2 = zip(*boxes, strict=True)
    return min(x1), min(y1), max(x2), max(y2)


def _area(box: Bounds) -> float:
    return max(0.0, box[2] - box[0]) * max(0.0, box[3] - box[1])
