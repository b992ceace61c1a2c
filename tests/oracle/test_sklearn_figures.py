"""eval's AUC and each target's errors are scikit-learn's, with and without weights."""

import numpy as np
import pytest

from support.jobs import CLASSES, NUMBERS, TINY, make_rows, write_rows

pytestmark = pytest.mark.oracle
metrics = pytest.importorskip("sklearn.metrics")
either_way = pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])


def measure(xarxa, folder, rows, weighted, *options):
    """eval's result, the predictions, and the keyword that weighs them alike."""
    data, run = write_rows(folder / "a.csv", rows), folder / "run"
    xarxa("train", "--data", data, *TINY, "--lr", 0.02, *options, "--out", run)
    xarxa("predict", run, data, "--out", folder / "out.npy")
    result = xarxa.json("eval", run, "--data", data, *("--sample-weights", "w") * weighted)
    weights = {"sample_weight": [row["w"] for row in rows] if weighted else None}
    return result, np.load(folder / "out.npy"), weights


@either_way
@pytest.mark.parametrize(("classes", "outputs"), [(2, 1), (2, 2), (3, 3)])
def test_auc_with_many_ties(xarxa, tmp_path, classes, outputs, weighted):
    rows = [{**row, "size": round(float(row["size"] or 0))} for row in make_rows(200, classes)]
    options = (*CLASSES[:3], f"{CLASSES[3]},noise,day", "--net", f"linear {outputs}")
    result, scores, weights = measure(xarxa, tmp_path, rows, weighted, *options)
    assert len(np.unique(scores[:, 0])) < 30
    kinds = np.array([row["kind"] for row in rows])
    expected = metrics.roc_auc_score(
        kinds, scores if classes > 2 else scores[:, -1], multi_class="ovr", **weights
    )
    assert result["auc"] == pytest.approx(expected, abs=1e-9)
    last = metrics.roc_auc_score(kinds == "abc"[classes - 1], scores[:, -1], **weights)
    assert result["classes"][-1]["auc"] == pytest.approx(last, abs=1e-9)
    assert result["targets"] is None


@either_way
def test_auc_of_several_flags(xarxa, tmp_path, weighted):
    rows = [
        {**row, "price": int(float(row["price"]) > 2), "cost": int(float(row["cost"]) > 90)}
        for row in make_rows()
    ]
    result, scores, weights = measure(xarxa, tmp_path, rows, weighted, *NUMBERS, "--loss", "bce")
    flags = [[row["price"], row["cost"]] for row in rows]
    expected = metrics.roc_auc_score(flags, scores, average=None, **weights)
    assert [each["auc"] for each in result["targets"]] == pytest.approx(expected, abs=1e-9)
    assert result["auc"] == pytest.approx(expected.mean(), abs=1e-9)


@either_way
def test_each_targets_errors(xarxa, tmp_path, weighted):
    rows = make_rows()
    result, answers, weights = measure(xarxa, tmp_path, rows, weighted, *NUMBERS)
    actual = [[float(row["price"]), float(row["cost"])] for row in rows]
    assert [each["target"] for each in result["targets"]] == ["price", "cost"]
    figures = {
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
    }
    for key, figure in figures.items():
        expected = figure(actual, answers, multioutput="raw_values", **weights)
        # The array of predictions holds floats.
        assert [each[key] for each in result["targets"]] == pytest.approx(expected, rel=1e-5)
    assert result["auc"] is None
