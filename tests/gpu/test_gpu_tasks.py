"""A GPU takes an autoencoder's targets from its samples, as the CPU does."""

import pytest
from gpu_runs import Target

from support.tasks import task_recipes


@pytest.mark.parametrize("name", ["table", "pictures"])
def test_an_autoencoder_learns_and_scores_as_on_the_cpu(xarxa, stand_in, tmp_path, name):
    recipe, results = task_recipes(tmp_path)[name], []
    for target in Target(xarxa, "cpu", {}), stand_in:
        run = tmp_path / target.device
        result = target.json("train", *recipe, "--out", run)
        errors = [row["error"] for row in target.json("predict", run, recipe[1])["predictions"]]
        results.append([result["train_loss"], result["val_loss"], result["threshold"], *errors])
    assert results[1] == pytest.approx(results[0], rel=1e-4)  # the order of sums differs
