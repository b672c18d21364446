"""Joins the pieces of one defect that several tiles or regions have seen.

Only pieces of one class from different windows are joined. Patches of a mask belong together if
their pixels touch. Two detections are compared by their masks or rotated boxes, if they have
those. They belong together in any of these cases:

1. They cover the same place in the area that both windows see.
2. Most of one lies inside the other.
3. The seams cut both of them, and they touch.

A wrong join would lower a count, and a missed join would shorten a length. So in doubt, two boxes
stay two findings, and each gets the size of both. They stay two in these cases:

4. One window has told them apart.
5. There is a gap between them.
6. Only a much weaker box connects them.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from inspkg_gates.findings.outlines import Patch, rotated_around, upright_box, with_hull, with_patch
from inspkg_gates.findings.sighting import Overlap, Sighting, extent, painted
from inspkg_gates.images.bounds import around, common
from inspkg_gates.images.pixels import LARGE_PIXELS
from inspkg_packager.package.findings import Finding

_SAME = 0.5  # the share of two boxes that must agree
_WEAK = 0.5  # of the confidence of the boxes that a box connects
_LONGER = 1.1  # Two boxes of one defect differ by less.
_STRIP_ROWS = 256
_CROSSING = 0.25  # of the smaller piece, where both windows see it


class _Link(NamedTuple):
    """Two pieces that may be one defect. The links between the strongest pieces sort last."""

    confidence: float
    fit: float
    a: int
    b: int


def join_pieces(sightings: Sequence[Sighting], *, by_pixels: bool) -> list[Finding]:
    """Return one finding for each defect. `by_pixels` is for the patches of one large mask."""
    fit = _pixel_fit if by_pixels else _box_fit
    links = []
    linked: dict[int, list[int]] = defaultdict(list)
    for a, b in _neighbors(sightings):
        if how_well := fit(Overlap(sightings[a], sightings[b])):
            confidence = min(sightings[a].confidence, sightings[b].confidence)
            links.append(_Link(confidence=confidence, fit=how_well, a=a, b=b))
            linked[a].append(b)
            linked[b].append(a)
    groups, repeats = _groups(sightings, links, by_pixels)
    findings = []
    for group in groups:
        parts = group if by_pixels else _parts_to_measure(group, linked, sightings)
        finding = _joined([sightings[index] for index in parts])
        findings.append(replace(finding, may_repeat=True) if group[0] in repeats else finding)
    return findings


def _groups(
    sightings: Sequence[Sighting], links: Sequence[_Link], by_pixels: bool
) -> tuple[list[list[int]], set[int]]:
    """Decide which pieces count as one. The first piece of a group is its strongest.

    Also return the first pieces of the groups that may repeat a stronger group.
    """

    def rank(group: Sequence[int]) -> tuple[float, int]:
        return -sightings[group[0]].confidence, group[0]

    group_of = {index: [index] for index in range(len(sightings))}
    doubtful = []
    for link in sorted(links, reverse=True):
        first, second = sorted((group_of[link.a], group_of[link.b]), key=rank)
        if first is second:
            continue
        if not by_pixels:
            if {sightings[i].call for i in first} & {sightings[i].call for i in second}:
                continue
            is_weak = link.confidence < _WEAK * sightings[second[0]].confidence
            if is_weak or not Overlap(sightings[link.a], sightings[link.b]).is_within(0):
                doubtful.append(link)
                continue
        first += second
        group_of.update(dict.fromkeys(second, first))
    pairs = ((group_of[link.a], group_of[link.b]) for link in doubtful)
    repeats = {max(a, b, key=rank)[0] for a, b in pairs if a is not b}
    return [group for index, group in group_of.items() if group[0] == index], repeats


def _parts_to_measure(
    group: Sequence[int], linked: Mapping[int, Sequence[int]], sightings: Sequence[Sighting]
) -> list[int]:
    """Return a group's strongest box, and each linked box that shows more of the defect.

    A much weaker box is used only to continue a defect that no window has seen whole.
    """
    least = _WEAK * sightings[group[0]].confidence
    is_seen_whole = any(
        not any(sightings[index].is_cut_for(sightings[other]) for other in linked[index])
        for index in group
        if sightings[index].confidence >= least
    )
    parts = [group[0]]
    for last in parts:
        current = sightings[last]
        for index in linked[last]:
            other = sightings[index]
            goes_on = common(other.box, current.window) != other.box
            if other.confidence >= least:
                is_longer = other.piece.finding.length > _LONGER * current.piece.finding.length
                shows_more = goes_on or (is_longer and index in group)
            else:
                is_needed = current.is_cut_for(other) and not is_seen_whole
                shows_more = goes_on and is_needed and not other.piece.finding.may_repeat
            if shows_more and index not in parts:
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


def _box_fit(pair: Overlap) -> float:
    """Return how well two detections fit as one defect, or 0 if they do not belong together."""
    a = pair.a
    b = pair.b
    both_see = common(a.window, b.window)
    areas = [pair.area_of(one, both_see) for one in (a, b)]
    agreement = pair.shared / max(sum(areas) - pair.shared, pair.shared) if pair.shared else 0.0
    is_inside = any(pair.shared > _SAME * pair.area_of(one, one.box) for one in (a, b))
    meet = a.is_cut_for(b) and b.is_cut_for(a) and pair.is_within(a.margin + b.margin)
    is_wide = min(both_see[2] - both_see[0], both_see[3] - both_see[1]) > a.margin + b.margin
    if meet and pair.by_shape and is_wide:  # Two scratches side by side must not be crossed.
        meet = pair.shared > _CROSSING * min(areas)
    return 1 + agreement if agreement > _SAME or is_inside or meet else 0.0


def _pixel_fit(pair: Overlap) -> float:
    """Return 1 if two patches overlap or touch, also only at a corner. Otherwise return 0."""
    return float(pair.is_within(0))


def _joined(parts: Sequence[Sighting]) -> Finding:
    """Return the first piece's finding, with the shape of all the pieces together."""
    finding = parts[0].piece.finding
    if len(parts) == 1:
        return finding
    if finding.angle is not None:
        corners = [point for part in parts for point in part.piece.finding.outline or ()]
        return rotated_around(finding, np.array(corners))
    box = upright_box(finding.defect, finding.confidence, around([part.box for part in parts]))
    box = replace(box, region=finding.region, may_repeat=finding.may_repeat)
    if not all(part.piece.patch for part in parts):
        return box
    patches = [part.patch for part in parts]
    left, top, right, bottom = map(int, around([extent(patch) for patch in patches]))
    if (right - left) * (bottom - top) > LARGE_PIXELS:  # One mask of it would need much memory.
        strips = ((left, y, right, y + _STRIP_ROWS) for y in range(top, bottom, _STRIP_ROWS))
        area = sum(int(np.count_nonzero(painted(patches, strip))) for strip in strips)
        return with_hull(box, patches, area)
    pixels = painted(patches, (left, top, right, bottom))
    if not pixels.any():
        return box
    whole = Patch(pixels, left=left, top=top, geometry=patches[0].geometry)
    return with_patch(box, whole).finding
