"""Gives a finding its shape and its size, from an upright box, a rotated box or a mask."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import cos, hypot, radians, sin, sqrt

import numpy as np
from msgspec.structs import replace

from inspkg_gates.images.geometry import Geometry
from inspkg_gates.images.pixels import Array
from inspkg_packager.package.findings import Finding, Point

_DECIMALS = 3  # of a size in pixels. The rest is the noise of float32.
# From a pixel's corner to the middles of its sides. Between such points, the length of a shape is
# right within one pixel in every direction. Between corners it is not.
_SIDE_MIDDLES = np.array([[0.5, 0], [0, 0.5], [1, 0.5], [0.5, 1]])
_CORNER_SIGNS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


@dataclass(frozen=True)
class Patch:
    """The pixels of one finding, cut out of a mask with this `geometry`."""

    pixels: Array
    left: int
    top: int
    geometry: Geometry

    def at_frame_scale(self) -> "Patch":
        """Return the patch as it lies in the frame's own pixels."""
        rows, columns = self.pixels.shape
        x = self.geometry.x
        y = self.geometry.y
        left, top = map(round, self.geometry.original(self.left, self.top))
        right, bottom = map(round, self.geometry.original(self.left + columns, self.top + rows))
        across = (np.arange(left, max(right, left + 1)) + 0.5) * x.scale + x.shift - self.left
        down = (np.arange(top, max(bottom, top + 1)) + 0.5) * y.scale + y.shift - self.top
        pixels = self.pixels[down.clip(0, rows - 1).astype(int)]
        pixels = pixels[:, across.clip(0, columns - 1).astype(int)]
        return Patch(pixels, left=left, top=top, geometry=Geometry.of_size(x.full, y.full))


@dataclass(frozen=True)
class Piece:
    """A finding from one call of the model. With tiles, it may be only a part of a defect.

    A piece under the ignore mask has the confidence 0. It counts only as a part of another one.
    """

    finding: Finding
    patch: Patch | None = None

    def changed(self, **fields: object) -> "Piece":
        """Return the piece with other values in its finding."""
        return Piece(replace(self.finding, **fields), self.patch)


def upright_box(defect: str, confidence: float, bounds: Sequence[float]) -> Finding:
    """Return a finding of which only the box is known.

    Its length is the diagonal. The longer side would make a diagonal scratch 29 % too short.
    """
    x1, y1, x2, y2 = bounds
    return Finding(
        defect=defect,
        confidence=confidence,
        x1=x1,
        y1=y1,
        x2=x2,
        y2=y2,
        length=round(hypot(x2 - x1, y2 - y1), _DECIMALS),
        area=round(abs((x2 - x1) * (y2 - y1)), _DECIMALS),
    )


def corners_of(center: Array, size: Array, angle: Array) -> Array:
    """Return the four corners of each of several rotated boxes."""
    cosine = np.cos(angle)
    sine = np.sin(angle)
    rotations = np.array([[cosine, sine], [-sine, cosine]]).transpose(2, 0, 1)
    return np.asarray(center[:, None] + (_CORNER_SIGNS * size[:, None] / 2) @ rotations)


def as_rotated(finding: Finding, center: Point, size: Point, angle: float) -> Finding:
    """Return a finding with the shape of a rotated box in the frame's pixels."""
    (corners,) = corners_of(np.array([center]), np.array([size]), np.array([angle]))
    x1, y1 = corners.min(axis=0).tolist()
    x2, y2 = corners.max(axis=0).tolist()
    return replace(
        finding,
        x1=x1,
        y1=y1,
        x2=x2,
        y2=y2,
        length=round(max(size), _DECIMALS),
        area=round(abs(size[0] * size[1]), _DECIMALS),
        outline=_as_outline(corners),
        cx=center[0],
        cy=center[1],
        width=size[0],
        height=size[1],
        angle=angle,
    )


def rotated_in_frame(finding: Finding, box: Sequence[float], geometry: Geometry) -> Finding:
    """Place a rotated box: center x, center y, width, height and angle in the model's input."""
    x, y, width, height, angle = box
    center = geometry.in_frame(np.array([x, y]), clip=False).tolist()
    scale_x = geometry.x.scale
    scale_y = geometry.y.scale
    if abs(scale_x / scale_y - 1) < 0.02:  # Only the rounding of a letterbox, as in ultralytics.
        return as_rotated(finding, center, (width / scale_x, height / scale_y), angle)
    # After a stretch, each side has its own scale, and the long side has another direction.
    along = complex(cos(angle) / scale_x, sin(angle) / scale_y)
    across = complex(cos(angle) / scale_y, sin(angle) / scale_x)
    size = (width * abs(along), height * abs(across))
    return as_rotated(
        finding, center, size, float(np.angle(along if size[0] > size[1] else across))
    )


def rotated_around(finding: Finding, points: Array) -> Finding:
    """Return a finding with the smallest rotated box that contains the points."""
    import cv2  # noqa: PLC0415 (slow to load)

    (x, y), (width, height), degrees = cv2.minAreaRect(points.astype(np.float32))
    return as_rotated(finding, (x, y), (width, height), radians(degrees))


def with_patch(finding: Finding, patch: Patch) -> Piece:
    """Give a finding the outline, the length and the area of its pixels."""
    import cv2  # noqa: PLC0415 (slow to load)

    geometry = patch.geometry
    offset = (patch.left, patch.top)
    pixels = patch.pixels.view(np.uint8)
    area = np.count_nonzero(pixels) * geometry.pixel_area
    length = _length(_rim(patch), area)
    # One more row and column turn each pixel into its four corners.
    grown = cv2.copyMakeBorder(pixels, 0, 1, 0, 1, cv2.BORDER_CONSTANT)
    corners = cv2.dilate(grown, np.ones((2, 2), np.uint8))
    edges, _ = cv2.findContours(corners, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=offset)
    outline = edges[0] if len(edges) == 1 else cv2.convexHull(np.vstack(edges))
    shaped = replace(
        finding,
        length=round(length, _DECIMALS),
        area=round(float(area), _DECIMALS),
        outline=_as_outline(geometry.in_frame(outline[:, 0], clip=True)),
    )
    return Piece(shaped, patch)


def with_hull(finding: Finding, patches: Sequence[Patch], area: float) -> Finding:
    """Give a finding the length of several patches together, and their convex hull as outline."""
    import cv2  # noqa: PLC0415 (slow to load)

    points = np.vstack([_rim(patch) for patch in patches if patch.pixels.any()])
    outline = _as_outline(cv2.convexHull(points.astype(np.float32))[:, 0].astype(float))
    length = round(_length(points, area), _DECIMALS)
    return replace(finding, length=length, area=float(area), outline=outline)


def _rim(patch: Patch) -> Array:
    """Return the outermost points of a patch, in the frame's pixels."""
    import cv2  # noqa: PLC0415 (slow to load)

    pixels = patch.pixels.view(np.uint8)
    offset = (patch.left, patch.top)
    rims, _ = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=offset)
    hull = cv2.convexHull(np.vstack(rims)) + _SIDE_MIDDLES
    return patch.geometry.in_frame(hull.reshape(-1, 2), clip=True)


def _length(points: Array, area: float) -> float:
    """Return the length of a shape from end to end.

    That is the long side of the smallest rectangle around it. For a cross, that rectangle lies
    diagonally and is too short. So the largest distance counts too, without the shape's mean width.
    """
    import cv2  # noqa: PLC0415 (slow to load)

    hull = cv2.convexHull((points - points[0]).astype(np.float32))[:, 0]
    side = max(cv2.minAreaRect(hull)[1])
    if not side:
        return 0.0
    farthest = float(np.square(hull[:, None] - hull).sum(axis=2).max())
    return max(side, sqrt(max(0.0, farthest - (area / side) ** 2)))


def _as_outline(points: Array) -> tuple[Point, ...]:
    return tuple(map(tuple, points.round(2).tolist()))
