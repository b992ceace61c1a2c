"""Exported C takes shorter sequences, and a step at a time."""

import numpy as np
import pytest

from export.c_programs import Exported, predict, shapes_of, train
from interop.exchange import assert_close, signed

STEPS = 7
STREAMING = {
    "gru": "gru 5; pick last; linear 2",
    "stacked": "linear 6; lstm 6 name=a; gru 6; add a; layernorm; linear 2",
    "causal-convolutions": "conv 4 pad=causal; batchnorm; relu; conv 2 dilation=2 pad=causal",
    "transformer": "embedding 6 tokens=9 name=e; positions; linear 18; attention 2 causal=yes; "
    "add e; gelu; linear 9 tie=e",
}
OTHERS = {
    "bidirectional": "lstm 3 bidirectional=yes; avgpool global; linear 2",
    "strided": "conv 4 stride=2 pad=1; relu; maxpool 2; gru 3; pick last",
    "class-token": "linear 4; classtoken; positions; linear 12; attention 2; pick first",
    "same-convolutions": "conv 4 pad=same; tanh; conv 2 pad=same",
}


def export(xarxa, folder, net):
    x = 5 + 2 * signed(STEPS, STEPS, 3)
    if "embedding" in net:
        x = np.random.default_rng(0).integers(9, size=(STEPS, STEPS))
    net = f"input {'x'.join(map(str, x.shape[1:]))}; {net}"
    y = signed(STEPS, *shapes_of(xarxa, net)[1])
    model = train(xarxa, folder, net, "--lr", 0.05, x=x, y=y)
    return model, Exported(xarxa, folder, model), x


@pytest.mark.parametrize("name", [*STREAMING, *OTHERS])
def test_a_shorter_sequence_gives_what_predict_does(xarxa, tmp_path, name):
    model, exported, x = export(xarxa, tmp_path, {**STREAMING, **OTHERS}[name])
    lengths = np.arange(1, STEPS + 1)
    expected = predict(xarxa, model, tmp_path, x, lengths=lengths)
    padded = x.astype("f4")
    padded[np.arange(STEPS) >= lengths[:, None]] = np.nan
    actual = exported.run(padded, "SEQUENCE", lengths)
    assert (np.isnan(actual) == np.isnan(expected)).all()
    assert_close(np.nan_to_num(actual), np.nan_to_num(expected))
    assert ("net_step(" in exported.header) == (name in STREAMING)


@pytest.mark.parametrize("name", STREAMING)
def test_steps_give_what_the_sequence_so_far_does(xarxa, tmp_path, name):
    model, exported, x = export(xarxa, tmp_path, STREAMING[name])
    size = exported.sizes["STEP_OUTPUTS"]
    growing = np.repeat(x[:2], STEPS, axis=0)
    lengths = np.tile(np.arange(1, STEPS + 1), 2)
    whole = predict(xarxa, model, tmp_path, growing, lengths=lengths).reshape(
        len(growing), -1, size
    )
    expected = whole[np.arange(len(whole)), np.minimum(lengths, whole.shape[1]) - 1]
    assert_close(exported.run(x[:2].reshape(2 * STEPS, -1), "STEP", lengths == 1), expected)
    assert exported.facts["state_bytes"] > 0


def test_a_recurrent_network_goes_on_beyond_its_input(xarxa, tmp_path):
    model, exported, x = export(xarxa, tmp_path, STREAMING["gru"])
    steps = x.reshape(-1, 3)
    actual = exported.run(steps, "STEP", np.arange(len(steps)) == 0)
    assert_close(actual[-1:], predict(xarxa, model, tmp_path, steps[None]))


def test_a_step_beyond_the_positions_changes_nothing(xarxa, tmp_path):
    _, exported, x = export(xarxa, tmp_path, STREAMING["transformer"])
    actual = exported.run(x.reshape(-1, 1)[: STEPS + 2], "STEP", np.arange(STEPS + 2) == 0)
    assert np.isfinite(actual[:STEPS]).all()
    assert np.isnan(actual[STEPS:]).all()


def test_a_layer_that_rules_out_steps_is_named(xarxa, tmp_path):
    model, _, _ = export(xarxa, tmp_path, "lstm 3 bidirectional=yes name=both; pick last")
    said = xarxa("export", model, "--out", tmp_path / "net.c").stderr
    assert "no function for one step, since layer 'both' (lstm)" in said
