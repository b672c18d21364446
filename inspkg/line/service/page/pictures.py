"""Turns any frame into a picture that a browser can show, exactly as the model got it."""

import base64
import io
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct
from PIL import Image

from inspkg.line.service.outcomes import Frame
from inspkg_gates.images.decoding import adopt_frame, decode_frame
from inspkg_gates.images.pixels import Array
from inspkg_packager.recipe.inputs import ImageSpec

_Position = Annotated[float, Meta(ge=-1e9, le=1e9)]


class Wanted(Struct, frozen=True, kw_only=True):
    """Asks for a picture of one view. With a zoom, `x` and `y` are its center in the frame."""

    id: str
    view: Annotated[int, Meta(ge=0)] = 0
    pixels: Annotated[int, Meta(ge=1, le=2048)] = 1024  # of the longer side, at most
    zoom: Annotated[int, Meta(ge=1, le=4096)] = 1
    x: _Position = 0
    y: _Position = 0


class Picture(Struct, frozen=True, kw_only=True):
    """A picture, and the region of the frame that it shows."""

    url: str  # It contains the picture.
    left: int
    top: int
    width: int
    height: int


def picture_of(frame: Frame, spec: ImageSpec, wanted: Wanted) -> Picture:
    """Decode a frame as the inspection did, so that its findings are at the right places."""
    if isinstance(frame.content, bytes):
        pixels = decode_frame(frame.content, spec)
    else:
        pixels = adopt_frame(frame.content, frame.color, spec)
    side = max(1, max(pixels.shape[:2]) // wanted.zoom)
    rows = _around(wanted.y, side, pixels.shape[0])
    columns = _around(wanted.x, side, pixels.shape[1])
    region = pixels[rows, columns]
    shown: Array = np.empty(region.shape, np.uint8)
    np.right_shift(region, _extra_bits(pixels, spec), out=shown, casting="unsafe")
    image = Image.fromarray(shown[..., 0] if shown.shape[2] == 1 else shown)
    image.thumbnail((wanted.pixels, wanted.pixels))
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1)  # The traces of JPEG could look like a defect.
    return Picture(
        url=f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}",
        left=columns.start,
        top=rows.start,
        width=region.shape[1],
        height=region.shape[0],
    )


def _around(center: float, length: int, limit: int) -> slice:
    start = max(0, min(round(center - length / 2), limit - length))
    return slice(start, start + length)


def _extra_bits(pixels: Array, spec: ImageSpec) -> int:
    """With a recipe for 16 bits, a camera may still use only 10 or 12. That would look black."""
    used = int(pixels.max()).bit_length() if spec.bits == 16 else spec.bits
    return max(0, used - 8)
