"""The models and checkpoints of every release open whole, predict as they did, and resume.

A run that no release has kept yet is written now, so that it is known to work when one does.
"""

import functools
import json
import shutil

import numpy as np
import pytest
from kept_runs import RELEASES, RUNS, runs_of, write_run

from support.runs import read_metrics, read_training
from support.tensors import read_metadata, read_tensors

KEPT = [
    f"{run.parent.name}/{run.name}" for run in sorted(RELEASES.glob("*/*")) if run.name != "data"
]
PLANNED = [f"next/{name}" for name in RUNS if not any(RELEASES.glob(f"*/{name}"))]
SWEEPS = [each for each in KEPT + PLANNED if each.endswith("/sweep")]
each_sweep = pytest.mark.parametrize("kept", SWEEPS, indirect=True)
each_run = pytest.mark.parametrize(
    "kept", [each for each in KEPT + PLANNED if each not in SWEEPS], indirect=True
)

# Other processors and later kernels round differently. These are shares of a value, or of a
# tensor's greatest; a run that had lost its optimiser's state would be off by tenths.
TOLERANCES = {"fp32": 1e-4, "fp16": 5e-3, "bf16": 4e-2}


@pytest.fixture(scope="module")
def write_planned(xarxa, tmp_path_factory):
    release = tmp_path_factory.mktemp("next")
    return functools.lru_cache(None)(
        lambda name: write_run(xarxa.path, release, name, tmp_path_factory.mktemp(name))
    )


@pytest.fixture
def kept(request, write_planned):
    folder = RELEASES / request.param
    return folder if request.param in KEPT else write_planned(folder.name)


def assert_contains(actual, expected, tolerance=0, place=""):
    """`actual` may have further keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, place
            assert_contains(actual[key], value, tolerance, f"{place}/{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), place
        for index, value in enumerate(expected):
            assert_contains(actual[index], value, tolerance, f"{place}/{index}")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=tolerance, abs=0), place
    else:
        assert actual == expected, place


def assert_near(actual, expected, tolerance):
    """A bias's gradient or a mean may cancel to nearly nothing, so each goes by its neighbour."""
    for name, values in expected.items():
        neighbour = name.replace(".bias", ".weight").replace("running_mean", "running_var")
        greatest = max(np.abs(values).max(), np.abs(expected.get(neighbour, values)).max())
        assert np.abs(actual[name] - values).max() <= tolerance * greatest, name


def read_facts(path):
    """The metadata with its JSON decoded, less what differs between two equal runs."""
    facts = {
        key: json.loads(text) if text.startswith(("{", "[")) else text
        for key, text in read_metadata(path).items()
        if key not in ("checksum", "format_version")
    }
    if "training" in facts:
        source, state = facts["training"]["data"], facts["training"]["state"]
        del source["path"], state["seconds"]
        source.pop("relative_path", None)
        state.pop("spent", None)
    return facts


def test_this_release_has_kept_its_runs(xarxa):
    version = xarxa("--version").stdout.split()[1]
    wanted = {f"{version}/{name}" for name in runs_of(version)}
    assert wanted <= set(KEPT), "run scripts/record-release"


@each_run
def test_each_file_predicts_what_it_did(xarxa, kept):
    expected = json.loads((kept / "expected.json").read_text())
    data = expected.pop("data")
    assert {"model.safetensors", "checkpoint.safetensors"} <= expected.keys()
    for name, predictions in expected.items():
        actual = xarxa.json("predict", kept / name, data, cwd=kept.parent)
        assert_contains(actual, predictions, TOLERANCES["fp32"], name)


@each_run
def test_a_model_that_is_saved_again_has_lost_nothing(xarxa, kept, tmp_path):
    old, new = kept / "model.safetensors", tmp_path / "again.safetensors"
    xarxa("export", old, "--out", new)
    np.testing.assert_equal(read_tensors(new), read_tensors(old))
    facts = read_facts(old)
    facts.pop("frozen", None)  # which belongs to the run
    assert_contains(read_facts(new), facts)


@each_run
def test_the_checkpoint_resumes_to_where_it_did(xarxa, kept, tmp_path):
    run = shutil.copytree(kept, tmp_path / "run")
    result = xarxa.json("train", "--resume", run, cwd=kept.parent)
    old, new = kept / "finished.safetensors", run / "checkpoint.safetensors"
    training = read_training(old)
    tolerance = TOLERANCES[training["device"]["precision"] or "fp32"]
    assert_contains(read_facts(new), read_facts(old), tolerance)
    assert_near(read_tensors(new), read_tensors(old), tolerance)
    metrics = read_metrics(run)
    assert len(metrics) == training["state"]["epoch"]
    assert metrics[: len(read_metrics(kept))] == read_metrics(kept)
    if (kept / "folds.json").exists():
        assert_contains(result["folds"], json.loads((kept / "folds.json").read_text()), tolerance)


@each_sweep
def test_a_sweep_and_its_journal_give_the_table_that_they_did(xarxa, kept, tmp_path):
    rows = xarxa.json("report", kept, "--out", tmp_path / "page.html")["rows"]
    assert len(rows) > len(json.loads((kept / "sweep.json").read_text())["trials"])
    assert_contains(rows, json.loads((kept / "rows.json").read_text()), 1e-9)
