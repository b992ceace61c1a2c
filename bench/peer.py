"""The peers of speed.py, in a process of their own: PyTorch trains; OpenVINO and ONNX Runtime
predict.

Reads one JSON request a line, and answers each with the samples a second that it measured.
"""

import functools
import itertools
import json
import math
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

NETS = Path(__file__).resolve().parent.parent / "nets"


class Sum(nn.Module):
    def forward(self, x: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
        return x + other if x.dim() == 3 else x.add_(other)  # as transformers and ResNets do


class Product(nn.Module):
    def forward(self, x: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
        return x * other


class Learned(nn.Module):
    """Positions to add, or a class token to put first."""

    def __init__(self, x: torch.Tensor, is_token: bool) -> None:
        super().__init__()
        self.is_token = is_token
        self.weight = nn.Parameter(0.02 * torch.randn(1 if is_token else x.shape[1], x.shape[2]))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if self.is_token:
            return torch.cat((self.weight.expand(len(x), -1, -1), x), 1)
        return x + self.weight


class Function(nn.Module):
    def __init__(self, function: Callable[..., torch.Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.function(*inputs)


class Recurrent(nn.Module):
    def __init__(self, layer: nn.RNNBase) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, x: torch.Tensor) -> Any:
        return self.layer(x)[0]


def attend(heads: int, is_causal: bool, x: torch.Tensor) -> torch.Tensor:
    q, k, v = (part.unflatten(2, (heads, -1)).transpose(1, 2) for part in x.chunk(3, 2))
    result = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=is_causal)
    return result.transpose(1, 2).flatten(2)


def sides(text: str) -> Any:
    """`3` or `3x5`, as a height and a width."""
    return (*map(int, text.split("x")),) if "x" in text else int(text)


def make_layer(kind: str, size: str, options: dict[str, str], x: torch.Tensor) -> nn.Module:
    """The module that a PyTorch user would write for a line of a description."""
    kernel, pad = sides(options.get("kernel", "3")), sides(options.get("pad", "0"))
    stride, bias = int(options.get("stride", 0)), options.get("bias") != "no"
    groups = int(options.get("groups", 1))
    makers: dict[str, Callable[[], nn.Module]] = {
        "linear": lambda: nn.Linear(x.shape[-1], int(size), bias),
        "conv": lambda: nn.Conv2d(x.shape[1], int(size), kernel, stride or 1, pad, 1, groups, bias),
        "convtranspose": lambda: nn.ConvTranspose2d(
            x.shape[1], int(size), kernel, stride or 1, pad
        ),
        "upsample": lambda: nn.Upsample(None, int(size), options.get("mode", "nearest")),
        "groupnorm": lambda: nn.GroupNorm(int(size), x.shape[1]),
        "concat": lambda: Function(lambda *both: torch.cat(both, 1)),
        "maxpool": lambda: nn.MaxPool2d(int(size), stride or None, pad),
        "avgpool": lambda: nn.AdaptiveAvgPool2d(1) if size == "global" else nn.AvgPool2d(int(size)),
        "batchnorm": lambda: (nn.BatchNorm2d if x.dim() > 2 else nn.BatchNorm1d)(x.shape[1]),
        "dropout": lambda: nn.Dropout(float(size)),
        "relu": lambda: nn.ReLU(inplace=True),
        "relu6": lambda: nn.ReLU6(inplace=True),
        "silu": lambda: nn.SiLU(inplace=True),
        "tanh": nn.Tanh,
        "sigmoid": nn.Sigmoid,
        "flatten": nn.Flatten,
        "add": Sum,
        "mul": Product,
        "gelu": nn.GELU,
        "embedding": lambda: nn.Embedding(int(options["tokens"]), int(size)),
        "positions": lambda: Learned(x, is_token=False),
        "classtoken": lambda: Learned(x, is_token=True),
        "sequence": lambda: Function(lambda x: x.flatten(2).transpose(1, 2)),
        "pick": lambda: Function(lambda x: x[:, 0 if size == "first" else -1]),
        "layernorm": lambda: nn.LayerNorm(x.shape[-1], bias=bias),
        "attention": lambda: Function(
            functools.partial(attend, int(size), options.get("causal") == "yes")
        ),
        "lstm": lambda: Recurrent(nn.LSTM(x.shape[2], int(size), batch_first=True)),
        "gru": lambda: Recurrent(nn.GRU(x.shape[2], int(size), batch_first=True)),
    }
    return makers[kind]()


class Branched(nn.Module):
    """Layers that each read earlier outputs by their place."""

    def __init__(self, layers: list[nn.Module], sources: list[list[int]]) -> None:
        super().__init__()
        self.layers, self.sources = nn.ModuleList(layers), sources

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        values = [x]
        for layer, sources in zip(self.layers, self.sources):
            values.append(layer(*(values[place] for place in sources)))
        return values[-1]


def unrolled(lines: list[list[str]]) -> Iterator[list[str]]:
    """Writes out the repeated blocks. Each round begins with a line `start`."""
    rest = iter(lines)
    for line in rest:
        if line[0] != "repeat":
            yield line
            continue
        block = list(itertools.takewhile(lambda each: each != ["end"], rest))
        yield from [["start"], *block] * int(line[1])


def build(net: str) -> tuple[nn.Module, torch.Tensor, torch.Size]:
    """The network, a sample of zeros for it, and the shape of its output."""
    text = re.sub("#.*", "", net if " " in net else (NETS / f"{net}.net").read_text())
    (_, size), *lines = [line.split() for line in re.split("[;\n]", text) if line.strip()]
    dtype = torch.int64 if lines[0][0] == "embedding" else torch.float32
    values, places = [torch.zeros(2, *map(int, size.split("x")), dtype=dtype)], {"input": 0}
    layers: list[nn.Module] = []
    sources: list[list[int]] = []
    for kind, *words in unrolled(lines):
        options = dict(word.split("=") for word in words if "=" in word)
        if kind != "start":
            argument = words[0] if words else ""
            first = places.get(options.get("from", ""), len(layers))
            layers.append(make_layer(kind, argument, options, values[first]))
            joins = kind in ("add", "mul", "concat")
            sources.append([first, places[argument]] if joins else [first])
            values.append(layers[-1](*(values[place] for place in sources[-1])).detach())
        if "tie" in options:  # shared with an embedding, which starts too large for a product
            layers[places[options["tie"]] - 1].weight = layers[-1].weight
        places[options.get("name", kind)] = len(layers)
    is_chain = all(each == [place] for place, each in enumerate(sources))
    network = nn.Sequential(*layers) if is_chain else Branched(layers, sources)
    return network, values[0][0], values[-1].shape[1:]


def random_problem(net: str, batch: int, loss: str) -> tuple[nn.Module, torch.Tensor, torch.Tensor]:
    """The network, with a row of outputs for each target; and a batch with its targets."""
    network, sample, result = build(net)
    *steps, outputs = result
    shape, places = (batch, *sample.shape), batch * math.prod(steps)
    if len(result) == 3:  # a class for each pixel
        return network, torch.randn(shape), torch.randint(result[0], (batch, *result[1:]))
    x = torch.randn(shape) if sample.is_floating_point() else torch.randint(outputs, shape)
    y = torch.randint(outputs, (places,)) if loss == "ce" else torch.rand(places, outputs)
    return nn.Sequential(network, nn.Flatten(0, 1)) if steps else network, x, y


@functools.lru_cache(maxsize=2)
def training_step(
    net: str, batch: int, loss: str, optimizer: str, channels_last: bool
) -> Callable[[], None]:
    network, x, y = random_problem(net, batch, loss)
    if channels_last:
        network = network.to(memory_format=torch.channels_last)  # type: ignore[call-overload, unused-ignore]
        x = x.contiguous(memory_format=torch.channels_last)
    measure = nn.functional.cross_entropy if loss == "ce" else nn.functional.mse_loss
    kind = torch.optim.SGD if optimizer == "sgd" else torch.optim.AdamW
    # A rate so low that the one batch is not learnt, which would fill the gradients with denormals.
    stepper = kind(network.parameters(), lr=1e-6, weight_decay=0, fused=True)

    def step() -> None:
        stepper.zero_grad()
        measure(network(x), y).backward()
        stepper.step()

    step()
    return step


def random_batch(shape: list[int], are_tokens: bool) -> Any:
    if are_tokens:
        return np.random.default_rng(0).integers(10, size=shape)
    return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)


# The runtimes are imported late: gpu_pytorch.py imports this file where there may be only PyTorch.
def onnx_runtime_step(path: str, batch: int, threads: int) -> Callable[[], object]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_free_dimension_override_by_name("batch", batch)
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    (source,) = session.get_inputs()
    values = random_batch(source.shape, source.type == "tensor(int64)")
    return functools.partial(session.run, None, {source.name: values})


def openvino_step(path: str, batch: int, threads: int) -> Callable[[], object]:
    """One request, reused with its input in place, on a model compiled for this very batch."""
    import openvino

    core = openvino.Core()
    model = core.read_model(path)
    shape = [batch, *(side.get_length() for side in list(model.input().partial_shape)[1:])]
    model.reshape(shape)
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    request.get_input_tensor().data[:] = random_batch(
        shape, model.input().element_type.is_integral()
    )
    return functools.partial(request.infer, share_outputs=True)


@functools.lru_cache(maxsize=4)
def inference_step(runtime: str, path: str, batch: int, threads: int) -> Callable[[], object]:
    makers = {"OpenVINO": openvino_step, "ONNX Runtime": onnx_runtime_step}
    step = makers[runtime](path, batch, threads)
    step()
    return step


def answer(request: dict[str, Any]) -> float:
    batch, threads = request["batch"], request["threads"]
    torch.set_num_threads(threads)
    step: Callable[[], object]
    if "onnx" in request:
        step = inference_step(request["runtime"], request["onnx"], batch, threads)
    else:
        step = training_step(
            request["net"], batch, request["loss"], request["optimizer"], request["channels_last"]
        )
    start, steps, elapsed = time.perf_counter(), 0, 0.0
    while elapsed < request["seconds"]:
        step()
        steps, elapsed = steps + 1, time.perf_counter() - start
    return float(steps * batch / elapsed)


def main() -> None:
    torch.set_flush_denormal(True)
    for line in sys.stdin:
        print(answer(json.loads(line)), flush=True)


if __name__ == "__main__":
    main()
