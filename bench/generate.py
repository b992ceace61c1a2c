#!/usr/bin/env python3
"""Times `xarxa generate` beside PyTorch, each with gpt-small and a cache of keys and values.

Both have the same weights, start again from the last half of a full context, and draw each
character at a temperature of 1. Needs numpy and torch. Run nothing else meanwhile.
"""

import argparse
import json
import os
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional as F

from tables import XARXA, figure, medians, print_table, run_json

CONTEXT, WIDTH, HEADS, BLOCKS, TARGET = 64, 128, 4, 4, 5
ALPHABET = "\n" + "".join(map(chr, range(ord("0"), ord("0") + 64)))


def read_weights(path: Path) -> dict[str, torch.Tensor]:
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    weights = {}
    for name, entry in json.loads(content[8:start]).items():
        if name != "__metadata__":
            first, end = entry["data_offsets"]
            values = np.frombuffer(content[start + first : start + end], np.float32)
            weights[name] = torch.tensor(values.reshape(entry["shape"]))
    return weights


class Peer:
    """Plain functions on tensors, which spares each token the modules' own cost."""

    def __init__(self, weights: dict[str, torch.Tensor]) -> None:
        self.tokens, self.positions = weights["wte.weight"], weights["wpe.weight"]
        self.last_norm = weights["ln_f.weight"]
        names = "ln_1", "attn.c_attn", "attn.c_proj", "ln_2", "mlp.c_fc", "mlp.c_proj"
        self.blocks = [[weights[f"h.{i}.{name}.weight"] for name in names] for i in range(BLOCKS)]
        self.caches = [torch.zeros(2, 1, HEADS, CONTEXT, WIDTH // HEADS) for _ in range(BLOCKS)]

    def logits(self, tokens: torch.Tensor, first: int) -> torch.Tensor:
        """Of the last token. Several come only at the start of a context."""
        steps = len(tokens)
        end, shape = first + steps, (WIDTH,)
        x = F.embedding(tokens, self.tokens) + self.positions[first:end]
        for (norm_1, mix, join, norm_2, up, down), cache in zip(self.blocks, self.caches):
            mixed = F.linear(F.layer_norm(x, shape, norm_1), mix)
            mixed = mixed.view(1, steps, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
            cache[..., first:end, :] = mixed[1:]
            keys, values = cache[..., :end, :].unbind()
            seen = F.scaled_dot_product_attention(mixed[0], keys, values, is_causal=steps > 1)
            x += F.linear(seen.transpose(1, 2).reshape(steps, WIDTH), join)
            x += F.linear(F.gelu(F.linear(F.layer_norm(x, shape, norm_2), up)), down)
        return F.linear(F.layer_norm(x[-1], shape, self.last_norm), self.tokens)

    def write(self, count: int, greedy: bool = False) -> str:
        with torch.inference_mode():
            text, fed, written = [0], 0, []
            for _ in range(count):
                if len(text) > CONTEXT:
                    text, fed = text[-CONTEXT // 2 :], 0
                logits = self.logits(torch.tensor(text[fed:]), fed)
                fed = len(text)
                drawn = logits.argmax() if greedy else torch.multinomial(logits.softmax(0), 1)
                text.append(int(drawn))
                written.append(ALPHABET[text[-1]])
        return "".join(written)

    def speed(self, threads: int, count: int) -> float:
        torch.set_num_threads(threads)
        start = time.perf_counter()
        self.write(count)
        seconds = time.perf_counter() - start
        time.sleep(0.2)  # until its threads have stopped spinning
        return count / seconds


def train(xarxa: Path, folder: Path) -> Path:
    """Until it knows a cycle of characters, so that greedy text shows more than one of them."""
    cycle = "".join(random.Random(0).sample(ALPHABET, len(ALPHABET)))
    (folder / "text.txt").write_text(40 * cycle)
    words = "--context", CONTEXT, "--steps", 20, "--batch", 4, "--lr", 0.003, "--val", 0
    run_json(xarxa, "train", "--data", folder / "text.txt", *words, "--out", folder / "run")
    return folder / "run"


def at_its_best(speed: Callable[[int, int], float], seconds: float) -> tuple[int, int]:
    """The threads, and the tokens of a round. Each count of threads gets three tries."""
    counts = sorted({1, min(2, len(os.sched_getaffinity(0))), len(os.sched_getaffinity(0))})
    best, threads = max((speed(threads, 4 * CONTEXT), threads) for threads in 3 * counts)
    return threads, max(CONTEXT, round(best * seconds))


def compare(options: argparse.Namespace, folder: Path) -> Iterator[list[str]]:
    run = train(options.xarxa, folder)
    peer = Peer(read_weights(run / "model.safetensors"))
    generate = partial(run_json, options.xarxa, "generate", run)
    greedy = generate("--temperature", 0, "--tokens", 3 * CONTEXT)["text"]
    if greedy != peer.write(3 * CONTEXT, greedy=True):
        raise SystemExit("the two do not write the same greedy text, so they do different work")

    def speed(threads: int, count: int) -> float:
        return float(generate("--threads", threads, "--tokens", count)["tokens_per_second"])

    their_best = at_its_best(peer.speed, options.seconds)
    our_best = at_its_best(speed, options.seconds)
    theirs, ours = medians(
        options.rounds, partial(peer.speed, *their_best), partial(speed, *our_best)
    )
    yield ["network", "PyTorch", "threads", "xarxa", "threads", "ratio", "target"]
    yield [
        *("gpt-small", figure(theirs), str(their_best[0]), figure(ours), str(our_best[0])),
        *(f"**{ours / theirs:.2f}x**", f"{TARGET}x"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--xarxa", default=XARXA)
    parser.add_argument("--rounds", type=int, default=5, help="of each side, for the median")
    parser.add_argument("--seconds", type=float, default=1, help="of one round")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print_table("tokens a second", compare(options, Path(folder)))


if __name__ == "__main__":
    main()
