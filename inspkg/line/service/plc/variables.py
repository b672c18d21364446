"""Keeps the groups of `nodes.py` in a server's address space."""

from datetime import UTC, datetime
from functools import cache
from typing import Any, Self

from asyncua import ua
from asyncua.server.server import Server
from msgspec.structs import FieldInfo, fields

from inspkg.line.service.plc.nodes import (
    ChangeoverAnswer,
    ChangeoverRequest,
    Group,
    Result,
    Station,
)

_NAMESPACE_URI = "urn:inspkg:station"
_NAMESPACE = 2  # The first two belong to OPC UA and to the server.
_TYPES = {
    bool: ua.VariantType.Boolean,
    int: ua.VariantType.Int32,
    float: ua.VariantType.Float,
    str: ua.VariantType.String,
    datetime: ua.VariantType.DateTime,
}
_STRING_CHARACTERS = 254  # the usual size of a PLC's string


class Variables:
    """The nodes of one server. Use it only in the server's event loop."""

    def __init__(self, server: Server) -> None:
        self._server = server

    @classmethod
    async def add_to(cls, server: Server) -> Self:
        """Create all nodes with their defaults."""
        await server.register_namespace(_NAMESPACE_URI)
        groups = (Station(), Result(), ChangeoverRequest(), ChangeoverAnswer())
        for name in dict.fromkeys(group.folder for group in groups):
            await server.nodes.objects.add_object(_node_id(name), _browse_name(name))
        for group in groups:
            folder = server.get_node(_node_id(group.folder))
            for node, field in _nodes_of(type(group)):
                name = _browse_name(field.encode_name)
                variable = await folder.add_variable(node, name, _variant(group, field))
                await variable.set_writable(isinstance(group, ChangeoverRequest))
        return cls(server)

    async def show(self, group: Group) -> None:
        """Change a group's nodes in one step.

        asyncua only queues its notifications here, and never gives up the event loop. So no read
        can come between two of these writes.
        """
        now = ua.DateTime.now(UTC)
        for node, field in _nodes_of(type(group)):
            variant = _variant(group, field)
            if variant.Value != self._value_of(node):
                value = ua.DataValue(variant, SourceTimestamp=now, ServerTimestamp=now)
                await self._server.write_attribute_value(node, value)

    def request(self) -> ChangeoverRequest:
        """Return what PLCs have written. asyncua also accepts null and arrays, which mean unset."""
        written: dict[str, Any] = {}
        for node, field in _nodes_of(ChangeoverRequest):
            value = self._value_of(node)
            if isinstance(value, field.type):
                written[field.name] = _unpadded(value) if isinstance(value, str) else value
        return ChangeoverRequest(**written)

    def _value_of(self, node: ua.NodeId) -> object:
        variant = self._server.read_attribute_value(node).Value
        return variant and variant.Value


@cache
def _nodes_of(kind: type[Group]) -> list[tuple[ua.NodeId, FieldInfo]]:
    return [(_node_id(f"{kind.folder}.{field.encode_name}"), field) for field in fields(kind)]


def _node_id(name: str) -> ua.NodeId:
    return ua.NodeId.from_string(f"ns={_NAMESPACE};s={name}")


def _browse_name(name: str) -> str:
    return f"{_NAMESPACE}:{name}"


def _variant(group: Group, field: FieldInfo) -> ua.Variant:
    value = getattr(group, field.name)
    if isinstance(value, str):
        # A file name may not be valid Unicode, and one such node would make a whole read fail.
        value = value[:_STRING_CHARACTERS].encode(errors="replace").decode()
    return ua.Variant(value, _TYPES[field.type])


def _unpadded(text: str) -> str:
    """A PLC may send its whole buffer, with old characters after the first zero."""
    return text.partition("\0")[0].strip()
