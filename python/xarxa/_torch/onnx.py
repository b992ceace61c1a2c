"""Writes nodes as the ONNX file that the library's importer reads, without the onnx package."""

from __future__ import annotations

import re
import struct
from typing import Any

import numpy as np

from .values import Node

OPSET = 20
FLOAT, INT64 = 1, 7


def _varint(number: int) -> bytes:
    number &= (1 << 64) - 1
    groups = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])


def _field(number: int, value: Any) -> bytes:
    if isinstance(value, (list, tuple)):
        return b"".join(_field(number, each) for each in value)
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    if isinstance(value, float):
        return _varint(number << 3 | 5) + struct.pack("<f", value)
    data: bytes = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _message(fields: dict[int, Any]) -> bytes:
    """The keys are the fields' numbers in onnx.proto."""
    return b"".join(_field(number, value) for number, value in fields.items())


def _attribute(name: str, value: Any) -> bytes:
    if isinstance(value, (list, tuple)):
        field, kind = (7, 6) if value and isinstance(value[0], float) else (8, 7)
    else:
        field, kind = {float: (2, 1), int: (3, 2), bool: (3, 2), str: (4, 3)}[type(value)]
    return _message({1: name, field: value, 20: kind})


def _tensor(name: str, values: np.typing.NDArray[Any]) -> bytes:
    kind, stored = (FLOAT, "<f4") if values.dtype.kind == "f" else (INT64, "<i8")
    return _message({1: values.shape, 2: kind, 8: name, 9: values.astype(stored).tobytes()})


def _port(name: str, node: Node) -> bytes:
    sizes = _message({1: [_message({1: size}) for size in node.shape]})
    kind = _message({1: INT64 if node.is_integer else FLOAT, 2: sizes})
    return _message({1: name, 2: _message({1: kind})})


def node_name(nodes: list[Node], index: int) -> str:
    """The importer names a layer after the folder, and a refusal has the whole."""
    path = re.sub(r"[^\w.]", "_", nodes[index].place.path)
    return f"/{path}/{index}" if path else f"/{index}"


def encode(nodes: list[Node], record: str) -> bytes:
    """The first node is the input, and the last the output."""
    names = {node: f"tensor {index}" for index, node in enumerate(nodes)}
    constants: list[bytes] = []

    def name_of(operand: Any) -> str:
        if isinstance(operand, Node):
            return names[operand]
        constants.append(_tensor(f"constant {len(constants)}", np.asarray(operand)))
        return f"constant {len(constants) - 1}"

    def written(index: int, node: Node) -> bytes:
        # A Layer without a line is refused, and the importer goes on with its sizes.
        operator = "Layer" if node.problem else node.operator
        attributes = {"sizes": node.shape} if node.problem else node.attributes
        return _message(
            {
                1: [name_of(each) for each in node.inputs],
                2: names[node],
                3: node_name(nodes, index),
                4: operator,
                5: [_attribute(*each) for each in attributes.items()],
                7: "xarxa" if operator == "Layer" else "",
            }
        )

    body = [written(index, node) for index, node in enumerate(nodes) if index > 0]
    ports = [_port(names[node], node) for node in (nodes[0], nodes[-1])]
    graph = _message({1: body, 5: constants, 11: ports[0], 12: ports[1]})
    metadata = _message({1: "xarxa.module", 2: record})
    return _message({1: 9, 7: graph, 8: _message({1: "", 2: OPSET}), 14: metadata})
