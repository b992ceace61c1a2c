"""PyTorch's training speed on a GPU, eager and as a CUDA graph, for scripts/gpu-check.

It prints a line for each NETWORK:BATCH:LOSS and precision, with the name, the precision and the two
rates in samples a second. PyTorch gets a batch that is already on the card, fused SGD, cuDNN's
timed choice of algorithms and the better of the two layouts. TF32 is off, as it is in xarxa; bf16
is autocast.
"""

from __future__ import annotations

import argparse
import contextlib
import itertools
import time
from typing import Callable

import torch
from torch import nn

from peer import random_problem


def make_step(
    name: str,
    batch: int,
    loss: str,
    precision: str,
    layout: torch.memory_format,
    device: torch.device,
) -> Callable[[], None]:
    network, x, y = random_problem(name, batch, loss)
    network.to(device, memory_format=layout)  # type: ignore[call-overload, unused-ignore]
    x = x.to(device, memory_format=layout if x.dim() == 4 else torch.contiguous_format)
    y = y.to(device)
    criterion = nn.CrossEntropyLoss() if loss == "ce" else nn.MSELoss()
    optimizer = torch.optim.SGD(network.parameters(), lr=1e-6, fused=True)

    def step() -> None:
        optimizer.zero_grad()
        # A graph cannot hold autocast's cache, which saves nothing where a weight is used once.
        narrow = (
            torch.autocast(device.type, torch.bfloat16, cache_enabled=False)
            if precision == "bf16"
            else contextlib.nullcontext()
        )
        with narrow:
            value = criterion(network(x), y)
        value.backward()
        optimizer.step()

    return step


def steps_a_second(step: Callable[[], None], device: torch.device, seconds: float) -> float:
    def run(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            step()
        if device.type == "cuda":
            torch.cuda.synchronize()
        return count / (time.perf_counter() - start)

    run(3)
    return run(max(1, int(seconds * run(5))))


def capture(step: Callable[[], None]) -> Callable[[], None]:
    """Capture wants a few steps on a stream other than the default one first."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+", metavar="NETWORK:BATCH:LOSS")
    parser.add_argument("--device", type=torch.device, default="cuda:0")
    parser.add_argument("--seconds", type=float, default=1, help="of each measurement")
    parser.add_argument("--precisions", choices=["fp32", "bf16", "fp32,bf16"], default="fp32")
    arguments = parser.parse_args()
    device, has_graphs = arguments.device, arguments.device.type == "cuda"
    if has_graphs:
        torch.cuda.set_device(device)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    print(f"PyTorch {torch.__version__} on {device}")
    precisions = arguments.precisions.split(",")
    if has_graphs and not torch.cuda.is_bf16_supported():
        precisions = [each for each in precisions if each != "bf16"]
    for workload, precision in itertools.product(arguments.workloads, precisions):
        name, batch, loss = workload.split(":")[:3]
        eager = graphed = 0.0
        for layout in (torch.contiguous_format, torch.channels_last):
            step = make_step(name, int(batch), loss, precision, layout, device)
            eager = max(eager, steps_a_second(step, device, arguments.seconds))
            if has_graphs:
                graphed = max(graphed, steps_a_second(capture(step), device, arguments.seconds))
        rates = round(eager * int(batch)), round(graphed * int(batch)) if has_graphs else "-"
        print(name, precision, *rates, flush=True)  # it may be stopped for time


if __name__ == "__main__":
    main()
