"""The CUDA host layer, through the stand-in driver, which aborts when a contract is broken."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from gpu_runs import BATCH, CNN, EPOCHS, MLP, SAMPLES, assert_matches_cpu, training


def kernels_of(report):
    return {name for each in report["ops"] for name in each["kernels"]}


@pytest.mark.parametrize(
    ("libraries", "used"),
    [("none", set()), ("cublas", {"cublasLt"}), ("cudnn", {"cublasLt", "cudnn"})],
)
def test_ops_conform_with_each_choice_of_libraries(stand_in, libraries, used):
    report = stand_in.json("check", "--gpu-libs", libraries, "--cases", 12)
    assert report["failed"] == 0
    assert kernels_of(report) & {"cublasLt", "cudnn"} == used


@pytest.mark.parametrize("size", [3, 40, 1024])
def test_ops_conform_at_any_block_size(stand_in, size):
    assert stand_in.json("check", "--block-size", size, "--cases", 5)["failed"] == 0


@pytest.mark.parametrize("libraries", ["none", "cublas", "cudnn"])
@pytest.mark.parametrize("network", [MLP, CNN], ids=["mlp", "cnn"])
def test_replayed_steps_match_cpu(xarxa, stand_in, tmp_path, network, libraries):
    small_teams = ("--block-size", 16) if network == MLP else ()  # or it would be a chain
    counts = stand_in.counts(*training(tmp_path, network), "--gpu-libs", libraries, *small_teams)
    assert_matches_cpu(xarxa, tmp_path, network)
    assert counts["replays"] >= EPOCHS * (SAMPLES // BATCH) - 1
    assert (counts["matmuls"] > 0) == (libraries != "none")
    assert (counts["convolutions"] > 0) == (libraries == "cudnn" and network == CNN)


def test_clipped_micro_batches_match_cpu(xarxa, stand_in, tmp_path):
    options = ("--clip", 0.5, "--micro-batch", 8, "--optimizer", "sgd", "--momentum", 0.9)
    stand_in(*training(tmp_path, MLP), *options)
    assert_matches_cpu(xarxa, tmp_path, MLP, *options)


def test_augmented_batches_match_cpu(xarxa, stand_in, tmp_path):
    options = ("--augment", "flip,crop,cutout")
    stand_in(*training(tmp_path, CNN), *options)
    assert_matches_cpu(xarxa, tmp_path, CNN, *options)


@pytest.mark.parametrize("refusal", ["STAND_IN_NO_ALGORITHM", "STAND_IN_FALSE_OFFERS"])
def test_our_kernels_step_in_when_a_library_refuses(xarxa, stand_in, tmp_path, refusal):
    counts = stand_in.counts(*training(tmp_path, CNN), "--gpu-libs", "cudnn", env={refusal: 1})
    assert counts["matmuls"] == counts["convolutions"] == 0
    assert_matches_cpu(xarxa, tmp_path, CNN)


@pytest.mark.parametrize(
    ("call", "fewer"),
    [
        ("cublasLtMatmulAlgoGetHeuristic:1", "matmuls"),
        ("cudnnCreateFilterDescriptor:3", "convolutions"),
        ("cudnnConvolutionBackwardFilter:3", "convolutions"),
        ("cuStreamBeginCapture:1", "replays"),
        ("cuStreamEndCapture:1", "replays"),
        ("cuGraphInstantiateWithFlags:1", "replays"),
        ("cuLaunchKernel:40", "replays"),  # while the step is being captured
    ],
)
def test_a_refused_pass_or_capture_is_done_another_way(xarxa, stand_in, tmp_path, call, fewer):
    line = (*training(tmp_path, CNN), "--gpu-libs", "cudnn")
    usual = stand_in.counts(*line)
    assert stand_in.counts(*line, env={"STAND_IN_FAIL": call})[fewer] < usual[fewer]
    assert_matches_cpu(xarxa, tmp_path, CNN)


def test_steps_do_not_wait_for_the_device(xarxa, stand_in, tmp_path):
    """Validation and the progress reports, which go by the clock, wait a few times."""
    counts = stand_in.counts_of_an_epoch(*training(tmp_path, MLP), "--batch", 1, "--lr", 0.001)
    assert counts["kernels"] > 0
    assert counts["waits"] < SAMPLES / 4
    assert_matches_cpu(xarxa, tmp_path, MLP, "--batch", 1, "--lr", 0.001)


@pytest.mark.parametrize(
    ("network", "samples", "outputs", "most"),
    [("digits-mlp", (1, 32, 32), 10, 6), ("perceptron", (64, 512), 512, 8)],
)
def test_small_steps_take_few_launches(stand_in, tmp_path, network, samples, outputs, most):
    random = np.random.default_rng(0)
    x, y = (random.random(size, np.float32) for size in (samples, (samples[0], outputs)))
    np.savez(tmp_path / "data.npz", x_train=x, y_train=y)
    line = ("train", "--data", tmp_path / "data.npz", "--net", network, "--batch", "full")
    assert (
        0 < stand_in.counts_of_an_epoch(*line, "--val", 0, "--normalize", "none")["kernels"] <= most
    )


def test_kernels_are_compiled_once_and_again_when_the_cache_is_damaged(stand_in, tmp_path):
    line = ("bench", "--net", "input 4; linear 2", "--batch", 2, "--seconds", 0.001)
    cache = {"XDG_CACHE_HOME": tmp_path}
    assert stand_in.counts(*line, env=cache)["compilations"] > 1
    assert stand_in.counts(*line, env=cache)["compilations"] == 0
    damaged = min((tmp_path / "xarxa").iterdir())
    damaged.write_bytes(damaged.read_bytes()[:100])
    assert stand_in.counts(*line, env=cache)["compilations"] == 1


def test_cards_are_listed_and_auto_takes_the_first(xarxa, stand_in, tmp_path):
    variables = {**stand_in.variables, "STAND_IN_CARDS": 2}
    devices = xarxa.json("devices", env=variables)["devices"]
    cards = [(each["name"], each["hardware"]) for each in devices if "cuda" in each["name"]]
    assert cards == [("cuda:0", "stand-in 0 (sm_87)"), ("cuda:1", "stand-in 1 (sm_87)")]
    result = xarxa.json(*training(tmp_path, MLP), "--device", "auto", env=variables)
    assert result["device"] == "cuda:0"
    assert "no device cuda:2" in xarxa.fails("check", "--device", "cuda:2", env=variables)


@pytest.mark.parametrize(
    "call",
    [
        *(f"{name}:1" for name in (
            "cuDevicePrimaryCtxRetain", "cuStreamCreate", "cuMemHostAlloc", "cuModuleGetFunction",
            "cublasLtCreate", "cudnnCreate",
        )),
        *(f"{name}:3" for name in (
            "cuMemAlloc", "cuMemsetD8Async", "cuMemcpyHtoDAsync", "cuMemcpyDtoHAsync",
            "cuGraphLaunch", "cublasLtMatrixLayoutCreate",
        )),
        "cuLaunchKernel:2",
        "cublasLtMatmul:8",  # these two have had their dry runs, and fail in the first step
        "cudnnConvolutionBackwardFilter:7",
    ],
)  # fmt: skip
def test_a_failed_call_is_named_and_nothing_leaks(stand_in, tmp_path, call):
    line = (*training(tmp_path, CNN), "--gpu-libs", "cudnn")
    assert f"{call.split(':')[0]} failed" in stand_in.fails(*line, env={"STAND_IN_FAIL": call})


def test_a_kernel_that_faults_later_ends_the_training(stand_in, tmp_path):
    message = stand_in.fails(*training(tmp_path, MLP), env={"STAND_IN_FAIL": "fault:60"})
    assert "failed with error 700" in message
    assert not (tmp_path / "run" / "model.safetensors").exists()


def test_a_failed_compilation_shows_its_log(stand_in, tmp_path):
    variables = {"STAND_IN_FAIL": "nvrtcCompileProgram:1", "XDG_CACHE_HOME": tmp_path}
    message = stand_in.fails("check", env=variables)
    assert re.search("kernels elementwise.*NVRTC_ERROR_COMPILATION:\n.*the stand-in's log", message)


def test_an_older_compiler_is_taken_when_the_newest_has_dropped_the_card(stand_in, tmp_path):
    folder = stand_in.variables["LD_LIBRARY_PATH"]
    (tmp_path / "libnvrtc.so.12").symlink_to(folder / "libcuda.so.1")
    variables = {
        "LD_LIBRARY_PATH": f"{folder}:{tmp_path}",
        "STAND_IN_FAIL": "nvrtcGetSupportedArchs:1",
    }
    line = ("bench", "--net", "input 4; linear 2", "--batch", 2, "--seconds", 0.001)
    assert stand_in.counts(*line, env=variables)["kernels"] > 0


def test_a_toolkit_that_is_not_on_the_loaders_path_compiles(xarxa, stand_in, tmp_path):
    """This is the real NVRTC. The loader is told to forget the folders that it knows."""
    loaders = [*Path("/lib64").glob("ld-linux*"), *Path("/lib").glob("ld-linux-aarch64*")]
    if not loaders or not any(Path("/usr/local/cuda/lib64").glob("libnvrtc.so.*")):
        pytest.skip("there is no NVRTC in /usr/local/cuda/lib64")
    source = tmp_path / "clear.cl"
    source.write_text("__global__ void clear(float *values) { values[0] = 0; }")
    line = (
        loaders[0],
        "--inhibit-cache",
        xarxa.path.parent / "tests/gpu/gpu_compile",
        "75",
        source,
    )
    result = subprocess.run(line, env={}, capture_output=True, text=True, check=False)
    assert "sm_75" in result.stdout, result.stderr


def test_forced_tensor_kernels_compile_for_a_card_that_lacks_the_type(xarxa, tmp_path):
    """Turing has no bf16 products, so they are emulated."""
    tools = xarxa.path.parent / "tests/gpu"
    line = (tools / "gpu_step", "input 32; linear 32", "32", "bf16", "75", "none", tmp_path)
    subprocess.run(line, env={"XARXA_GPU_KERNELS": "tensor"}, capture_output=True, check=True)
    source = min(tmp_path.glob("tile-*.cl"))
    assert "#define TENSOR_CORES 1" in source.read_text()
    line = (tools / "gpu_compile", "75", source)
    result = subprocess.run(line, capture_output=True, text=True, check=False)
    if result.returncode == 77:
        pytest.skip("there is no NVRTC")
    assert result.returncode == 0, result.stderr


def test_lack_of_memory_names_a_remedy(stand_in):
    message = stand_in.fails("bench", "--net", "mlp-medium", env={"STAND_IN_MEMORY": 1_000_000})
    assert "out of memory" in message
    assert "--batch" in message


def test_a_driver_without_a_card_is_an_error(stand_in):
    assert "finds no card" in stand_in.fails("check", env={"STAND_IN_CARDS": 0})


def test_too_large_a_block_is_refused_with_the_limit(xarxa, stand_in):
    assert "from 1 to 1024" in stand_in.fails("check", "--block-size", 1025, status=2)
    line = ("check", "--device", "auto", "--block-size", 1025)
    assert "from 1 to 1024" in xarxa.fails(*line, env=stand_in.variables, status=2)


@pytest.mark.parametrize(
    ("library", "remedy"),
    [
        ("libnvrtc.so.13", "NVRTC has no"),
        ("libcublasLt.so.13", "--gpu-libs none"),
        ("libcudnn.so.9", "--gpu-libs cublas"),
    ],
)
def test_a_library_that_is_unusable_is_an_error_when_asked_for(stand_in, tmp_path, library, remedy):
    """An empty library takes its place, since the machine may have a real one further on."""
    folder = stand_in.variables["LD_LIBRARY_PATH"]
    shutil.copy(folder / "libempty.so", tmp_path / library)
    variables = {"LD_LIBRARY_PATH": f"{tmp_path}:{folder}"}
    assert remedy in stand_in.fails("check", "--gpu-libs", "cudnn", env=variables)
    if library != "libnvrtc.so.13":
        assert stand_in.json("check", "--cases", 1, env=variables)["failed"] == 0
