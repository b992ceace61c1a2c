"""Writes ONNX graphs field by field, so they need no library and need not be valid."""

import struct


def varint(number):
    number, result = number % 2**64, b""
    while number >= 0x80:
        number, result = number >> 7, result + bytes([number & 0x7F | 0x80])
    return result + bytes([number])


def field(number, value):
    if isinstance(value, list):
        return b"".join(field(number, each) for each in value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    content = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(content)) + content


def attribute(name, value):
    number, kind = {float: (2, 1), int: (3, 2), str: (4, 3), list: (8, 7)}[type(value)]
    return field(1, name) + field(number, value) + field(20, kind)


def node(line, domain="", /, **attributes):
    """From a line such as "y = Add a b"."""
    output, _, operator, *inputs = line.split()
    described = [attribute(*each) for each in attributes.items()]
    named = field(4, operator) + (field(7, domain) if domain else b"")
    return field(1, inputs) + field(2, output) + named + field(5, described)


def tensor(name, shape, values):
    """Of int64 if the values are integers, else of floats."""
    kind, number = (7, 7) if values and isinstance(values[0], int) else (1, 4)
    return field(1, shape) + field(2, kind) + field(number, values) + field(8, name)


def model(shape, nodes, tensors=(), opset=17, batch=None):
    """From the input "x", a batch of samples of this shape, to the output "y"."""
    axes = [field(1, batch) if batch else field(2, "n"), *(field(1, size) for size in shape)]
    floats = field(2, field(1, field(1, 1) + field(2, field(1, axes))))
    ports = field(11, field(1, "x") + floats) + field(12, field(1, "y"))
    graph = field(1, list(nodes)) + field(5, list(tensors)) + ports
    return field(1, 8) + field(7, graph) + field(8, field(2, opset))


def traced(shape, *layers):
    """As from_torch() writes a chain of Layer nodes, each given by its attributes."""
    names = ["x", *(f"t{index}" for index in range(1, len(layers))), "y"]
    nodes = [
        node(f"{after} = Layer {before}", "xarxa", **{"name": after, "links": "", **attributes})
        for before, after, attributes in zip(names, names[1:], layers)
    ]
    metadata = field(14, field(1, "xarxa.module") + field(2, "{}"))
    return model(shape, nodes, batch=3) + metadata
