"""Makes small pictures of changed parts, only from the frames that the line really saw."""

import io
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from inspkg.monitor.replay.findings import ChangedPart
from inspkg.monitor.replay.frames import proven_frame
from inspkg_gates.engine.pipeline import on_all_cores
from inspkg_gates.errors import NoResult
from inspkg_packager.recipe.thresholds import Decision

MOST_PICTURES = 1_000
_LONGER_SIDE = 320  # pixels
_JPEG_QUALITY = 80


def pictures_of(changed: Sequence[ChangedPart]) -> dict[int, bytes]:
    """Return a JPEG for each position in the list that has one. Parts that were OK come first."""
    provable = [index for index, part in enumerate(changed) if part.row.image_sha256]
    chosen = sorted(provable, key=lambda index: changed[index].was != Decision.OK)[:MOST_PICTURES]
    drawn = on_all_cores(_picture, [changed[index] for index in chosen])
    return {index: jpeg for index, jpeg in zip(chosen, drawn, strict=True) if jpeg}


def _picture(part: ChangedPart) -> bytes | None:
    try:
        _, frame = proven_frame(part.row)
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
        is_file = isinstance(frame, bytes)
        pixels = cv2.imdecode(np.frombuffer(frame, np.uint8), flags) if is_file else frame
    except (NoResult, cv2.error):
        return None
    if not isinstance(pixels, np.ndarray) or pixels.dtype not in (np.uint8, np.uint16):
        return None
    height, width = pixels.shape[:2]
    zoom = _LONGER_SIDE / max(height, width)
    size = (max(1, round(width * zoom)), max(1, round(height * zoom)))
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    unused_bits = max(0, int(small.max()).bit_length() - 8)  # A 16-bit file may use only 12 bits.
    shown = np.right_shift(small, unused_bits).astype(np.uint8)
    buffer = io.BytesIO()
    in_rgb = shown[..., ::-1] if shown.ndim == 3 else shown
    Image.fromarray(in_rgb).save(buffer, "JPEG", quality=_JPEG_QUALITY)
    return buffer.getvalue()
