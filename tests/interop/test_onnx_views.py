"""Random graphs that move their samples about between layers give ONNX Runtime's numbers.

NumPy follows along only to know the shapes, and where the batch is.
"""

import math
import os
import random

import numpy as np
import pytest

from interop.exchange import assert_close, predict, run_onnx, signed

pytestmark = pytest.mark.oracle
onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

GRAPHS = int(os.environ.get("XARXA_TEST_GRAPHS", "150"))


class Graph:
    """`shape` has None for the batch."""

    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.pick = self.random.choice
        self.sample = self.pick([[12], [4, 6], [6, 6], [2, 4, 6], [4, 4, 3], [1, 5, 3], [6, 1]])
        self.name, self.shape = "x", [None, *self.sample]
        self.nodes, self.constants, self.earlier = [], [], []

    def constant(self, values):
        self.constants.append(onnx.numpy_helper.from_array(values, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def integers(self, values):
        return self.constant(np.array(values, np.int64))

    def reals(self, *shape):
        return self.constant(self.numbers.uniform(0.5, 1.5, shape).astype(np.float32))

    def add(self, operator, *more, **attributes):
        name = f"n{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(operator, [self.name, *more], [name], **attributes))
        self.name = name

    def axis(self):
        return self.pick([i for i, size in enumerate(self.shape) if size])

    def reshape(self, shape):
        self.add("Reshape", self.integers([size or -1 for size in shape]))
        self.shape = shape

    def transpose(self, order=None):
        order = order or self.random.sample(range(len(self.shape)), len(self.shape))
        self.add("Transpose", perm=order)
        self.shape = [self.shape[i] for i in order]

    def regroup(self):
        """Cuts the axes on one side of the batch anew."""
        batch, is_after = self.shape.index(None), self.shape[-1] is not None
        size, sizes = math.prod(self.shape[batch + 1 :] if is_after else self.shape[:batch]), []
        for _ in range(self.pick([0, 1, 2])):
            sizes.append(self.pick([n for n in range(1, size + 1) if size % n == 0]))
            size //= sizes[-1]
        shape = [*self.shape[: batch + 1], *sizes, size] if is_after else [*sizes, size, None]
        if len(shape) <= 5:
            self.reshape(shape)

    def slice(self):
        axis, step = self.axis(), self.pick([1, 1, 2, 3])
        start = self.random.randrange((self.shape[axis] + 1) // 2)
        end = self.random.randint((start + self.shape[axis]) // 2 + 1, self.shape[axis])
        self.add("Slice", *(self.integers([each]) for each in (start, end, axis, step)))
        self.shape[axis] = len(range(start, end, step))

    def gather(self):
        if len(self.shape) > 2:
            axis = self.axis()
            index = self.random.randrange(self.shape.pop(axis))
            self.add("Gather", self.integers(index), axis=axis)

    def tile(self):
        axis = self.axis()
        self.add("Tile", self.integers([1 + (i == axis) for i in range(len(self.shape))]))
        self.shape[axis] *= 2

    def pad(self):
        axis, sides = self.axis(), [self.pick([0, 1]), self.pick([0, 2])]
        pads = [side * (i == axis) for side in sides for i in range(len(self.shape))]
        self.add("Pad", self.integers(pads))
        self.shape[axis] += sum(sides)

    def arithmetic(self):
        sizes = [self.pick([1, size or 1]) for size in self.shape]
        self.add(self.pick(["Add", "Sub", "Mul", "Div", "PRelu"]), self.reals(*sizes))

    def linear(self):
        if self.shape[-1]:
            outputs = self.pick([1, 4, 6])
            self.add("MatMul", self.reals(self.shape[-1], outputs))
            self.add("Mul", self.constant(np.float32(1 / self.shape[-1])))
            self.shape[-1] = outputs

    def conv(self):
        if self.shape[0] is None and len(self.shape) in (3, 4):
            places = len(self.shape) - 2
            self.add("Conv", self.reals(4, self.shape[1], *[3] * places), pads=[1, 1] * places)
            self.add("Mul", self.constant(np.float32(0.1 / self.shape[1])))
            self.shape[1] = 4

    def along(self):
        self.add(self.pick(["Softmax", "LogSoftmax"]), axis=self.axis())

    def join(self):
        """With an earlier tensor of its shape, or with a reduction of itself."""
        alike = [name for name, shape in self.earlier if shape == self.shape]
        if self.random.random() < 0.5:
            alike, axes = [self.name], self.integers(sorted({self.axis(), self.axis()}))
            self.add(self.pick(["ReduceMean", "ReduceMax", "ReduceMin"]), axes)
        self.add(self.pick(["Add", "Sub", "Mul"]), self.pick(alike or [self.name]))
        self.add("Add", self.reals())

    def shuffle(self):
        axis = self.axis()
        indices = self.numbers.integers(self.shape[axis], size=self.pick([3, 5, 20]))
        self.add("Gather", self.integers(indices), axis=axis)
        self.shape[axis] = len(indices)

    def border(self):
        axis, mode = self.axis(), self.pick(["reflect", "edge", "wrap"])
        sides = [self.random.randrange(min(self.shape[axis], 4)) for _ in range(2)]
        pads = [side * (i == axis) for side in sides for i in range(len(self.shape))]
        self.add("Pad", self.integers(pads), mode=mode)
        self.shape[axis] += sum(sides)

    def concat(self):
        alike = [name for name, shape in self.earlier if shape == self.shape]
        axis = self.axis()
        self.add("Concat", self.pick(alike or [self.name]), axis=axis)
        self.shape[axis] *= 2

    def grow(self):
        steps = [self.transpose, self.transpose, self.regroup, self.regroup, self.slice]
        steps += [self.gather, self.tile, self.pad, self.arithmetic, self.linear, self.conv]
        steps += [self.along, self.join, self.join, self.concat, lambda: self.add("Tanh")]
        steps += [self.shuffle, self.border]
        for step in self.random.choices(steps, k=self.random.randint(2, 9)):
            self.earlier.append((self.name, list(self.shape)))
            step()
        batch = self.shape.index(None)
        self.transpose([batch, *(i for i in range(len(self.shape)) if i != batch)])

    def save(self, path, batch):
        helper, floats = onnx.helper, onnx.TensorProto.FLOAT
        ports = [helper.make_tensor_value_info("x", floats, [batch, *self.sample])]
        output = helper.make_tensor_value_info(self.name, floats, None)
        graph = helper.make_graph(self.nodes, "g", ports, [output], self.constants)
        opsets = [helper.make_opsetid("", 19)]
        onnx.save(helper.make_model(graph, ir_version=8, opset_imports=opsets), path)
        return path


@pytest.mark.parametrize("seed", range(GRAPHS))
def test_a_random_graph_gives_the_runtimes_numbers(xarxa, tmp_path, seed):
    graph = Graph(seed)
    graph.grow()
    x = signed(2, *graph.sample)
    expected = run_onnx(graph.save(tmp_path / "free.onnx", "n"), x)
    path = graph.save(tmp_path / "m.onnx", ["n", 1, 2][seed % 3])
    assert_close(predict(xarxa, tmp_path, x, path), expected)
    if seed % 4 == 0:
        xarxa("export", path, "--out", tmp_path / "ours.onnx")
        assert_close(predict(xarxa, tmp_path, x, tmp_path / "ours.onnx"), expected)
