"""Ranks take Muon's steps, and keep a frozen body's features, as one process does."""

import pytest
from cluster_jobs import distance

from support.pictures import MUON, NETWORK, write_glyphs

FROZEN = "conv 16 frozen=yes; relu; conv 8 frozen=yes; relu; maxpool 2; linear 2"


@pytest.mark.parametrize(
    "options",
    [["--net", NETWORK, *MUON], ["--net", FROZEN, "--optimizer", "sgd"]],
    ids=["muon", "frozen"],
)
def test_ranks_match_one_process(mpi, tmp_path, options):
    recipe = ["--data", write_glyphs(tmp_path / "a.npz", "FP", 47), *options]
    recipe += ["--threads", 1, "--epochs", 2, "--batch", 16]
    alone = mpi.xarxa.json("train", *recipe, "--out", tmp_path / "one")
    together = mpi.train(3, *recipe, "--out", tmp_path / "many")
    # The order of sums differs, and Muon magnifies the least directions forty times.
    assert distance(tmp_path / "many", tmp_path / "one") < 1e-4
    assert together["val_loss"] == pytest.approx(alone["val_loss"], rel=1e-4)
