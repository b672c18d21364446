"""Turns the query and the body of a request into labels and frames, or says what is wrong."""

from collections.abc import Mapping
from typing import TypeVar, get_args
from urllib.parse import parse_qsl

import msgspec
import numpy as np
from multipart import MultipartError, MultipartSegment, PushMultipartParser, parse_options_header
from starlette.requests import Request

from inspkg.line.service.api.messages import PartQuery, PixelFormat, RawPixels
from inspkg.line.service.outcomes import Frame, Labels
from inspkg.web.messages import announced_size, read_body
from inspkg_gates.images.decoding import Color
from inspkg_packager.base import limits
from inspkg_packager.base.errors import BadInput

T = TypeVar("T")
Query = Mapping[str, str]

_FORM = "multipart/form-data"
_ORDERS: dict[str, Color | None] = {"mon": None, "rgb": "rgb", "bgr": "bgr"}
_CHANNELS = {"mono": 1, "rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4}


def read_query(text: bytes) -> Query:
    """Return the keys and values of a query."""
    try:
        pairs = parse_qsl(text.decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError as error:
        raise BadInput("The query is not UTF-8 text.") from error
    query = dict(pairs)
    if len(query) < len(pairs):
        raise BadInput("The query has the same key more than once.")
    return query


async def read_large_body(request: Request) -> memoryview:
    """Return the body of an inspection.

    NumPy asks the system for large pages. For a raw frame, that takes a third of the time of bytes.
    """
    size = announced_size(request)
    if not 0 < size <= limits.SERVICE_BYTES:
        return memoryview(await read_body(request, limits.SERVICE_BYTES))
    body = np.empty(size, np.uint8).data
    filled = 0
    async for chunk in request.stream():
        body[filled : filled + len(chunk)] = chunk
        filled += len(chunk)
    return body[:filled]


def label(query: Query, key: str) -> str | None:
    """Return a name from a query that may not be valid, so that even its ERROR can be traced."""
    return query.get(key, "")[: limits.LABEL_CHARACTERS] or None


def labels_of(query: Query) -> Labels:
    """Return what a query says about the part."""
    return Labels(
        part=label(query, "part"), lot=label(query, "lot"), inspection=label(query, "inspection")
    )


def check_query(query: Query, kind: type[PartQuery]) -> None:
    """Refuse an unknown key or a wrong value, apart from those for raw pixels."""
    for key, value in query.items():
        if len(value) > limits.LABEL_CHARACTERS:
            raise BadInput(f"The {key} has more than {limits.LABEL_CHARACTERS} characters.")
    if query.get("inspection") == "":  # A variable that is not set must not turn the check off.
        raise BadInput("The key inspection is empty.", "Give the name of the product.")
    _converted(_without_pixel_keys(query), kind)


def read_image(body: memoryview, content_type: str, query: Query) -> Frame:
    """Return the frame in a body, or in a form that has one field."""
    fields = _form_fields(body, content_type)
    if fields is not None:
        if len(fields) != 1:
            raise BadInput("The form must have one image.", "Send several views to /v1/parts.")
        (body,) = fields.values()
    view = label(query, "view")
    _refuse_other_views(query, {view})
    return _frame(body, view, query)


def read_views(body: memoryview, content_type: str, query: Query) -> list[Frame]:
    """Return the frames in a form. The name of each field is its view."""
    fields = _form_fields(body, content_type)
    if fields is None:
        raise BadInput(f"The body must be {_FORM}, with one field for each view.")
    _refuse_other_views(query, set(fields))
    frames = [_frame(content, view, query) for view, content in fields.items()]
    if len({frame.color for frame in frames if frame.color}) > 1:
        raise BadInput("The views of one part must not mix RGB and BGR pixels.")
    return frames


def _frame(content: memoryview, view: str | None, query: Query) -> Frame:
    """A key such as `top.width` describes only that view."""
    if not content:
        raise BadInput("The image is empty.", "Check the camera and its connection.")
    keys = RawPixels.__struct_fields__
    given = {key: text for key in keys if (text := query.get(f"{view}.{key}", query.get(key)))}
    if not given:
        return Frame(bytes(content), view=view)
    if given.get("pixels", "").lower() not in get_args(PixelFormat):
        formats = ", ".join(get_args(PixelFormat))
        raise BadInput(f"For raw pixels, the key pixels must be one of these: {formats}.")
    raw = _converted({key: text.lower() for key, text in given.items()}, RawPixels)
    layout = raw.pixels.rstrip("168")
    value_type = np.dtype("<u2" if raw.pixels.endswith("16") else "u1")
    row_bytes = raw.width * _CHANNELS[layout] * value_type.itemsize
    stride = raw.stride or row_bytes
    if stride < row_bytes:
        raise BadInput(f"The stride is {stride:,}, but one row needs {row_bytes:,} bytes.")
    if len(content) != stride * raw.height:
        raise BadInput(
            f"The image has {len(content):,} bytes, but {raw.width} x {raw.height} pixels of "
            f"{raw.pixels} need {stride * raw.height:,} bytes.",
            "Check the width, the height and the format. If the rows are padded, give the stride.",
        )
    rows = np.frombuffer(content, np.uint8).reshape(raw.height, stride)[:, :row_bytes]
    pixels = np.ascontiguousarray(rows).view(value_type).reshape(raw.height, raw.width, -1)
    return Frame(pixels[..., :3], color=_ORDERS[layout[:3]], view=view)


def _form_fields(body: memoryview, content_type: str) -> dict[str, memoryview] | None:
    """Return the content of each field, or None if the body is not a form."""
    kind, options = parse_options_header(content_type)
    if kind != _FORM:
        return None
    fields: dict[str, list[bytes]] = {}
    try:
        boundary = options.get("boundary", "")
        with PushMultipartParser(boundary, max_segment_count=limits.SERVICE_VIEWS) as parser:
            for event in parser.parse(bytes(body)):
                if isinstance(event, MultipartSegment):
                    chunks = _new_field(fields, event.name)
                elif event:
                    chunks.append(bytes(event))
    except MultipartError as error:
        raise BadInput(f"The form cannot be read: {error}.") from error
    return {name: memoryview(b"".join(chunks)) for name, chunks in fields.items()}


def _new_field(fields: dict[str, list[bytes]], name: str | None) -> list[bytes]:
    if not name or len(name) > limits.LABEL_CHARACTERS:
        raise BadInput(f"Each field needs a name of up to {limits.LABEL_CHARACTERS} characters.")
    if name in fields:
        raise BadInput(f"The form has the view {name} more than once.")
    return fields.setdefault(name, [])


def _without_pixel_keys(query: Query) -> Query:
    keys = RawPixels.__struct_fields__
    return {key: value for key, value in query.items() if key.rpartition(".")[2] not in keys}


def _refuse_other_views(query: Query, views: set[str | None]) -> None:
    for key in query:
        view = key.rpartition(".")[0]
        if view and view not in views:
            raise BadInput(f"The query has {key}, but the request has no view {view}.")


def _converted(query: Query, kind: type[T]) -> T:
    try:
        return msgspec.convert(query, kind, strict=False)
    except msgspec.ValidationError as error:
        raise BadInput(
            f"The query is not valid: {error}.", "/openapi.json lists its keys and their values."
        ) from error
