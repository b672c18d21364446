"""YOLO with rotated boxes. Each box has a center, a size, and an angle in radians."""

import numpy as np

from inspkg_gates.families.common.drafting import Draft, ModelFacts
from inspkg_gates.families.common.family import Family, Outputs
from inspkg_gates.families.common.ultralytics import Export, split_rows
from inspkg_gates.findings.boxes import Candidates, Suppression, read_boxes
from inspkg_gates.findings.outlines import Piece, corners_of, rotated_in_frame
from inspkg_gates.findings.reading import Context, Reading
from inspkg_gates.images.pixels import Array
from inspkg_packager.package.findings import Finding
from inspkg_packager.recipe.outputs import Detection

_TINY = 1e-7
_BLOCK = 128  # candidates that are compared with all stronger ones at a time


def _read(spec: Detection, outputs: Outputs, context: Context) -> Reading:
    boxes, chances, angles = split_rows(spec, outputs[spec.name], 1, is_list=bool(spec.suppressed))
    rotated = np.hstack([boxes, angles]).astype(np.float64)
    corners = corners_of(rotated[:, :2], rotated[:, 2:4], rotated[:, 4])

    def shape(index: int, finding: Finding) -> Piece:
        return Piece(rotated_in_frame(finding, rotated[index].tolist(), context.geometry))

    candidates = Candidates(
        corners=np.hstack([corners.min(axis=1), corners.max(axis=1)]),
        chances=chances,
        suppress=None if spec.suppressed else _suppression_of(rotated, spec.nms_iou),
        clip=False,
        shape=shape,
    )
    return read_boxes(spec, candidates, context)


def _suppression_of(rotated: Array, iou: float) -> Suppression:
    """Drop a box if any stronger one of its class overlaps it, even a dropped one, as the tool."""

    def suppress(candidates: Array, classes: Array, most: int) -> Array:
        gaussians = _gaussians(rotated[candidates])
        kept: list[int] = []
        for start in range(0, len(candidates), _BLOCK):
            block = np.arange(start, min(start + _BLOCK, len(candidates)))
            rivals = np.arange(block[-1])
            is_rival = (rivals < block[:, None]) & (classes[rivals] == classes[block, None])
            overlaps = _overlap(gaussians[:, block, None], gaussians[:, None, rivals]) >= iou
            kept += block[~(is_rival & overlaps).any(axis=1)].tolist()
            if len(kept) >= most:
                break
        return np.array(kept, int)

    return suppress


def _gaussians(rotated: Array) -> Array:
    """Describe each box by its center, its variances in x and in y, and their covariance."""
    x, y, width, height, angle = rotated.T
    along = width**2 / 12
    across = height**2 / 12
    cosine = np.cos(angle)
    sine = np.sin(angle)
    variance_x = along * cosine**2 + across * sine**2
    variance_y = along * sine**2 + across * cosine**2
    return np.array([x, y, variance_x, variance_y, (along - across) * cosine * sine])


def _overlap(first: Array, second: Array) -> Array:
    """Return ProbIoU, which is 1 minus the Hellinger distance between two Gaussians."""
    dx, dy = first[:2] - second[:2]
    a, b, c = first[2:] + second[2:]
    joint = a * b - c**2
    own = [(each[2] * each[3] - each[4] ** 2).clip(0) for each in (first, second)]
    apart = (0.25 * (a * dy**2 + b * dx**2) - 0.5 * c * dx * dy) / (joint + _TINY)
    unlike = 0.5 * np.log(joint.clip(0) / (4 * np.sqrt(own[0] * own[1]) + _TINY) + _TINY)
    distance = (apart + unlike).clip(_TINY, 100)
    return np.asarray(1 - np.sqrt(1 - np.exp(-distance) + _TINY))


def _recognize(model: ModelFacts) -> Draft | None:
    export = Export.of(model, "obb", ("OBB", "OBB26"))
    if not export or not export.has_rows(extras=1, is_list=export.is_list):
        return None
    more = ["suppressed = true"] if export.is_list else []
    return export.draft("yolo-obb", export.letterbox(), *more)


FAMILY = Family(read=_read, allows=("suppressed",), recognize=_recognize)
