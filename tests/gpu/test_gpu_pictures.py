"""A GPU takes Muon's steps, mirrors, shifts and keeps a frozen body's features as the CPU does."""

import pytest
from gpu_runs import Target

from support.pictures import MUON, NETWORK, write_glyphs

FROZEN = "conv 16 frozen=yes; relu; conv 8 frozen=yes; relu; maxpool 2; linear 2"


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [
        (["--net", NETWORK, *MUON], 1e-4),  # Muon magnifies rounding up to forty times
        (["--net", NETWORK, *MUON, "--precision", "fp16"], 2e-2),
        (["--net", FROZEN, "--optimizer", "sgd"], 1e-5),
    ],
    ids=["muon", "fp16", "frozen"],
)
def test_pictures_are_learned_as_on_the_cpu(xarxa, stand_in, tmp_path, options, tolerance):
    recipe = ["--data", write_glyphs(tmp_path / "a.npz", "FP", 20, side=8), *options]
    cpu, gpu = (
        target.json(
            "train", *recipe, "--epochs", 2, "--batch", 8, "--out", tmp_path / target.device
        )
        for target in (Target(xarxa, "cpu", {}), stand_in)
    )
    assert gpu["skipped_steps"] == cpu["skipped_steps"] < 4
    for key in "train_loss", "val_loss":
        assert gpu[key] == pytest.approx(cpu[key], rel=tolerance)
