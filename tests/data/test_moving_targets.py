"""Targets that are pictures are flipped and shifted with their samples."""

import numpy as np
import pytest

RECIPE = ["--normalize", "none", "--batch", 16, "--lr", 0.02, "--val", 0]
SOLVED = 0.01  # a loss; targets that stay behind give about 3


def write_pictures(path, channels, targets_of=lambda x: 2 * x):
    x = np.random.default_rng(0).normal(size=(64, channels, 6, 8)).astype(np.float32)
    np.savez(path, x=x, y=targets_of(x))
    return path


@pytest.mark.parametrize("augment", ["flip", "crop", "alternate,crop"])
@pytest.mark.parametrize("channels", [1, 3])
def test_targets_move_with_their_picture(train, tmp_path, augment, channels):
    data = write_pictures(tmp_path / "a.npz", channels)
    result = train(data, *RECIPE, "--augment", augment, net=f"conv {channels} kernel=1", epochs=200)
    assert f"the targets are pictures of {channels}x6x8" in result["notes"]
    assert result["train_loss"] < SOLVED


def test_smaller_targets_are_flipped_but_not_shifted(xarxa, train, tmp_path):
    data = write_pictures(tmp_path / "a.npz", 1, lambda x: x.reshape(-1, 1, 3, 2, 4, 2).sum((3, 5)))
    net = "avgpool 2; conv 1 kernel=1"
    assert train(data, *RECIPE, "--augment", "flip", net=net, epochs=400)["train_loss"] < SOLVED
    command = ["train", "--data", data, "--net", net, "--augment", "crop"]
    assert "cannot move targets of 1x3x4" in xarxa.fails(*command, status=2)


def test_behind_a_flat_output_one_channel_moves_and_several_are_refused(xarxa, train, tmp_path):
    data = write_pictures(tmp_path / "a.npz", 1)
    net = "conv 1 kernel=1; flatten"
    assert train(data, *RECIPE, "--augment", "flip", net=net, epochs=200)["train_loss"] < SOLVED
    command = ["train", "--data", write_pictures(data, 3), "--net", "flatten; linear outputs"]
    assert "3 targets for each pixel" in xarxa.fails(*command, "--augment", "flip", status=2)


def test_alternate_shows_each_picture_both_ways_in_two_epochs(train, tmp_path):
    """With weights that stay, two epochs' losses then add up to those of both sides."""
    x = np.random.default_rng(0).normal(size=(64, 1, 6, 8)).astype(np.float32)
    losses = {}
    for name, pictures, epochs, augment in [
        ("plain", x, 1, "none"),
        ("mirrored", x[..., ::-1], 1, "none"),
        ("first", x, 1, "alternate"),
        ("second", x, 2, "alternate"),
    ]:
        np.savez(tmp_path / "a.npz", x=pictures, y=np.arange(64) % 3)
        options = ["--normalize", "none", "--val", 0, "--lr", 1e-20, "--augment", augment]
        losses[name] = train(tmp_path / "a.npz", *options, epochs=epochs)["train_loss"]
    assert len({round(loss, 4) for loss in losses.values()}) == 4
    both = losses["plain"] + losses["mirrored"]
    assert losses["first"] + losses["second"] == pytest.approx(both, rel=1e-6)
