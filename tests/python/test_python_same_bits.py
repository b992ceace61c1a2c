"""Python and the command give the same models, predictions and figures."""

import csv
import json

import numpy as np
import pytest
from PIL import Image

import xarxa

NET = "linear 8; batchnorm; relu; dropout 0.1; linear outputs"
RANDOM = np.random.default_rng(3)
X = RANDOM.normal(size=(90, 6))
PICTURES = RANDOM.integers(0, 256, (40, 8, 8, 3), np.uint8)
STEPS = RANDOM.normal(size=(40, 7, 3)).astype(np.float32)
TOKENS = RANDOM.integers(0, 9, (40, 6))
LABELS = np.arange(40) % 2

#: The arrays, and the options.
CASES = {
    "classes": (
        {"x": X.astype(np.float32), "y": X[:, :3].argmax(1)},
        {"net": NET, "lr": 0.01, "weight_decay": 0.1, "betas": (0.8, 0.9), "seed": 4, "warmup": 0},
    ),
    "a chosen network": ({"x": X, "y": X[:, 0] * 3}, {}),
    "timestamps": ({"x": X + 1.7e9, "y": X[:, :2] + 1.7e9}, {"net": NET, "no_shuffle": True}),
    "pictures": (
        {"x": PICTURES, "y": LABELS},
        {"net": "conv 4; relu; linear outputs", "augment": ["flip", "shift"], "val": 0},
    ),
    "masks": (
        {"x": PICTURES, "y": (PICTURES[..., 0] > 128).astype(int)},
        {"net": "conv 4 pad=1; relu; conv outputs kernel=1"},
    ),
    "sequences": (
        {"x": STEPS, "y": LABELS, "lengths": np.arange(40) % 7 + 1},
        {"net": "gru 4; pick last; linear outputs", "batch": "full"},
    ),
    "tokens": (
        {"x": TOKENS, "y": TOKENS % 3},
        {"net": "embedding 4 tokens=9; lstm 4; linear outputs", "clip": 1},
    ),
    "labels": ({"x": X, "y": X[:, :3] > 0}, {"net": NET, "task": "multilabel"}),
    "anomalies": ({"x": X}, {"net": NET, "task": "reconstruct"}),
}


def flags(options):
    for name, value in options.items():
        yield f"--{name.replace('_', '-')}"
        if value is not True:
            yield ",".join(map(str, value)) if isinstance(value, tuple | list) else value


def train_both(command, tmp_path, path, x, y=None, lengths=None, **options):
    """Gives Python's model, once it is known to be the command's, which is in tmp_path/run."""
    options = {"epochs": 2, "threads": 1, **options}
    command("train", "--data", path, "--out", tmp_path / "run", *flags(options))
    model = xarxa.train(x, y, lengths=lengths, **options)
    model.save(tmp_path / "own.safetensors")
    theirs = tmp_path / "run/model.safetensors"
    assert (tmp_path / "own.safetensors").read_bytes() == theirs.read_bytes()
    return model


def predicted(command, tmp_path, path, *more):
    command("predict", tmp_path / "run", path, "--out", tmp_path / "out.npy", *more)
    return np.load(tmp_path / "out.npy")


def as_printed(facts):
    """The command's JSON has 12 digits."""
    return json.loads(json.dumps(facts), parse_float=lambda text: float(f"{float(text):.12g}"))


def assert_same(ours, theirs):
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    assert ours.tobytes() == theirs.tobytes()


@pytest.mark.parametrize("case", CASES)
def test_arrays_are_read_as_an_npz_is(command, tmp_path, case):
    arrays, options = CASES[case]
    path = tmp_path / "data.npz"
    np.savez(path, **arrays)
    model = train_both(command, tmp_path, path, **arrays, **options)
    inputs = {name: each for name, each in arrays.items() if name != "y"}
    assert_same(model.predict(**inputs), predicted(command, tmp_path, path))
    assert_same(model.predict(**inputs, raw=True), predicted(command, tmp_path, path, "--raw"))
    theirs = command.json("eval", tmp_path / "run", "--data", path)
    ours = model.evaluate(**arrays)
    assert "loss" in ours
    assert as_printed(ours) == {key: theirs[key] for key in ours}


@pytest.mark.filterwarnings("ignore::xarxa.XarxaWarning")
@pytest.mark.parametrize("case", CASES)
def test_the_callers_arrays_are_never_written_to(tmp_path, case):
    """They lie in pages that may only be read, in the types that are lent."""
    arrays, options = dict(CASES[case][0]), CASES[case][1]
    for name, array in arrays.items():
        is_lent = name == "x" and array.dtype != np.uint8 and case != "timestamps"
        np.save(tmp_path / name, array.astype("f4") if is_lent or array.dtype == "f8" else array)
        arrays[name] = np.load(tmp_path / f"{name}.npy", mmap_mode="r")
    shorter = {name: each[:, :4] if case == "tokens" else each for name, each in arrays.items()}
    val = tuple(shorter.values()) if "y" in arrays else arrays["x"]
    model = xarxa.train(**arrays, **options | {"val": val}, epochs=1, threads=1)
    assert model.train(**shorter, epochs=1, threads=1).evaluate(**shorter)["samples"] == len(
        arrays["x"]
    )


def write_csv(path, columns):
    cells = [
        ["" if str(cell) in ("nan", "None", "NaT") else cell for cell in each]
        for each in columns.values()
    ]
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*cells, strict=True)])
    return path


@pytest.mark.parametrize("target", ["price", "town", "garden"])
def test_columns_are_read_as_a_csv_file_is(command, tmp_path, sales, target):
    path = write_csv(tmp_path / "sales.csv", sales)
    model = train_both(command, tmp_path, path, sales, target=target)
    assert_same(model.predict(sales), predicted(command, tmp_path, path))
    assert_same(model.predict(path), model.predict(sales))
    theirs = command.json("eval", tmp_path / "run", "--data", path, "--importance", "--seed", 3)
    ours = model.evaluate(sales, importance=True, seed=3)
    assert as_printed(ours["importance"]) == theirs["importance"]


def test_history_facts_and_folds_are_those_of_the_runs_folder(command, tmp_path, sales):
    path = write_csv(tmp_path / "sales.csv", sales)
    model = train_both(command, tmp_path, path, sales, target="price", net=NET, folds=3, val=0.2)
    lines = (tmp_path / "run/metrics.jsonl").read_text().splitlines()
    loaded = xarxa.load(tmp_path / "run")
    assert loaded.history == [json.loads(line) for line in lines]
    assert len(model.history) == 2
    untimed = {"train_seconds": 0, "samples_per_second": 0}
    assert [each | untimed for each in model.history] == [each | untimed for each in loaded.history]
    for key in ("recipe", "folds", "network", "val_rmse", "stopped_by", "importance"):
        assert as_printed(model.run[key]) == as_printed(loaded.run[key])


def test_a_folder_of_pictures_and_pictures_in_memory(command, tmp_path):
    files = [
        tmp_path / "photos" / ("ant", "bee")[index % 2] / f"{index:02}.png" for index in range(20)
    ]
    for index, file in enumerate(files):
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(PICTURES[index]).resize((20 + index, 16)).save(file)
    folder = tmp_path / "photos"
    model = train_both(command, tmp_path, folder, folder, net="conv 2; linear outputs", size=12)
    assert model.classes == ["ant", "bee"]
    assert_same(model.predict(folder), predicted(command, tmp_path, folder))
    assert model.sample_names(folder) == sorted(map(str, files))

    theirs = predicted(command, tmp_path, files[3])
    image = Image.open(files[3])
    frame = xarxa.Picture(np.asarray(image)[..., ::-1], format="bgr")
    for source in (files[3], image, files[3].read_bytes(), frame):
        assert_same(model.predict(source), theirs)
        assert_same(model.predict([source, source]), np.concatenate([theirs, theirs]))


def test_further_training_is_that_of_weights(command, tmp_path, points, trained):
    np.savez(tmp_path / "data.npz", x=points[0], y=points[1])
    trained.save(tmp_path / "start.safetensors")
    options = {"weights": tmp_path / "start.safetensors", "freeze": "0"}
    anew = train_both(command, tmp_path, tmp_path / "data.npz", *points, **options)
    of_model = xarxa.train(*points, weights=trained, freeze="0", epochs=2, threads=1)
    assert trained.train(*points, freeze="0", epochs=2, threads=1) is trained
    assert_same(trained.predict(points[0]), anew.predict(points[0]))
    assert_same(of_model.predict(points[0]), anew.predict(points[0]))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("m.onnx", {}),
        ("m.onnx", {"complete": True}),
        ("m.safetensors", {"precision": "fp16"}),
        ("m.c", {}),
        ("m.c", {"precision": "int8", "data": "sales.csv"}),
    ],
)
def test_exports_are_the_commands(command, tmp_path, monkeypatch, sales, name, options):
    path = write_csv(tmp_path / "sales.csv", sales)
    model = train_both(command, tmp_path, path, sales, target="price", net=NET)
    theirs = command.json("export", "run", "--out", name, *flags(options), cwd=tmp_path)
    (tmp_path / "own").mkdir()
    report = model.export(
        tmp_path / "own" / name, **options | ({"data": sales} if "data" in options else {})
    )
    assert (tmp_path / "own" / name).read_bytes() == (tmp_path / name).read_bytes()
    if name == "m.c":
        assert report["flash_bytes"] == theirs["flash_bytes"] > 0
        assert as_printed(report["rmse"]) == theirs.get("rmse")


@pytest.mark.filterwarnings("ignore:the model forecasts worse")
@pytest.mark.parametrize("backtest", [False, True])
def test_forecasts_have_the_commands_dates_and_values(command, tmp_path, backtest):
    days = np.arange("2022-03-01", "2022-04-30", dtype="datetime64[D]")
    table = {
        "day": np.tile(days, 2),
        "shop": ["north"] * 60 + ["south"] * 60,
        "units": (np.sin(np.arange(120)) * 10 + 50).round(2),
    }
    path = write_csv(tmp_path / "units.csv", table)
    options = {"window": 6, "horizon": 2, "series": "shop", "quantiles": [0.1, 0.5, 0.9]}
    model = train_both(command, tmp_path, path, table, target="units", **options)
    ours = model.forecast(table, backtest=backtest)
    names = ["shop", "date", "ahead", "target", *["actual"] * backtest, "q0.1", "q0.5", "q0.9"]
    assert list(ours) == names
    if not backtest:
        assert ours["shop"].tolist() == ["north", "north", "south", "south"]
        assert (ours["date"] == np.array(["2022-04-30", "2022-05-01"] * 2, days.dtype)).all()
        assert_same(ours["q0.5"], predicted(command, tmp_path, path)[:, 2:4].ravel())
        return
    lines = command("predict", tmp_path / "run", path, "--backtest").stdout.splitlines()
    theirs = list(csv.DictReader(lines))
    for name, column in ours.items():
        assert (column == np.array([row[name] for row in theirs]).astype(column.dtype)).all()


def test_generated_text_is_the_commands(command, tmp_path):
    path = tmp_path / "plays.txt"
    path.write_text("això és una xarxa\n" * 40, encoding="utf-8")
    net = "embedding 4 tokens=outputs; gru 8; linear outputs"
    model = train_both(command, tmp_path, path, path, context=8, net=net)
    text = model.generate("això", tokens=30, seed=2, temperature=0.8)
    options = {"prompt": "això", "tokens": 30, "seed": 2, "temperature": 0.8}
    assert len(text) == 30
    assert command("generate", tmp_path / "run", *flags(options)).stdout.startswith("això" + text)


def test_info_and_devices_are_the_commands(command, tmp_path, trained, monkeypatch):
    # Memory depends on the threads, and PyTorch may have set OpenMP's limit in this process.
    monkeypatch.setenv("OMP_NUM_THREADS", str(xarxa.devices()[0]["threads"]))
    trained.save(tmp_path / "model.safetensors")
    theirs, ours = command.json("info", tmp_path / "model.safetensors"), trained.info()
    for key in ("layers", "parameters", "prediction", "training", "task", "steps"):
        assert ours[key] == theirs[key]
    listings = (xarxa.devices(), command.json("devices")["devices"])
    ours, theirs = ([(each["name"], each["available"]) for each in listed] for listed in listings)
    assert ours == theirs
