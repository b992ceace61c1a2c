"""A GPU learns a text's windows, and keeps a stream's state, as the CPU does."""

import pytest
from gpu_runs import Target

from support.texts import prose, write_text

NETWORK = (
    "embedding 8 tokens=outputs std=1; positions; conv 12 dilation=2 pad=causal; lstm 12;"
    "attention 2 causal=yes; linear outputs"
)


def test_a_text_is_learned_and_written_as_on_the_cpu(xarxa, stand_in, tmp_path):
    recipe = ("--data", write_text(tmp_path / "a.txt", prose(163)), "--context", 8)
    recipe += ("--net", NETWORK, "--epochs", 2, "--batch", 9, "--optimizer", "sgd", "--lr", 0.5)
    losses, texts = [], []
    for target in Target(xarxa, "cpu", {}), stand_in:
        losses.append(target.json("train", *recipe, "--out", tmp_path / target.device)["val_loss"])
        words = "--prompt", "the cat", "--tokens", 40, "--temperature", 0.1
        texts.append(target("generate", tmp_path / "cpu", *words).stdout)
    assert losses[1] == pytest.approx(losses[0], rel=1e-5)  # only the order of sums differs
    assert texts[1] == texts[0]
