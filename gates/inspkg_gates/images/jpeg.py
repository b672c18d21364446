"""Decodes a JPEG strictly. Pillow and OpenCV fill a gap in the data with gray, and we must not.

Many USB cameras write whole pictures that a strict decoder refuses: they add zero bytes before a
marker, or leave the unused fields of the scan header at zero. Only those two faults are removed,
and the result is decoded strictly again. Zeros also decode as pixels, so they must really be
removed: a picture that was cut, and then filled with zeros, is short without them.
"""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Literal

import simplejpeg

from inspkg_gates.images.pixels import Array

_MARKER = re.compile(rb"\xff([^\x00\xff])")
_START = 0xD8
_END = 0xD9
_SCAN = 0xDA
_TABLES = 0xC4
_RESTART_INTERVAL = 0xDD
_RESTARTS = range(0xD0, 0xD8)
_SEQUENTIAL_FRAMES = (0xC0, 0xC1)
_WHOLE_SPECTRUM = b"\x00\x3f\x00"  # the last three bytes of a sequential scan header
_COEFFICIENTS = 64
_END_BYTES = b"\xff\xd9"
_GAP = bytes(56)  # more than two blocks can fill
_STANDARD_TABLE = bytes.fromhex("100002010303020403050504040000017d")  # the start of one of them
_OWN_ZEROS = (b"", b"\0", b"\0\0")  # The code of the last block may itself end with these.


@dataclass
class _Segment:
    code: int
    head: bytes  # the marker and its parameters
    data: bytes  # all that follows, up to the next marker


def decode_jpeg(data: bytes, space: Literal["GRAY", "RGB"]) -> Array:
    """Return the pixels of a whole JPEG, or raise ValueError."""
    if _has_gap_of_zeros(data):
        raise ValueError("zeros have replaced some of its data")
    try:
        return _strictly(data, space)
    except ValueError:
        if (tidy := _tidied(data)) is not None:
            for zeros in _OWN_ZEROS:
                with suppress(ValueError):
                    return _strictly(tidy + zeros + _END_BYTES, space)
        raise


def has_all_scans(data: bytes, channels: int) -> bool:
    """Return whether a progressive JPEG has all its details. Without them, it is only blurred."""
    finished = set()
    for head in (segment.head for segment in _segments(data) if segment.code == _SCAN):
        first, last, bits = head[-3:]
        if bits & 15 == 0:  # This scan has the lowest bit.
            finished |= set(product(head[5:-3:2], range(first, last + 1)))
    return len(finished) == channels * _COEFFICIENTS


def _has_gap_of_zeros(data: bytes) -> bool:
    """Return whether a lost packet left zeros in the picture, which the decoder may not notice.

    With the standard tables, which cameras use, no real picture has such a run of zeros.
    """
    if data.rfind(_GAP) < data.find(bytes([0xFF, _SCAN])):
        return False
    segments = list(_segments(data))
    tables = b"".join(segment.head for segment in segments if segment.code == _TABLES)
    if tables and _STANDARD_TABLE not in tables:
        return False
    return any(_GAP in _without_zeros(segment.data) for segment in segments)


def _strictly(data: bytes, space: str) -> Array:
    pixels: Array = simplejpeg.decode_jpeg(data, space, strict=True)
    return pixels


def _tidied(data: bytes) -> bytes | None:
    """Return the file up to its end marker, without the two faults. None means it has no end."""
    segments = list(_segments(data))
    if not segments or segments.pop().code != _END:
        return None
    is_sequential = any(segment.code in _SEQUENTIAL_FRAMES for segment in segments)
    for segment in segments:
        if segment.code == _SCAN and is_sequential:
            segment.head = segment.head[: -len(_WHOLE_SPECTRUM)] + _WHOLE_SPECTRUM
    header = _header_for_one_interval(segments) if is_sequential else None
    for segment in segments if is_sequential else segments[-1:]:
        bare = _without_zeros(segment.data)
        if header and bare and bare != segment.data and segment is not segments[-1]:
            bare += next((z for z in _OWN_ZEROS if _is_whole(header + bare + z + _END_BYTES)), b"")
        segment.data = bare
    return b"".join(segment.head + segment.data for segment in segments)


def _segments(data: bytes) -> Iterator[_Segment]:
    marker = _MARKER.search(data)
    while marker:
        code = marker[1][0]
        end = marker.end()
        if code not in (_START, _END, *_RESTARTS):
            end += int.from_bytes(data[end : end + 2])
        following = None if code == _END else _MARKER.search(data, end)
        stop = following.start() if following else end
        yield _Segment(code=code, head=data[marker.start() : end], data=data[end:stop])
        marker = following


def _without_zeros(data: bytes) -> bytes:
    """Remove the zeros at the end. A zero after 0xFF is part of that byte's code."""
    bare = data.rstrip(b"\xff").rstrip(b"\0")
    return bare + b"\0" if bare.endswith(b"\xff") else bare


def _header_for_one_interval(segments: list[_Segment]) -> bytes | None:
    """Return a header for a picture that has only the blocks between two restart markers.

    With it, the decoder tells how many zeros at the end of such a piece are real data.
    """
    interval = next((s.head[-2:] for s in segments if s.code == _RESTART_INTERVAL), b"")
    header = b""
    for segment in segments:
        head = segment.head
        if segment.code in _SEQUENTIAL_FRAMES:
            samplings = head[11::3] if len(head) > 13 else b"\x11"  # Gray has no sampling.
            width = 8 * max(sampling >> 4 for sampling in samplings) * int.from_bytes(interval)
            height = 8 * max(sampling & 15 for sampling in samplings)
            if not 0 < width < 2**16:
                return None
            head = head[:5] + struct.pack(">HH", height, width) + head[9:]
        header += head
        if segment.code == _SCAN:
            break
    return header


def _is_whole(data: bytes) -> bool:
    try:
        _strictly(data, "GRAY")
    except ValueError:
        return False
    return True
