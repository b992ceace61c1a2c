"""Sequences from arrays and from windows: lengths, a target at each step, tokens, other lengths."""

import csv
import io
import json

import numpy as np
import pytest

from support.runs import BeforeFirstStep
from support.tensors import read_metadata, read_tensors

ONE = ("--threads", 1)
LENGTHS = np.array([12, 4, 9, 5, 11, 7, 6, 12, 8, 10] * 2)
EXISTS = np.arange(12) < LENGTHS[:, None]
TAGGER = "gru 5; linear outputs"


def steps(seed=0, room=12):
    return np.random.default_rng(seed).normal(3, 2, (20, room, 3)).astype("f4")


def padded(x, value=np.nan):
    return np.where(EXISTS[..., None], x, value).astype("f4")


def tags(x):
    y = (x[..., 0] > 3).astype(int) + (x[..., 1] > 4)
    y[:, 2] = y[3] = -100
    return y


@pytest.fixture
def run(xarxa, tmp_path):
    """Commands in a folder of the test's own."""

    class Session:
        folder = tmp_path

        def __call__(self, *line):
            return xarxa(*line, cwd=tmp_path)

        def json(self, *line):
            return xarxa.json(*line, cwd=tmp_path)

        def fails(self, *line, status=1):
            return xarxa.fails(*line, status=status, cwd=tmp_path)

        def line(self, net, *options, **arrays):
            np.savez(tmp_path / "data.npz", **arrays)
            common = ("--data", "data.npz", "--out", "run", "--force", "--epochs", 2, "--batch", 8)
            parts = () if "x_test" in arrays or "--val" in options else ("--val", 0)
            return ("train", *common, *parts, *ONE, *(("--net", net) if net else ()), *options)

        def train(self, net, *options, **arrays):
            return self.json(*self.line(net, *options, **arrays))

        def weights(self):
            return (tmp_path / "run/model.safetensors").read_bytes()

        def predict(self, x, *options):
            np.save(tmp_path / "x.npy", x)
            self("predict", "run", "x.npy", "--out", "y.npy", *ONE, *options)
            return np.load(tmp_path / "y.npy")

        def preprocessing(self):
            return json.loads(read_metadata(tmp_path / "run/model.safetensors")["preprocessing"])

    return Session()


@pytest.mark.parametrize(
    "body",
    [
        "linear 12; attention 2",
        "linear 4; positions; linear 12; attention 2 causal=yes",
        "lstm 4 bidirectional=yes",
        "gru 4 bidirectional=yes; pick last",
        "lstm 4; pick last",
        "gru 4; avgpool global",
        "linear 4; classtoken; linear 12; attention 1; pick first",
        "linear 4; classtoken; gru 3 bidirectional=yes; pick last",
        "conv 4 kernel=3 pad=1; batchnorm; tanh; conv 4 kernel=3 stride=2 pad=1; pick last",
        "conv 4 kernel=4 stride=3 pad=same; maxpool 3 stride=2 pad=same ceil=yes; pick last",
        "conv 4 kernel=2; maxpool 3 stride=2 pad=1; avgpool global",
        "conv 4 kernel=3 pad=1; avgpool 2; gru 3 bidirectional=yes; pick first",
    ],
)
def test_sequences_of_unequal_length_give_what_each_gives_alone(run, body):
    x = steps()
    keeps_steps = "pick" not in body and "global" not in body
    y = tags(x) if keeps_steps else np.arange(20) % 3
    run.train(f"input 12x3; {body}; linear 3", x=padded(x, 1e30), y=y, lengths=LENGTHS)
    together = run.predict(padded(x))
    assert together.shape == ((20, 12, 3) if keeps_steps else (20, 3))
    for row in (1, 2, 3):
        alone, length = run.predict(x[row, : LENGTHS[row]])[0], LENGTHS[row]
        ours = together[row, :length] if keeps_steps else together[row]
        np.testing.assert_allclose(ours, alone, atol=2e-6, equal_nan=False)
        assert not keeps_steps or np.isnan(together[row, length:]).all()


def test_a_list_times_a_sequence_of_one_step_is_a_sequence(run):
    net = "input 1x3; linear 4 name=a; avgpool global; mul a; gru 2"
    assert [each["output"] for each in run.json("info", net)["layers"]][2:] == ["1x4", "1x2"]


def test_a_refusal_names_the_shape_that_the_file_has(run):
    line = run.line("input 50x4; gru 2; linear outputs", x=padded(steps()), y=tags(steps()))
    assert "the samples are 12x3, but the network's input is 50x4" in run.fails(*line)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_nothing_beyond_a_length_is_heeded(run, precision):
    x, net = steps(), "input 12x3; conv 4 pad=1; batchnorm; gru 4; linear outputs"
    run.train(net, "--precision", precision, x=padded(x), y=tags(x))
    first = run.weights()
    noisy = {"x": padded(x, 1e30), "y": np.where(EXISTS, tags(x), -7), "lengths": LENGTHS}
    run.train(net, "--precision", precision, **noisy)
    assert run.weights() == first
    scaling = run.preprocessing()["inputs"]
    np.testing.assert_allclose(scaling["mean"], x[EXISTS].mean(0), rtol=1e-5)
    np.testing.assert_allclose(scaling["deviation"], x[EXISTS].std(0), rtol=1e-5)


@pytest.mark.parametrize("outputs", [7, 1])
def test_the_figures_of_classes_go_over_the_counted_steps(run, outputs):
    x = steps()
    y = np.random.default_rng(1).integers(0, max(outputs, 2), (20, 12))
    y[:, 2] = y[3] = -100
    run.train(f"gru 5; linear {outputs}", x=x, y=y, lengths=LENGTHS)
    counted = EXISTS & (y >= 0)
    shares, labels = run.predict(padded(x))[counted], y[counted]
    shares = shares if outputs > 1 else np.hstack([1 - shares, shares])
    own = shares[np.arange(len(labels)), labels]
    result = run.json("eval", "run", "--data", "data.npz")
    assert (result["samples"], result["places"]) == (20, counted.sum())
    assert result["loss"] == pytest.approx(-np.log(own).mean(), rel=1e-5)
    assert result["accuracy"] == pytest.approx((shares.argmax(1) == labels).mean())
    assert result["top5_accuracy"] == pytest.approx(((shares > own[:, None]).sum(1) < 5).mean())
    confusion = np.zeros((max(outputs, 2),) * 2, int)
    np.add.at(confusion, (labels, shares.argmax(1)), 1)
    assert result["confusion"] == confusion.tolist()
    facts = run.json("info", TAGGER, "--data", "data.npz"), run.json("info", "data.npz")
    assert facts[0]["output_steps"] == 12
    assert facts[1]["class_counts"] == np.bincount(labels).tolist()
    assert facts[1]["sequences"] == {"shortest": 4, "longest": 12, "tokens": 0, "target_steps": 12}


def test_numbers_at_each_step_are_in_their_own_units(run):
    x = steps()
    y = 1000 + 50 * x[..., :2].astype(float)
    y[:, 1, 1] = y[4] = np.nan
    run.train(TAGGER, x_train=padded(x), y_train=y, x_test=padded(x), y_test=y)
    counted = EXISTS & ~np.isnan(y).any(2)
    np.testing.assert_allclose(run.preprocessing()["targets"]["mean"], y[counted].mean(0))
    errors = run.predict(padded(x))[counted] - y[counted]
    result = run.json("eval", "run", "--data", "data.npz")
    assert result["rmse"] == pytest.approx(np.sqrt((errors**2).mean()), rel=1e-4)
    assert result["mae"] == pytest.approx(np.abs(errors).mean(), rel=1e-4)
    assert result["loss"] == pytest.approx(((errors / y[counted].std(0)) ** 2).mean(), rel=1e-4)
    points = json.loads((run.folder / "run/run.json").read_text())["validation"]["targets"][1]
    assert len(points) == 19
    assert points[0][0] == pytest.approx(y[0, 11, 1])


def test_csv_and_json_have_a_row_for_each_step_that_exists(run):
    x = steps()
    run.train(TAGGER, x=x, y=tags(x))
    long = steps(1, 15)[:2]
    expected = [*run.predict(padded(x))[EXISTS], *run.predict(long).reshape(-1, 3)]
    np.save(run.folder / "short.npy", padded(x))
    line = ("predict", "run", "short.npy", "x.npy")
    rows = list(csv.DictReader(io.StringIO(run(*line).stdout)))
    assert list(rows[0]) == ["input", "step", "class", "probability"]
    assert [int(row["step"]) for row in rows] == [*np.nonzero(EXISTS)[1], *range(15), *range(15)]
    assert [int(row["class"]) for row in rows] == [each.argmax() for each in expected]
    listed = run.json(*line)["predictions"]
    assert [(each["input"], str(each["step"])) for each in listed] == [
        (row["input"], row["step"]) for row in rows
    ]
    assert run(*line, "--raw").stdout.startswith("input,step,output_0,output_1,output_2\n")
    assert "give the longest input first" in run.fails(*line, "--out", "both.npy")
    run("predict", "run", "x.npy", "short.npy", "--out", "both.npy")
    both = np.load(run.folder / "both.npy")
    assert both.shape == (22, 15, 3)
    np.testing.assert_allclose(both[~np.isnan(both)].reshape(-1, 3)[30:], expected[:-30], atol=1e-6)


def test_an_array_is_a_sequence_only_for_a_network_of_sequences(run):
    arrays = {"x": steps(), "y": np.arange(20) % 3}
    for net, shape in (
        (None, "1x12x3"),
        ("conv 2; linear outputs", "1x12x3"),
        ("gru", "12x3"),
        ("lstm 3; pick last; linear outputs", "12x3"),
    ):
        run.train(net, **arrays)
        assert run.json("info", "run")["input"] == shape
    run.train("linear outputs", **arrays)
    plain = run.weights()
    assert "left out lengths" in run(*run.line("linear outputs", **arrays, lengths=LENGTHS)).stderr
    assert run.weights() == plain
    run.train(None, **arrays, lengths=LENGTHS)
    assert run.json("info", "run")["input"] == "12x3"


def test_weights_that_depend_on_the_steps_refuse_only_longer_sequences(run):
    x, y = steps(), np.arange(20) % 3
    longer = np.concatenate([padded(x), np.full((20, 3, 3), np.nan, "f4")], 1)
    for body, cause in (
        ("positions; pick last", "positions has learned only 12; cut it"),
        ("flatten", "weights for exactly 12 steps"),
    ):
        run.train(f"input 12x3; {body}; linear 3", x=padded(x), y=y)
        expected = run.predict(padded(x))
        np.testing.assert_allclose(run.predict(longer), expected, atol=1e-6)
        np.testing.assert_allclose(run.predict(x[1, :4])[0], expected[1], atol=1e-6)
        too_long = longer.copy()
        too_long[7, :14] = 1
        np.savez(run.folder / "long.npz", x=too_long, y=y)
        for line in (("predict", "run", "long.npz"), ("eval", "run", "--data", "long.npz")):
            message = run.fails(*line)
            assert "sample 7 (from 0) has 14 steps" in message
            assert cause in message


def test_a_run_validates_on_longer_sequences_and_resumes_to_the_same_bits(run, xarxa):
    x, long = steps(), steps(1, 17)
    arrays = {"x_train": padded(x), "y_train": tags(x), "x_test": long, "y_test": tags(long)}
    line = run.line("input 12x3; gru 4; dropout 0.2; linear outputs", **arrays)
    result = run.json(*line, "--class-weights", "balanced")
    assert run.json("eval", "run", "--data", "data.npz")["loss"] == pytest.approx(
        result["val_loss"], rel=1e-6
    )
    worst = json.loads((run.folder / "run/run.json").read_text())["validation"]["worst"][0]
    sample, step = map(int, worst["name"].split(":")[-1].split(", step "))
    assert worst["actual"] == tags(long)[sample, step] != worst["predicted"]
    whole = read_tensors(run.folder / "run/model.safetensors")
    places = ("--data", run.folder / "data.npz", "--out", run.folder / "cut")
    with BeforeFirstStep(xarxa, "train", *places, *line[5:], "--class-weights=balanced") as held:
        held.process.terminate()
    assert run.json("train", "--resume", "cut")["train_loss"] == result["train_loss"]
    for name, values in read_tensors(run.folder / "cut/model.safetensors").items():
        assert np.array_equal(values, whole[name])
    arrays["x_train"][1, 4] = 0  # a step of zeros more, which only its length tells
    np.savez(run.folder / "data.npz", **arrays)
    assert "not what the run was trained on" in run.fails("train", "--resume", "cut", "--epochs=3")


def test_tokens_are_counted_and_never_scaled(run):
    x = np.random.default_rng(0).integers(0, 300, (20, 12))
    x[0, 0], x[1, -1] = 299, -1
    y = np.where(EXISTS, np.roll(x, 1, 1) % 300, -100)
    for net in ("gpt-small", "embedding 4 tokens=outputs; gru 4; linear outputs", None):
        run.train(net, "--limit", 2, x=x, y=y, lengths=LENGTHS)
        facts = run.json("info", "run")
        assert (facts["input"], facts["tokens"], facts["outputs"]) == ("12", 300, 12 * 300)
        assert run.preprocessing()["inputs"] is None
    unit = run.line(None, "--normalize=unit", x=x, y=y, lengths=LENGTHS)
    assert "tokens are never scaled" in run(*unit).stderr
    whole = run.predict(x[2:4])
    np.testing.assert_allclose(whole.sum(2), 1, rtol=1e-5)
    np.testing.assert_allclose(run.predict(x[2, :5])[0], whole[0, :5], atol=1e-6)
    run.train(None, "--weights", "run/model.safetensors", x=x[2:, :7], y=x[2:, :7] % 3)
    assert run.json("info", "run")["outputs"] == 12 * 3


@pytest.mark.parametrize(
    ("token", "cause"),
    [(9, "embedding has 9, from 0 to 8"), (-1, "numbered from 0"), (2.5, "whole numbers")],
)
def test_a_bad_token_is_named(run, token, cause):
    x, y = np.arange(240.0).reshape(20, 12) % 9, np.arange(20) % 2
    net = "input 12; embedding 3 tokens=9; pick last; linear 2"
    run.train(net, x=x, y=y)
    x[13, 5] = token
    training = run.line(net, x=x, y=y)
    for line in (training, ("eval", "run", "--data", "data.npz"), ("predict", "run", "data.npz")):
        message = run.fails(*line)
        assert f"step 5 of sample 13 (both from 0) has the token {token}," in message
        assert cause in message


def changed(array, place, value):
    array = array.copy()
    array[place] = value
    return array


X = steps()
Y = tags(X)
FAULTS = {
    "x.transpose(0, 2, 1)": (f"input 12x3; {TAGGER}", {"x": X.transpose(0, 2, 1)}),
    "put 'pick last' or 'avgpool global'": (TAGGER, {"y": Y[:, 0] % 3}),
    "use one that keeps the steps": ("gru", {}),
    "targets for 12 steps, but the network gives 10": ("input 12x3; conv 3", {}),
    "feature 1 at step 3 of sample 2": (TAGGER, {"x": changed(X, (2, 3, 1), np.nan)}),
    "every step of sample 2 (from 0) is NaN": (TAGGER, {"x": changed(X, 2, np.nan)}),
    "sample 4 (from 0) has the length 13": (TAGGER, {"lengths": changed(LENGTHS, 4, 13)}),
    "sample 4 (from 0) has the length 0": (TAGGER, {"lengths": changed(LENGTHS, 4, 0)}),
    "has the length 6.5": (TAGGER, {"lengths": changed(LENGTHS * 1.0, 4, 6.5)}),
    "there are 19 lengths": (TAGGER, {"lengths": LENGTHS[1:]}),
    "step 6 of sample 1 (both from 0) has the label -1": (TAGGER, {"y": changed(Y, (1, 6), -1)}),
    "has the label 2, but classes run from 0 to 1": ("gru 3; linear 2", {}),
    "every step of 20 samples is ignored": ("gru 3; linear 2", {"y": Y * 0 - 100}),
    "reads a token at each step": ("gpt-small", {}),
}


@pytest.mark.parametrize("message", FAULTS)
def test_what_does_not_fit_is_named(run, message):
    net, arrays = FAULTS[message]
    assert message in run.fails(*run.line(net, **{"x": X, "y": Y, **arrays}))


def test_options_and_doubts(run):
    assert "are sequences" in run.fails(*run.line(TAGGER, "--augment=flip", x=X, y=Y), status=2)
    run.train(TAGGER, x=X, y=Y)
    plain = run.weights()
    run.train(TAGGER, "--missing=-1", x=X, y=np.maximum(Y, -1))
    assert run.weights() == plain
    turned = {"x": X.transpose(0, 2, 1), "y": np.arange(20) % 2}
    assert "x.transpose(0, 2, 1)" in run(*run.line("gru", **turned)).stderr
    parts = {"x_train": X, "y_train": Y, "x_test": X, "y_test": Y, "lengths_train": LENGTHS}
    assert "but no lengths_test" in run(*run.line(TAGGER, **parts)).stderr
    far = run(*run.line(TAGGER, "--val", 0.2, x=padded(1000 + X), y=Y)).stderr
    assert "warning" not in far  # the zeros of the padding are no outliers


def test_windows_of_a_series_are_the_sequences_that_they_stand_for(run):
    rows = np.arange(60)
    level, kind = np.sin(rows / 3).round(3), rows * rows % 7 % 3
    lines = [f"{'abc'[each]},{value}" for each, value in zip(kind, level)]
    (run.folder / "series.csv").write_text("\n".join(["kind,level", *lines]))
    net = "lstm 4; pick last; linear outputs"
    common = ("--net", net, "--val", 0, "--epochs", 2, "--batch", 8, "--normalize", "none", *ONE)
    series = ("--data", "series.csv", "--target", "level", "--window", 5, "--horizon", 2)
    loss = run.json("train", *series, *common, "--out", "series")["train_loss"]
    assert run.json("info", "series")["input"] == "5x4"
    table = np.column_stack([np.eye(3)[kind], level])
    windows = np.stack([table[start : start + 5] for start in range(56)])
    targets = np.stack([level[start + 5 : start + 7] for start in range(54)])
    stored = run.train(net, "--normalize", "none", x=windows[:54], y=targets)
    assert stored["train_loss"] == pytest.approx(loss, rel=1e-5)
    forecast = run.json("predict", "series", "series.csv")["predictions"][0]["values"]
    np.testing.assert_allclose(forecast, run.predict(windows[-1])[0], atol=1e-5)
    run("train", *series, "--net", f"input 9x4; {net}", "--epochs", 1, "--out", "run", "--force")
    assert run.preprocessing()["inputs"]["deviation"][:3] == [1, 1, 1]
    assert run.json("eval", "run", "--data", "series.csv")["baseline_rmse"] > 0
    assert len(run.json("predict", "run", "series.csv")["predictions"][0]["values"]) == 2
