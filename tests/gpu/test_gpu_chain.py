"""Many steps of a small dense network in one launch."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from gpu_runs import MLP, Target, assert_matches_cpu, training, weights

# With teams of 16, the first layer of these is divided among blocks.
SMALL = ("--block-size", 16, "--batch", 2, "--lr", 0.002)
SLICED = "input 2x6x6; linear 12; relu; dropout 0.25; linear 8; tanh; linear 3"
STEPS = 55


def chain_of(opencl, folder, *line):
    """Trains, and gives the blocks of the chain that was used; 0 if there was none."""
    assert opencl.json(*line, "--write-kernels", folder / "kernels")["warnings"] == []
    sources = [each.read_text() for each in (folder / "kernels").glob("chain-*.cl")]
    return int(re.findall(r"#define BLOCKS (\d+)", sources[0])[0]) if sources else 0


@pytest.mark.parametrize(
    ("network", "options"),
    [
        (SLICED, ("--weight-decay", 0.1, "--label-smoothing", 0.1, "--class-weights", "balanced")),
        (SLICED, ("--optimizer", "adam", "--weight-decay", 0.1, "--loss", "bce")),
        (SLICED, ("--betas", "0.6,0.9", "--weight-decay", 2, "--decay", "matrices")),
        ("input 2x6x6; linear 3", ("--optimizer", "sgd", "--loss", "huber")),
        (
            "input 2x6x6; linear 9 bias=no; gelu name=a; linear 9; add a; linear 3; sigmoid",
            ("--optimizer", "sgd", "--momentum", 0.9, "--nesterov", "--loss", "mse"),
        ),
    ],
    ids=["adamw", "adam", "matrices", "sgd", "nesterov"],
)
def test_a_chain_trains_as_the_cpu_does_in_a_few_launches(
    xarxa, stand_in, tmp_path, network, options
):
    line = (*training(tmp_path, network), *SMALL, *options, "--val", 0)
    assert 0 < stand_in.counts_of_an_epoch(*line)["kernels"] < STEPS / 4
    assert_matches_cpu(xarxa, tmp_path, network, *SMALL[2:], *options, "--val", 0)


@pytest.mark.parametrize(("block_size", "sliced"), [(16, True), (256, False)])
def test_a_chain_on_opencl_trains_as_the_cpu_does(xarxa, opencl, tmp_path, block_size, sliced):
    line = (*training(tmp_path, SLICED), *SMALL, "--block-size", block_size)
    blocks = chain_of(opencl, tmp_path, *line)
    assert blocks > 1 if sliced else blocks == 1
    assert_matches_cpu(xarxa, tmp_path, SLICED, *SMALL[2:])


def test_a_chain_takes_windows_and_scaled_targets(xarxa, stand_in, tmp_path):
    rows = 50 + 9 * np.sin(np.arange(120)[:, None] / [3, 5])
    np.savetxt(tmp_path / "a.csv", rows, delimiter=",", header="a,b", comments="")
    line = ("train", "--data", tmp_path / "a.csv", "--window", 4, "--batch", 2, "--val", 0)
    line += ("--net", "linear 8; tanh; linear outputs", "--force", "--lr", 0.002, "--target", "a")
    assert stand_in.counts_of_an_epoch(*line, "--out", tmp_path / "run")["kernels"] < STEPS / 4
    xarxa(*line, "--out", tmp_path / "cpu", "--epochs", 2)
    np.testing.assert_allclose(weights(tmp_path / "run"), weights(tmp_path / "cpu"), atol=1e-4)


@pytest.mark.parametrize("device", ["opencl", "stand_in"])
def test_how_a_chains_steps_are_grouped_changes_no_bit(request, tmp_path, device):
    """A checkpoint that is always due ends each series after one step."""
    target, steady = request.getfixturevalue(device), (*SMALL, "--schedule", "constant")
    target(*training(tmp_path, SLICED), *steady)
    target(*training(tmp_path, SLICED, "cut"), *steady, "--epochs", 1, "--checkpoint-every", 1e-9)
    target("train", "--resume", tmp_path / "cut", "--epochs", 2, "--block-size", 16)
    assert np.array_equal(weights(tmp_path / "run"), weights(tmp_path / "cut"))


def test_a_chain_that_computes_wrongly_is_dropped_with_a_warning(xarxa, stand_in, tmp_path):
    """One block is let out of the grid's barrier before the others have come."""
    line = (*training(tmp_path, SLICED), *SMALL)
    assert stand_in.json(*line)["warnings"] == []
    [warning] = stand_in.json(*line, env={"STAND_IN_FAIL": "barrier:1"})["warnings"]
    assert re.search("many steps in one launch is not used.* disagrees", warning)
    assert_matches_cpu(xarxa, tmp_path, SLICED, *SMALL[2:])


def test_blocks_that_a_card_cannot_hold_together_take_a_launch_a_step(xarxa, stand_in, tmp_path):
    line = (*training(tmp_path, SLICED), *SMALL, "--val", 0)
    refusal = {"STAND_IN_FAIL": "cuLaunchCooperativeKernel:1"}
    assert STEPS < stand_in.counts_of_an_epoch(*line, env=refusal)["kernels"] < 2 * STEPS
    assert_matches_cpu(xarxa, tmp_path, SLICED, *SMALL[2:], "--val", 0)


def test_a_step_with_much_work_is_launched_op_by_op(stand_in, tmp_path):
    line = (*training(tmp_path, MLP), "--block-size", 16, "--val", 0)
    assert stand_in.counts_of_an_epoch(*line)["replays"] > 0


def digits(folder, network, batch, side):
    random = np.random.default_rng(0)
    x = random.integers(256, size=(10 * batch, 1, side, side), dtype=np.uint8)
    np.savez(folder / "digits.npz", x_train=x, y_train=np.arange(len(x)) % 10)
    return ("train", "--data", folder / "digits.npz", "--net", network, "--batch", batch,
            "--val", 0, "--epochs", 1, "--lr", 1e-4, "--force")  # fmt: skip


@pytest.mark.parametrize("optimizer", ["sgd", "adamw"])
@pytest.mark.parametrize(
    ("network", "batch", "side"), [("digits-mlp", 1, 32), ("mlp-tiny", 16, 28)]
)
def test_the_small_reference_networks_are_chains(
    xarxa, opencl, tmp_path, network, batch, side, optimizer
):
    line = (*digits(tmp_path, network, batch, side), "--optimizer", optimizer)
    line += ("--loss", "mse") if network == "digits-mlp" else ()
    assert chain_of(opencl, tmp_path, *line, "--out", tmp_path / "run") > 1
    xarxa(*line, "--out", tmp_path / "cpu")
    # Ten steps move a weight by up to 1e-3. Adam enlarges rounding where a gradient nearly cancels.
    np.testing.assert_allclose(weights(tmp_path / "run"), weights(tmp_path / "cpu"), atol=1e-5)


@pytest.mark.parametrize(
    ("network", "options", "blocks"),
    [
        ("input 2x6x6; linear 8; relu; dropout 0.2; linear 3", (), range(2, 65)),
        ("input 2x6x6; linear 2; gelu; linear 3", ("--loss", "mse", "--block-size", 64), [1]),
        ("input 2x6x6; conv 1 kernel=6; flatten; linear 3", (), [0]),
    ],
    ids=["sliced", "whole", "no chain"],
)
def test_oclgrind_finds_nothing_in_a_series(xarxa, tmp_path, network, options, blocks):
    library = next(Path("/usr/lib").glob("**/liboclgrind-rt-icd.so"), None)
    if not library:
        pytest.skip("Oclgrind is not installed")
    variables = {"OCL_ICD_VENDORS": library, "OCLGRIND_LOG": tmp_path / "log"}
    variables |= {f"OCLGRIND_{name}": 1 for name in ("DATA_RACES", "CHECK_API", "NUM_THREADS")}
    line = (*training(tmp_path, network), *SMALL, "--val", 0, "--limit", 6, "--epochs", 1)
    assert chain_of(Target(xarxa, "opencl", variables), tmp_path, *line, *options) in blocks
    assert (tmp_path / "log").read_text() == ""


def test_nvrtc_compiles_a_chain_in_both_versions(xarxa, opencl, tmp_path):
    assert chain_of(opencl, tmp_path, *training(tmp_path, SLICED), *SMALL) > 1
    [advance], [apart] = (
        (tmp_path / "kernels").glob(f"{name}-*.cl") for name in ("advance", "chain")
    )
    together = tmp_path / "together.cl"
    together.write_text(apart.read_text().replace("#define TOGETHER 0", "#define TOGETHER 1"))
    assert together.read_text() != apart.read_text()
    line = (xarxa.path.parent / "tests/gpu/gpu_compile", "75", advance, apart, together)
    result = subprocess.run(line, capture_output=True, text=True, check=False)
    if result.returncode == 77:
        pytest.skip("there is no NVRTC")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("frozen", ["first", "last"])
def test_a_chain_leaves_frozen_layers_alone(xarxa, stand_in, tmp_path, frozen):
    network = "input 2x6x6; linear 8 name=first; tanh; linear 5; tanh; linear 3 name=last"
    xarxa(*training(tmp_path, network, "start"))
    options = (
        "--weights",
        tmp_path / "start",
        "--freeze",
        frozen,
        "--weight-decay",
        0.1,
        "--val",
        0,
    )
    line = (*training(tmp_path, network), *SMALL, *options)
    assert stand_in.counts_of_an_epoch(*line)["kernels"] < STEPS / 4
    assert_matches_cpu(xarxa, tmp_path, network, *SMALL[2:], *options)
