"""ONNX's own operator tests, from Debian's libonnx-testdata: each passes, or is refused by name.

`pytest -s` prints the counts that docs/onnx.md gives.
"""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from interop.exchange import predict

pytestmark = pytest.mark.oracle
onnx = pytest.importorskip("onnx")

CASES = Path("/usr/share/libonnx-testdata/data")
LEAST_PASSED = 303  # of version 1.12's


def with_one_input(model, case):
    """The cases give weights as inputs. A network's are initializers."""
    known = {tensor.name for tensor in model.graph.initializer}
    for index, port in enumerate([each for each in model.graph.input if each.name not in known]):
        if index > 0 and port.type.HasField("tensor_type"):
            tensor = onnx.load_tensor(case / "test_data_set_0" / f"input_{index}.pb")
            tensor.name = port.name
            model.graph.initializer.append(tensor)
    return model


def outcome(xarxa, folder, case):
    model = onnx.load(case / "model.onnx")
    operators = {node.op_type for node in model.graph.node}
    onnx.save(with_one_input(model, case), folder / "m.onnx")
    result = xarxa("info", folder / "m.onnx", check=False)
    if result.returncode != 0:
        assert operators & set(re.findall(r"\w+", result.stderr)), (case.name, result.stderr)
        return "lacking an operator" if "lacks the operator" in result.stderr else "refused"
    x, expected = (
        onnx.numpy_helper.to_array(onnx.load_tensor(case / "test_data_set_0" / name))
        for name in ("input_0.pb", "output_0.pb")
    )
    if x.dtype == np.uint16:  # how these files hold bfloat16
        x = (x.astype(np.uint32) << 16).view(np.float32)
    with np.errstate(over="ignore"):
        x = x.astype(np.float32)
    finite = np.isfinite(x)  # a few elementwise cases have values that no sample may hold
    x = np.where(finite, x, 0)
    actual = predict(xarxa, folder, x, folder / "m.onnx")
    actual = actual.reshape(expected.shape)
    if not finite.all():
        actual, expected = actual[finite], expected[finite]
    # The tolerance of ONNX's own runner, with room for sums that cancel.
    np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-6, err_msg=case.name)
    return "passed"


def test_each_case_passes_or_is_refused_by_name(xarxa, tmp_path):
    cases = sorted(path.parent for path in CASES.glob("*/*/model.onnx"))
    if not cases:
        pytest.skip("libonnx-testdata is not installed")
    counts = Counter(outcome(xarxa, tmp_path, case) for case in cases)
    print(dict(counts))
    assert counts["passed"] >= LEAST_PASSED
