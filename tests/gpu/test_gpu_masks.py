"""A GPU moves masks with their pictures, and takes crops and tiles, as the CPU does."""

import pytest
from gpu_runs import Target

from support.masks import write_arrays, write_pairs

NETWORK = "conv 4 pad=1; relu; conv outputs kernel=1"


@pytest.mark.parametrize("kind", ["arrays", "crops"])
def test_masks_are_learned_as_on_the_cpu(xarxa, stand_in, tmp_path, kind):
    write_pairs(tmp_path / "set", [(9, 14), (6, 8), (12, 8), (8, 11)], 3)
    data = [tmp_path / "set", "--size", 8, "--augment", "flip,shift"]
    if kind == "arrays":
        data = [write_arrays(tmp_path / "a.npz", 8, (6, 8)), "--augment", "flip,crop"]
    recipe = ["--data", *data, "--net", NETWORK, "--epochs", 2, "--batch", 3, "--optimizer", "sgd"]
    cpu, gpu = (
        target.json("train", *recipe, "--out", tmp_path / target.device)
        for target in (Target(xarxa, "cpu", {}), stand_in)
    )
    for key in "train_loss", "val_loss", "val_iou":
        assert gpu[key] == pytest.approx(cpu[key], rel=1e-5)
