"""--sync weights, held against the same procedure in NumPy."""

import numpy as np
import pytest
from cluster_jobs import NETWORK, distance, weights, write_images

RATE, MOMENTUM, BATCH, EPOCHS = 0.05, 0.5, 2, 3


def simulate(start, inputs, targets, ranks, every):
    """Linear regression by SGD with momentum. Gives the weights and the last epoch's loss."""
    inputs = np.column_stack([inputs, np.ones(len(inputs))])
    state = np.array([start, np.zeros_like(start)], "f8")
    length = every * BATCH * ranks if every else len(inputs)
    for _ in range(EPOCHS):
        loss = 0
        for first in range(0, len(inputs), length):
            rows = np.arange(first, min(first + length, len(inputs)))
            average = np.zeros_like(state)
            for share in np.array_split(rows, ranks):
                values, velocity = state.copy()
                for batch in (share[i : i + BATCH] for i in range(0, len(share), BATCH)):
                    errors = inputs[batch] @ values - targets[batch]
                    loss += errors @ errors
                    velocity = MOMENTUM * velocity + 2 * errors @ inputs[batch] / len(batch)
                    values = values - RATE * velocity
                average += np.array([values, velocity]) * len(share) / len(rows)
            state = average
    return state[0], loss / len(inputs)


def linear_weights(folder):
    tensors = weights(folder)
    return np.append(tensors["0.weight"], tensors["0.bias"])


@pytest.mark.parametrize(
    ("ranks", "samples", "every", "exchange"),
    [
        (1, 23, 2, "allreduce"),
        (2, 23, None, "allreduce"),
        (3, 23, 2, "allreduce"),
        (3, 23, 2, "p2p"),
        (4, 23, None, "p2p"),
        (4, 3, None, "allreduce"),
    ],
)
def test_ranks_average_what_their_shares_give(mpi, tmp_path, ranks, samples, every, exchange):
    values = np.random.default_rng(3).normal(size=(samples, 4)).astype("f4")
    inputs, targets = values[:, :3], values[:, 3]
    np.savez(tmp_path / "table.npz", x_train=inputs, y_train=targets)
    options = ["--data", tmp_path / "table.npz", "--net", "linear 1", "--normalize", "none"]
    options += ["--val", 0, "--no-shuffle", "--optimizer", "sgd", "--schedule", "constant"]
    mpi.xarxa("train", *options, "--lr", 1e-20, "--out", tmp_path / "start")
    options += ["--lr", RATE, "--momentum", MOMENTUM, "--batch", BATCH, "--epochs", EPOCHS]
    options += ["--sync", "weights", "--sync-every", every or "epoch", "--exchange", exchange]
    result = mpi.train(ranks, *options, "--out", tmp_path / "many")

    expected, loss = simulate(linear_weights(tmp_path / "start"), inputs, targets, ranks, every)
    np.testing.assert_allclose(linear_weights(tmp_path / "many"), expected, atol=1e-5)
    assert result["train_loss"] == pytest.approx(loss, rel=1e-5)


def test_averaging_each_step_is_sgd_on_the_joint_batch(mpi, images, tmp_path):
    """So the ranks divide one shuffle, dropout follows the sample, and the schedule is the same."""
    options = ["--data", images, "--net", "linear 8; relu; dropout 0.3; linear outputs"]
    options += ["--optimizer", "sgd", "--momentum", 0.9, "--epochs", 6]
    mpi.xarxa("train", *options, "--batch", 12, "--out", tmp_path / "one")
    averaged = ["--sync", "weights", "--sync-every", 1, "--batch", 4]
    mpi.train(3, *options, *averaged, "--out", tmp_path / "many")
    assert distance(tmp_path / "many", tmp_path / "one") < 1e-5


def test_batch_norm_statistics_are_averaged(mpi, images, tmp_path):
    options = ["--data", images, "--net", "batchnorm; linear outputs", "--batch", "full"]
    mpi.xarxa("train", *options, "--normalize", "none", "--out", tmp_path / "one")
    mpi.train(3, *options, "--normalize", "none", "--sync", "weights", "--out", tmp_path / "many")
    many, one = (weights(tmp_path / name)["0.running_mean"] for name in ("many", "one"))
    np.testing.assert_allclose(many, one, atol=1e-5)


def test_no_rank_takes_the_statistics_of_one_sample(mpi, tmp_path):
    options = ["--data", write_images(tmp_path / "few.npz", 5, 2), "--net", NETWORK]
    assert np.isfinite(mpi.train(4, *options, "--sync", "weights")["val_loss"])


@pytest.mark.parametrize("sync", ["gradients", "weights"])
def test_frozen_layers_keep_their_bits(mpi, images, tmp_path, sync):
    options = ["--data", images, "--net", NETWORK, "--epochs", 1]
    mpi.xarxa("train", *options, "--out", tmp_path / "start")
    options += ["--weights", tmp_path / "start", "--freeze", "1,7", "--sync", sync]
    mpi.train(3, *options, "--out", tmp_path / "many")
    start = weights(tmp_path / "start")
    for name, values in weights(tmp_path / "many").items():
        assert np.array_equal(values, start[name]) == (name.split(".")[0] in ("1", "7")), name


def test_single_sample_digits_keep_their_accuracy(mpi, test_data):
    stem = test_data / "optdigits" / "optdigits-orig"
    options = ["--data", f"{stem}.tra", "--val", f"{stem}.cv", "--net", "digits-mlp"]
    options += ["--normalize", "none"]
    options += ["--loss", "mse", "--optimizer", "sgd", "--lr", 0.15, "--schedule", "constant"]
    result = mpi.train(2, *options, "--batch", 1, "--epochs", 100, "--sync", "weights")
    assert round(946 * result["val_accuracy"]) >= 905


@pytest.mark.parametrize("sync", ["gradients", "weights"])
def test_a_run_by_steps_ends_inside_an_epoch_as_one_process_does(mpi, images, tmp_path, sync):
    options = ["--data", images, "--net", "linear 8; relu; linear outputs", "--optimizer", "sgd"]
    options += ["--momentum", 0.9, "--steps", 11, "--schedule", "linear", "--warmup", 2]
    one = mpi.train(1, *options, "--batch", 12, "--out", tmp_path / "one")
    shared = ["--batch", 12] if sync == "gradients" else ["--batch", 6, "--sync-every", 1]
    many = mpi.train(2, *options, *shared, "--sync", sync, "--out", tmp_path / "many")
    assert (many["steps"], many["epochs"]) == (11, one["epochs"])
    assert many["train_loss"] == pytest.approx(one["train_loss"], rel=1e-5)
    assert distance(tmp_path / "many", tmp_path / "one") < 1e-5


def test_a_total_of_steps_cuts_a_round_short_and_holds_with_other_ranks(mpi, images, tmp_path):
    options = ["--data", images, "--net", "linear outputs", "--batch", 2, "--sync", "weights"]
    result = mpi.train(2, *options, "--steps", 3, "--out", tmp_path / "run")
    assert (result["steps"], result["epochs"]) == (3, 1)
    assert result["samples_per_second"] * result["train_seconds"] == pytest.approx(3 * 2 * 2)
    resumed = mpi.xarxa.json("train", "--resume", tmp_path / "run", "--steps", 5)
    assert resumed["samples_per_second"] * resumed["train_seconds"] == pytest.approx(12 + 2 * 2)
