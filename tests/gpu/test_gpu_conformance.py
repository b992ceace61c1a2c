"""What `xarxa check` does for a GPU: graphs, real sizes, and naming the case that faults."""

import math
import re

import pytest


def test_each_case_is_replayed_as_a_graph(stand_in):
    assert stand_in.counts("check", "--ops", "map,pool", "--cases", 2)["replays"] == 3 * 2
    line = ("check", "--ops", "map", "--cases", 2)
    message = stand_in.fails(*line, env={"STAND_IN_FAIL": "cuGraphLaunch:2"})
    assert re.search(r"map, case 1: by \w+ \(batch .*\): as a graph: .*cuGraphLaunch", message)


def test_a_graph_that_gives_other_bits_fails(stand_in):
    line = ("check", "--gpu-libs", "cublas", "--ops", "linear", "--cases", 1)
    stand_in(*line)
    result = stand_in(*line, env={"STAND_IN_WRONG": "graph"}, check=False)
    assert result.returncode == 1
    assert "its graph gives other bits than its first run" in result.stdout


def test_a_kernel_that_counts_on_what_its_scratch_holds_fails(stand_in, tmp_path):
    """The planted one is right unless it finds a NaN there."""
    right = "size > 0 && own->chunk == 0 && THREAD % 2 == 0"
    wrong = "size > 0 && 0 * self->scratch[0] == 0".ljust(len(right))
    variables = {"XARXA_GPU_KERNELS": "fast", "STAND_IN_PLANT": f"{right}:{wrong}"}
    variables["XDG_CACHE_HOME"] = tmp_path
    report = stand_in("check", "--ops", "attention", "--cases", 1, env=variables, check=False)
    assert re.search(r"tiled_attention .* of OUTPUT is -?nan", report.stdout)


def test_a_fault_is_laid_to_its_own_op_and_case(stand_in):
    """Whichever piece of work faults, the case named is the first that has not been replayed."""
    seen = set()
    for work in range(1, 100, 3):
        variables = {"STAND_IN_FAIL": f"fault:{work}", "STAND_IN_COUNTS": 1}
        result = stand_in("check", "--ops", "map,slice", "--cases", 2, env=variables, check=False)
        if result.returncode == 0:  # there is no such piece
            break
        message = result.stderr
        name, case, as_graph = re.search(
            r"xarxa: (\w+), case (\d): .*\(batch \d+, .*?\)(: as a graph)?.* error 700", message
        ).groups()
        replays = int(re.search(r'"replays":(\d+)', message)[1])
        assert 2 * ["map", "slice"].index(name) + int(case) == replays - bool(as_graph)
        seen.add((name, case))
    assert len(seen) == 4


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_ops_conform_at_real_sizes(opencl, precision):
    line = ("check", "--large", "--ops", "linear,map", "--cases", 1, "--precision", precision)
    report = opencl.json(*line)
    assert [each["op"] for each in report["ops"]] == ["linear", "linear backward", "map"]
    assert (report["passed"], report["failed"]) == (3, 0)


@pytest.mark.parametrize("op", ["conv", "norm", "pool", "map"])
def test_large_cases_are_large(stand_in, op):
    line = ("check", "--large", "--ops", op)
    message = stand_in.fails(*line, env={"STAND_IN_FAIL": "cuMemAlloc:1"})
    batch, *shapes = re.search(r"batch (\d+), (\S+) to (\S+),", message).groups()
    values = max(math.prod(map(int, shape.split("x"))) for shape in shapes)
    assert int(batch) * values > 200_000


def test_an_unknown_op_is_refused(xarxa):
    for ops in ("conv,convolution", "conv,", "con"):
        assert "--ops: no op's name begins" in xarxa.fails("check", "--ops", ops, status=2)
