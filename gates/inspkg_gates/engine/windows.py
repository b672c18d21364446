"""Divides a frame into the windows that the model looks at: its regions, and their tiles."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from inspkg_gates.errors import NoResult
from inspkg_gates.findings.ignore_mask import IgnoreMask
from inspkg_gates.images.bounds import Bounds
from inspkg_gates.images.geometry import Geometry
from inspkg_gates.images.pixels import Array
from inspkg_packager.base import limits
from inspkg_packager.recipe.areas import Region, Tiles
from inspkg_packager.recipe.schema import Recipe


@dataclass(frozen=True)
class Window:
    """A rectangle of the frame, which goes through the steps and the model as one image."""

    x: int
    y: int
    width: int
    height: int
    region: str | None = None

    def cut_from(self, frame: Array) -> tuple[Array, Geometry]:
        """Return the window's pixels, without copying them, and where they are in the frame."""
        pixels = frame[self.y : self.y + self.height, self.x : self.x + self.width]
        return pixels, Geometry.of(frame).window(self.x, self.y, self.width, self.height)


def windows_of(recipe: Recipe, width: int, height: int) -> list[Window]:
    """Return the windows of a frame with this size."""
    areas = [_area_of(region, width, height) for region in recipe.regions]
    areas = areas or [Window(x=0, y=0, width=width, height=height)]
    return _tiles_of(areas, recipe.tiles) if recipe.tiles else areas


def unseen_share(seen: Sequence[Bounds], size: tuple[int, int], ignore: IgnoreMask | None) -> float:
    """Return the share of a frame that is outside all these rectangles, or is ignored."""
    boxes = np.array(seen)
    xs = np.unique(boxes[:, ::2])
    ys = np.unique(boxes[:, 1::2])
    is_seen = np.zeros((len(ys) - 1, len(xs) - 1), bool)  # the cells between all their edges
    for x1, y1, x2, y2 in seen:
        is_seen[slice(*ys.searchsorted([y1, y2])), slice(*xs.searchsorted([x1, x2]))] = True
    area = np.diff(ys) @ is_seen @ np.diff(xs)
    if ignore:
        columns = xs.round().astype(int)
        rows = ys.round().astype(int)
        for y, x in np.argwhere(is_seen).tolist():
            area -= np.count_nonzero(ignore.part(columns[x], rows[y], columns[x + 1], rows[y + 1]))
    return abs(round(1 - float(area) / (size[0] * size[1]), 4))


def _area_of(region: Region, width: int, height: int) -> Window:
    if region.x + region.width > width or region.y + region.height > height:
        raise NoResult(
            f"The image is too small. The region {region.name} ({region.width} x {region.height} "
            f"at ({region.x}, {region.y})) does not fit in {width} x {height} pixels."
        )
    return Window(
        x=region.x, y=region.y, width=region.width, height=region.height, region=region.name
    )


def _tiles_of(areas: Sequence[Window], tiles: Tiles) -> list[Window]:
    windows: list[Window] = []
    for area in areas:
        width = min(tiles.width, area.width)
        height = min(tiles.height, area.height)
        lefts = _starts(area.width - width, tiles.width - tiles.overlap_pixels(tiles.width))
        tops = _starts(area.height - height, tiles.height - tiles.overlap_pixels(tiles.height))
        if len(windows) + len(lefts) * len(tops) > limits.TILES:
            raise NoResult(
                f"The image would have more than {limits.TILES:,} tiles, which is the limit.",
                "Use larger tiles or less overlap in the recipe.",
            )
        windows += [
            Window(x=area.x + left, y=area.y + top, width=width, height=height, region=area.region)
            for top, left in product(tops, lefts)
        ]
    return windows


def _starts(last: int, step: int) -> list[int]:
    """Return where tiles start. The last one is moved back to end at the edge, as in SAHI."""
    return [*range(0, last, step), last]
