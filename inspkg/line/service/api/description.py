"""Builds the OpenAPI description of the service from the types of its messages."""

from importlib.metadata import version
from typing import Any

import msgspec

from inspkg.line.service.api import messages
from inspkg.line.service.status import Status, Switched
from inspkg_packager.base import limits

Json = dict[str, Any]

_TYPES = (
    *(messages.ImageQuery, messages.PartQuery, messages.RawPixels),
    *(messages.ImageAnswer, messages.PartAnswer, messages.Failure),
    *(messages.RollbackRequest, messages.ChangeoverRequest, Status, Switched),
)
_REFERENCE = "#/components/schemas/{name}"
_BINARY = {"type": "string", "format": "binary"}
_NOT_INSPECTED = {
    "400": "The request is not valid. The decision is ERROR.",
    "408": "The body did not arrive in time. The decision is ERROR.",
    "413": f"The body has more than {limits.SERVICE_BYTES:,} bytes. The decision is ERROR.",
    "503": "The service is busy or not ready. The decision is ERROR.",
}


def openapi_document() -> Json:
    """Return the description."""
    _, schemas = msgspec.json.schema_components(_TYPES, ref_template=_REFERENCE)
    pixels = _parameters(schemas.pop("RawPixels"))
    inspect = _inspection(
        "inspect",
        "Inspect one image. The body is a PNG, JPEG, BMP or TIFF file, or raw pixels.",
        parameters=[*_parameters(schemas.pop("ImageQuery")), *pixels],
        content={"application/octet-stream": {"schema": _BINARY}},
        answer=messages.ImageAnswer,
    )
    views = {"type": "object", "additionalProperties": _BINARY}
    parts = _inspection(
        "inspectPart",
        "Inspect all views of one part with one package. The name of each field is its view. "
        "For raw pixels, a key such as top.width describes only that view.",
        parameters=[*_parameters(schemas.pop("PartQuery")), *pixels],
        content={"multipart/form-data": {"schema": views}},
        answer=messages.PartAnswer,
    )
    status = {
        "operationId": "status",
        "summary": "Say whether the service is ready, what runs, and what can be started.",
        "responses": _responses("The status.", Status),
    }
    rollback = _switch("rollback", "Go back to the version before.", messages.RollbackRequest)
    changeover = _switch("changeover", "Start an installed product.", messages.ChangeoverRequest)
    return {
        "openapi": "3.1.0",
        "info": {"title": "inspkg station service", "version": version("inspkg")},
        "security": [{}, {"token": []}],
        "paths": {
            "/v1/inspect": {"post": inspect},
            "/v1/parts": {"post": parts},
            "/v1/status": {"get": status},
            "/v1/rollback": {"post": rollback},
            "/v1/changeover": {"post": changeover},
        },
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _inspection(
    name: str, summary: str, *, parameters: list[Json], content: Json, answer: type
) -> Json:
    responses = _responses("The decision. It is ERROR if an image cannot be inspected.", answer)
    for status, meaning in _NOT_INSPECTED.items():
        responses[status] = {"description": meaning, "content": _json(answer)}
    return {
        "operationId": name,
        "summary": summary,
        "parameters": parameters,
        "requestBody": {"required": True, "content": content},
        "responses": responses,
    }


def _switch(name: str, summary: str, request: type) -> Json:
    return {
        "operationId": name,
        "summary": summary,
        "requestBody": {"required": True, "content": _json(request)},
        "responses": _responses("The station has switched.", Switched),
    }


def _responses(meaning: str, answer: type) -> Json:
    return {
        "200": {"description": meaning, "content": _json(answer)},
        "default": {"description": "The request has failed.", "content": _json(messages.Failure)},
    }


def _parameters(query: Json) -> list[Json]:
    return [
        {"name": name, "in": "query", "description": schema.pop("description"), "schema": schema}
        for name, schema in query["properties"].items()
    ]


def _json(kind: type) -> Json:
    return {"application/json": {"schema": {"$ref": _REFERENCE.format(name=kind.__name__)}}}
