"""ONNX Runtime gives our numbers for the default for tables, from the inputs' released layout."""

import numpy as np
import pytest

pytestmark = pytest.mark.oracle
onnx = pytest.importorskip("onnx")
runtime = pytest.importorskip("onnxruntime")


def test_numbers_categories_and_missing_cells_give_the_same_scores(xarxa, tmp_path):
    random = np.random.default_rng(0)
    size, kind = 50 + random.lognormal(size=400).round(3), random.integers(3, size=400)
    lacks_size, lacks_kind = random.random((2, 400)) < 0.2
    cells = zip(
        np.where(lacks_size, "", size.astype(str)),
        np.where(lacks_kind, "", np.array([*"abc"])[kind]),
    )
    labels = lacks_size + 2 * lacks_kind
    rows = (f"{a},{b},c{label}\n" for (a, b), label in zip(cells, labels))
    data, run, path = tmp_path / "a.csv", tmp_path / "run", tmp_path / "a.onnx"
    data.write_text("size,kind,y\n" + "".join(rows))
    xarxa("train", "--data", data, "--val", 0, "--threads", 1, "--out", run)
    xarxa("predict", run, data, "--raw", "--out", tmp_path / "ours.npy")
    xarxa("export", run, "--out", path)
    onnx.checker.check_model(path, full_check=True)

    sizes = np.where(lacks_size, size[~lacks_size].astype("f4").mean(dtype="f8"), size)
    kinds = np.where(lacks_kind[:, None], np.eye(3)[kind[~lacks_kind]].mean(0), np.eye(3)[kind])
    x = np.column_stack([sizes, kinds]).astype("f4")
    scores = runtime.InferenceSession(path).run(None, {"input": x})[0]
    assert np.array_equal(scores.argmax(1), labels)
    # Scaling a size of 50 rounds it by 1e-5 deviations, on ramps that are a tenth of one wide.
    np.testing.assert_allclose(scores, np.load(tmp_path / "ours.npy"), rtol=0, atol=1e-3)
