"""ROC, calibration, importance and folds on a run's page."""

import numpy as np
import pytest
from report_support import page_facts

from support.jobs import CLASSES, TINY, make_rows, write_rows

MARKUP = "<img src=x onerror=alert(1)></script>"


def test_the_curves_are_those_of_the_model_that_is_kept(xarxa, tmp_path):
    rows = make_rows(260, classes=2)
    train, val = (
        write_rows(tmp_path / "a.csv", rows[:60]),
        write_rows(tmp_path / "b.csv", rows[60:]),
    )
    line = ("--data", train, "--val", val, *CLASSES, *TINY, "--lr", 0.1, "--epochs", 60)
    assert (
        xarxa.json("train", *line, "--save", "best", "--out", tmp_path / "run")["best_epoch"] < 50
    )
    facts = page_facts(tmp_path / "run" / "report.html")["runs"][0]
    measured = xarxa.json("eval", tmp_path / "run", "--data", val)
    (curve,) = facts["validation"]["roc"]
    assert (curve["output"], curve["auc"]) == (1, pytest.approx(measured["auc"], rel=1e-6))
    x, y = np.array(curve["points"]).T
    assert (x[[0, -1]].tolist(), y[[0, -1]].tolist()) == ([0, 1], [0, 1])
    # Thinning the points cuts corners.
    assert np.sum(np.diff(x) * (y[1:] + y[:-1]) / 2) == pytest.approx(curve["auc"], abs=0.005)

    xarxa("predict", tmp_path / "run", val, "--out", tmp_path / "out.npy")
    scores, hits = (
        np.load(tmp_path / "out.npy")[:, 1],
        np.array([row["kind"] == "b" for row in rows[60:]]),
    )
    bins = np.minimum(scores.astype(float) * 10, 9).astype(int)
    expected = [
        [scores[bins == i].mean(), hits[bins == i].mean(), (bins == i).sum()]
        for i in np.unique(bins)
    ]
    np.testing.assert_allclose(facts["validation"]["calibration"], expected, atol=1e-5)
    assert facts["importance"]["columns"][0]["column"] == "size"


def test_the_page_shows_them_with_names_as_text(xarxa, browse, tmp_path):
    rows = [{**row, MARKUP: row["size"], "kind": MARKUP + row["kind"]} for row in make_rows()]
    line = ("--data", write_rows(tmp_path / "a.csv", rows, without=["size"]), *CLASSES, *TINY)
    xarxa("train", *line, "--folds", 2, "--val", 0.3, "--out", tmp_path / "run")
    page = browse(tmp_path / "run" / "report.html").check()
    assert {"ROC", "Calibration", "Importance", "Cross-validation", MARKUP} <= set(page.texts)
    assert len(page.curves["ROC"]) == 3
    assert "img" not in page.elements


def test_a_large_validation_part_is_sampled(xarxa, tmp_path):
    y = np.arange(41000) % 2
    x = (y + np.random.default_rng(0).normal(size=len(y))).astype("f4")[:, None]
    np.savez(tmp_path / "a.npz", x_train=x[:200], y_train=y[:200], x_test=x[2000:], y_test=y[2000:])
    line = ("--data", tmp_path / "a.npz", "--net", "linear 2", "--lr", 0.3, "--epochs", 2)
    xarxa("train", *line, "--out", tmp_path / "run")
    validation = page_facts(tmp_path / "run" / "report.html")["runs"][0]["validation"]
    assert validation["ranked"] == 19500
    assert validation["roc"][0]["auc"] == pytest.approx(0.76, abs=0.015)  # of normals a unit apart
