"""Exported C keeps the digits of arrays whose numbers are far from zero."""

import re

import numpy as np
import pytest

from export.c_programs import Exported, predict, train
from interop.exchange import assert_close, signed

RECIPE = ["--epochs", 10, "--batch", 16, "--lr", 0.02]


def offsets_of(exported, role):
    numbers = re.search(
        rf"net_{role}_offsets\[\d+\] = {{(.*?)}}", exported.source.read_text(), re.S
    )
    return np.array(numbers[1].replace(",", " ").split(), float)


@pytest.mark.parametrize(
    ("shape", "layers", "channels"),
    [
        ((2,), "input 2; linear 8", (2,)),
        ((2, 3, 3), "input 2x3x3; conv 8", (2, 1, 1)),
    ],
)
def test_a_centred_network_has_all_that_varies(xarxa, tmp_path, shape, layers, channels):
    """Floats are 128 apart at these stamps, which vary by less."""
    noise = signed(120, *shape).astype("f8")
    x = 10 * noise + np.reshape([3, 1.7e9], channels)
    y = 1.7e9 + 10 * noise.reshape(len(x), -1).sum(axis=1, keepdims=True)
    arrays = {"x_train": x[40:], "y_train": y[40:], "x_test": x[:40], "y_test": y[:40]}
    model = train(xarxa, tmp_path, f"{layers}; tanh; flatten; linear 1", *RECIPE, **arrays)

    floats = Exported(xarxa, tmp_path, model).compile()
    assert "call net_centred_predict()" in floats.facts["warnings"][0]
    centred = x - offsets_of(floats, "input").reshape(channels)
    offset = offsets_of(floats, "output")
    assert_close(floats.run(centred, "CENTRED"), predict(xarxa, model, tmp_path, x) - offset)
    rounded = x.astype("f4")
    expected = predict(xarxa, model, tmp_path, rounded.astype("f8"))
    np.testing.assert_allclose(floats.run(rounded), expected, rtol=2**-23)

    data = ["--data", tmp_path / "data.npz"]
    integers = Exported(xarxa, tmp_path, model, "--precision", "int8", *data).compile()
    facts = integers.facts
    error = np.sqrt(np.mean((integers.run(centred[:40], "CENTRED") + offset - y[:40]) ** 2))
    assert (facts["calibrated"], facts["measured"]) == (80, 40)
    assert facts["rmse"] == pytest.approx(error, rel=1e-4)
    assert facts["fp32_rmse"] == pytest.approx(xarxa.json("eval", model, *data)["rmse"], rel=1e-5)
    # A step is a 255th of a range, and the few layers' steps add up.
    assert abs(facts["rmse"] - facts["fp32_rmse"]) < 0.01 * np.ptp(y)


def test_int8_takes_off_a_mean_that_no_float_holds(xarxa, tmp_path):
    """Floats hold these whole numbers, and nothing between them."""
    y = np.arange(64) % 2
    x = np.column_stack([16_000_000 + y, signed(64)]).astype("f4")
    model = train(xarxa, tmp_path, "linear 2", "--loss", "mse", x=x, y=x - x[0])
    words = ["--precision", "int8", "--data", tmp_path / "data.npz"]
    expected = predict(xarxa, model, tmp_path, x)
    errors = Exported(xarxa, tmp_path, model, *words).compile().run(x) - expected
    assert np.abs(errors).max() < 0.01 * np.ptp(expected)
