"""What xarxa eval prints."""

import numpy as np
from report_support import TINY, write_points


def test_r2_is_left_out_where_the_targets_do_not_vary(xarxa, tmp_path):
    data, run = write_points(tmp_path / "sums.npz", classes=0), tmp_path / "run"
    xarxa("train", "--data", data, *TINY, "--epochs", 1, "--out", run)
    r2 = xarxa.json("eval", run, "--data", data)["r2"]
    assert f"R²        {r2:.4f}\n" in xarxa("eval", run, "--data", data).stdout
    np.savez(tmp_path / "flat.npz", x_train=np.eye(4), y_train=np.full((4, 2), 2.5))
    lines = xarxa("eval", run, "--data", tmp_path / "flat.npz").stdout.splitlines()
    assert [line.split()[0] for line in lines[:4]] == ["samples", "loss", "RMSE", "MAE"]
    assert (lines[4], lines[5].split()) == ("", ["target", "RMSE", "MAE"])


def test_a_huge_negative_r2_is_short(xarxa, tmp_path):
    data, run = write_points(tmp_path / "sums.npz", classes=0), tmp_path / "run"
    xarxa("train", "--data", data, *TINY, "--epochs", 1, "--out", run)
    np.savez(tmp_path / "far.npz", x_train=np.eye(4), y_train=1e-12 * np.eye(4, 2))
    line = ("eval", run, "--data", tmp_path / "far.npz")
    r2 = xarxa.json(*line)["r2"]
    assert r2 < -1e20
    assert f"R²        {r2:.4g}\n" in xarxa(*line).stdout
