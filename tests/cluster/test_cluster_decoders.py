"""Ranks that enlarge pictures compute what one process does."""

from cluster_jobs import distance

from support.decoders import DECODER, write_pictures


def test_ranks_match_one_process(mpi, tmp_path):
    recipe = ["--data", write_pictures(tmp_path / "a.npz"), "--net", DECODER, "--threads", 1]
    recipe += ["--steps", 5, "--batch", 5, "--optimizer", "sgd", "--val", 0]
    mpi.xarxa("train", *recipe, "--out", tmp_path / "one")
    mpi.train(2, *recipe, "--out", tmp_path / "many")
    assert distance(tmp_path / "many", tmp_path / "one") < 1e-5  # the order of sums differs
