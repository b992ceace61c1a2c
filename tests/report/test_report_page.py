"""report.html: its facts, and what a browser makes of them."""

import base64
import csv
import json

import numpy as np
import pytest
from report_support import TINY, jetson, metrics, page_facts, wait_until, write_points

from support.samples import PROMOTIONS, write_promotions

# Markup, a script's end, a comment, a formula, quotes, and a terminal's escape.
AWKWARD = ["<img src=x onerror=alert(1)>", "<b>bold</b></script><!--", "=1+1,\"é'\x1b[31m&amp;"]


def train(xarxa, data, out, *options, **keywords):
    xarxa("train", "--data", data, *TINY, "--out", out, *options, **keywords)
    return page_facts(out / "report.html")["runs"][0]


def confusion_cells(labels, logits):
    confusion = np.zeros((logits.shape[1],) * 2, int)
    np.add.at(confusion, (labels, logits.argmax(1)), 1)
    return [[a, p, confusion[a, p]] for a, p in np.argwhere(confusion)]


@pytest.fixture(scope="module")
def pictures(xarxa, tmp_path_factory):
    """A run on noise, which it mostly gets wrong."""
    folder = tmp_path_factory.mktemp("pictures")
    x = np.random.default_rng(0).integers(0, 256, (100, 3, 5, 7), dtype=np.uint8)
    y = np.arange(100) % 4
    np.savez(folder / "noise.npz", x_train=x[:40], y_train=y[:40], x_test=x[40:], y_test=y[40:])
    np.save(folder / "test.npy", x[40:])
    options = ("--epochs", 4, "--profile")
    return folder, train(xarxa, folder / "noise.npz", folder / "run", *options), x[40:], y[40:]


def test_the_worst_pictures_are_the_mistakes_with_the_highest_loss(xarxa, pictures):
    folder, facts, x, y = pictures
    xarxa("predict", folder / "run", folder / "test.npy", "--raw", "--out", folder / "logits.npy")
    logits = np.load(folder / "logits.npy")
    losses = np.log(np.exp(logits).sum(1)) - logits[np.arange(len(y)), y]
    expected = [i for i in np.argsort(-losses) if logits[i].argmax() != y[i]][:18]
    worst = facts["validation"]["worst"]
    assert len(worst) == len(expected) == 18
    for sample, i in zip(worst, expected):
        assert (sample["actual"], sample["predicted"]) == (y[i], logits[i].argmax())
        pixels = base64.b64decode(sample["picture"]["pixels"] + "==")
        assert pixels == x[i].transpose(1, 2, 0).tobytes()
    assert facts["validation"]["confusion"] == confusion_cells(y, logits)


@pytest.mark.parametrize("saving", ["epoch", 60])
def test_with_patience_the_confusion_is_the_kept_models(xarxa, pictures, tmp_path, saving):
    folder, _, _, y = pictures
    options = ("--epochs", 200, "--patience", 20, "--lr", 0.02, "--checkpoint-every", saving)
    facts = train(xarxa, folder / "noise.npz", tmp_path, *options)
    assert facts["validation"]["epoch"] == facts["best_epoch"] == facts["epoch"] - 20
    xarxa("predict", tmp_path, folder / "test.npy", "--raw", "--out", tmp_path / "logits.npy")
    assert facts["validation"]["confusion"] == confusion_cells(y, np.load(tmp_path / "logits.npy"))
    xarxa("train", "--resume", tmp_path, "--epochs", 300)
    assert page_facts(tmp_path / "report.html")["runs"][0]["validation"] == facts["validation"]


def test_a_classifiers_page_has_its_curves_and_no_script_error(browse, pictures):
    page = browse(pictures[0] / "run" / "report.html").check()
    assert (len(page.curves.pop("ROC")), len(page.curves.pop("Calibration"))) == (4, 1)
    assert page.curves == {"Loss": [4, 4], "Validation accuracy": [4]}
    assert page.elements.count("canvas") == 18
    assert {"Confusion", "Network", "Time by layer"} <= set(page.texts)
    assert "xarxa train --data " in "".join(page.texts)


def test_the_browser_does_report_a_script_error(browse, pictures, tmp_path):
    text = (pictures[0] / "run" / "report.html").read_text()
    (tmp_path / "broken.html").write_text(text.replace("function runPage", "function gone"))
    assert "runPage is not defined" in browse(tmp_path / "broken.html").errors[0]


def test_a_regression_of_one_epoch_shows_predicted_against_actual(xarxa, browse, tmp_path):
    data = write_points(tmp_path / "sums.npz", classes=0)
    facts = train(xarxa, data, tmp_path / "run", "--epochs", 1)
    pairs = np.array(facts["validation"]["targets"])
    assert pairs.shape == (2, 18, 2)
    rmse = np.sqrt(np.mean((pairs[..., 0] - pairs[..., 1]) ** 2))
    assert rmse == pytest.approx(facts["val_rmse"], rel=1e-3)  # the page keeps 7 digits
    page = browse(tmp_path / "run" / "report.html").check()
    assert page.elements.count("circle") == 2 * 18 + 3


def test_a_series_shows_its_forecast_in_a_band(xarxa, browse, tmp_path):
    data = write_promotions(tmp_path / "a.csv")
    xarxa("train", "--data", data, *PROMOTIONS, "--out", tmp_path / "run")
    page = browse(tmp_path / "run" / "report.html").check()
    assert {"Forecast: sales, b", "Within the band"} <= set(page.texts)
    assert page.elements.count("polygon") == 1


def test_a_run_in_fp16_shows_its_skipped_steps(xarxa, browse, points, tmp_path):
    train(xarxa, points, tmp_path / "run", "--precision", "fp16")
    assert "Skipped steps" in browse(tmp_path / "run" / "report.html").check().texts


def test_a_thousand_classes_give_a_small_page(xarxa, browse, tmp_path):
    data = write_points(tmp_path / "many.npz", classes=1000, count=2000)
    train(xarxa, data, tmp_path / "run", "--epochs", 1)
    page = browse(tmp_path / "run" / "report.html").check()
    assert {"Confusion", "Most confused", "The weakest of 1,000"} <= set(page.texts)
    assert len(page.elements) < 1000
    assert (tmp_path / "run" / "report.html").stat().st_size < 200_000


def test_names_and_paths_stay_text(xarxa, browse, tmp_path):
    data, run = tmp_path / "<i>.csv", tmp_path / "<u>'\udcff"
    with data.open("w", newline="") as file:
        kinds = [AWKWARD[2], *AWKWARD[:2] * 30]  # more escapes would make it a binary file
        csv.writer(file).writerows([("a", "kind"), *enumerate(kinds)])
    facts = train(xarxa, data, run, "--target", "kind", "--epochs", 2, errors="replace")
    assert sorted(facts["names"]) == sorted(AWKWARD)
    page = browse(run / "report.html").check()
    assert set(AWKWARD) <= set(page.texts)
    assert "bold" not in page.texts
    assert f"<i>.csv:{facts['validation']['worst'][0]['name'].rpartition(':')[2]}" in page.texts
    assert not {"img", "u", "script"} & set(page.elements)
    assert "\x1b" not in xarxa("eval", run, "--data", data).stdout


def test_a_run_that_diverges_says_so_on_its_page(xarxa, browse, tmp_path):
    data, run = write_points(tmp_path / "sums.npz", classes=0), tmp_path / "run"
    line = ("train", "--data", data, *TINY, "--optimizer", "sgd", "--batch", "full", "--out", run)
    assert "in epoch 1;" in xarxa.fails(*line, "--lr", "1e20")
    assert not (run / "report.html").exists()  # so the next try needs no --force
    assert "NaN" in xarxa.fails(*line, "--lr", 100)
    page = browse(run / "report.html").check()
    assert any("try a lower rate" in text for text in page.texts)


def test_runs_are_overlaid_even_if_cut_off_mid_line(xarxa, browse, points, tmp_path):
    train(xarxa, points, tmp_path / "whole", "--epochs", 5, "--energy", env=jetson(tmp_path, 6))
    lines = metrics(tmp_path / "whole")
    lines[1]["val_loss"] = None
    (tmp_path / "cut").mkdir()
    (tmp_path / "cut" / "metrics.jsonl").write_text("\n".join(map(json.dumps, lines))[:-30])
    xarxa("report", "whole", "cut", cwd=tmp_path)
    page = browse(tmp_path / "report.html").check()
    assert page.curves["Training loss"] == [5, 4]
    assert page.curves["Validation loss"] == [5, 3]
    xarxa("report", "cut", cwd=tmp_path)
    assert browse(tmp_path / "report.html").check().curves["Loss"] == [4, 3]


def test_a_sweeps_page_has_its_bars_speed_up_and_failures(xarxa, browse, points, tmp_path):
    varied = ("--vary", "batch=8,16,32", "--vary", f"optimizer=sgd,{AWKWARD[0]}")
    xarxa("sweep", "--data", points, *TINY, *varied, "--out", tmp_path)
    page = browse(tmp_path / "report.html").check()
    assert page.curves == {"Speed-up": [3], "Validation accuracy against time": []}
    assert {"Training time", "Validation accuracy", "Peak memory", AWKWARD[0]} <= set(page.texts)
    assert "img" not in page.elements


def test_of_equally_accurate_rows_the_page_names_the_fastest(xarxa, browse, tmp_path):
    trials = [
        {"options": {"batch": batch}, "train_seconds": seconds, "val_accuracy": accuracy}
        for batch, seconds, accuracy in [("8", 3, 0.9), ("16", 2, 0.9), ("32", 1, 0.8)]
    ]
    record = {"format": 1, "fixed": {}, "trials": trials}
    record["combinations"] = [trial["options"] for trial in trials]
    (tmp_path / "sweep.json").write_text(json.dumps(record))
    xarxa("report", "sweep.json", cwd=tmp_path)
    texts = browse(tmp_path / "report.html").check().texts
    assert texts[texts.index("Most accurate") :][1:3] == ["90.00%", "batch 16"]


def test_the_page_is_refreshed_as_the_run_goes_and_thins_its_curves(xarxa, points, tmp_path):
    page = tmp_path / "report.html"
    options = ("--epochs", 10**9, "--checkpoint-every", 10**6, "--quiet", "--out", tmp_path)
    process = xarxa.start("train", "--data", points, *TINY, *options)
    try:
        wait_until(page.exists, process)
        assert page_facts(page)["runs"][0]["stopped_by"] is None
        wait_until(lambda: (tmp_path / "metrics.jsonl").stat().st_size > 300_000, process)
    finally:
        process.terminate()
        process.communicate()
    facts = page_facts(page)["runs"][0]
    epochs = [record["epoch"] for record in facts["metrics"]]
    assert facts["stopped_by"] == "interrupted"
    assert (epochs[0], epochs[-1]) == (1, facts["epoch"])
    assert 500 <= len(epochs) <= 1001 < facts["epoch"]


def test_a_resumed_runs_page_keeps_its_first_command(xarxa, points, tmp_path):
    first = train(xarxa, points, tmp_path, "--epochs", 2)
    xarxa("train", "--resume", tmp_path, "--epochs", 3)
    facts = page_facts(tmp_path / "report.html")["runs"][0]
    assert facts["commands"] == [*first["commands"], f"xarxa train --resume {tmp_path} --epochs 3"]
    assert "--net 'linear 8; relu; linear outputs'" in first["commands"][0]
    assert facts["validation"]["epoch"] == len(facts["metrics"]) == 3


def test_report_overwrites_nothing_of_a_run(xarxa, points, tmp_path):
    for name in "ab":
        train(xarxa, points, tmp_path / name, "--epochs", 1)
    for out, reason in [("a/report.html", "own page"), ("a/model.safetensors", "ends in .html")]:
        assert reason in xarxa.fails("report", "b", "--out", out, status=2, cwd=tmp_path)
    assert "no such folder" in xarxa.fails("report", "c", cwd=tmp_path)
    xarxa("report", "a", "--out", "a/report.html", cwd=tmp_path)
    assert page_facts(tmp_path / "a" / "report.html")["runs"][0]["validation"]
