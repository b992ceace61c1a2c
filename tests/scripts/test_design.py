"""What keeps the library cheap to extend, checked on its source and on what it links."""

import os
import re
import shutil
import subprocess

import pytest

from support.command import ROOT

COMPILER = os.environ.get("CC", "cc").split()
SOURCES = {
    path: path.read_text()
    for path in (ROOT / "src").rglob("*")
    if path.suffix in (".c", ".h", ".cl")
}
OF_LAYERS = SOURCES[ROOT / "src/device/activation.h"].split("#define ACTIVATION_PARTS")[0]
ACTIVATIONS = re.findall(r"^    X\((\w+), \"(\w+)\"", OF_LAYERS, re.M)


def literals(text):
    pieces = re.findall(r"/\*.*?\*/|'(?:\\.|[^'\\])'|(\"(?:\\.|[^\"\\\n])*\")", text, re.S)
    return [piece for piece in pieces if piece]


@pytest.mark.parametrize(("symbol", "name"), ACTIVATIONS)
def test_an_activation_is_named_in_at_most_five_files(symbol, name):
    pattern = rf"\b(ACTIVATION_{symbol}|{name})\b"
    naming = sorted(path for path, text in SOURCES.items() if re.search(pattern, text, re.I))
    # The default networks use one, as any description may; and a recurrent cell has its own.
    naming = [path for path in naming if path.parent.name != "defaults"]
    naming = [path for path in naming if not path.name.startswith(("recurrent", "cell"))]
    assert len(naming) <= 5, naming


@pytest.mark.parametrize(
    ("edited", "compiled"),
    [
        ("device/reference/activations.c", "device/reference/activations.c"),
        ("device/cpu/kernels/activations.c", "device/cpu/kernels/activations.c"),
        ("device/gpu/kernels/activations.cl", "device/gpu/bindings.c"),
    ],
)
@pytest.mark.parametrize("occurrence", [1, 2], ids=["function", "derivative"])
def test_a_device_that_lacks_an_activation_does_not_compile(tmp_path, edited, compiled, occurrence):
    shutil.copytree(ROOT / "src/device", tmp_path / "device")
    line = [*COMPILER, "-fsyntax-only", "-DXARXA_ISA=portable", "-DXARXA_ISA_PORTABLE"]
    line += [f"-I{tmp_path}", f"-I{ROOT}/src", f"-I{ROOT}/include", tmp_path / compiled]
    subprocess.run(line, check=True)
    label = "case ACTIVATION_MISH:"
    parts = (tmp_path / edited).read_text().split(label)
    (tmp_path / edited).write_text(label.join(parts[:occurrence]) + label.join(parts[occurrence:]))
    result = subprocess.run(line, capture_output=True, text=True, check=False)
    assert result.returncode != 0
    assert "ACTIVATION_MISH" in result.stderr


def test_the_library_names_options_by_tokens_that_the_command_knows(xarxa):
    # These two write another program's command line.
    texts = [
        literal
        for path, text in SOURCES.items()
        if path not in (ROOT / "src/sweep/trial.c", ROOT / "src/device/cuda/nvrtc.c")
        for literal in literals(text)
    ]
    assert [text for text in texts if re.search(r"--[a-z%]", text)] == []
    helps = "".join(xarxa(name, "--help").stdout for name in xarxa.command_names())
    known = {flag.replace("-", "_") for flag in re.findall(r"^  --([\w-]+)", helps, re.M)}
    known |= {"network", *re.findall(r"PLACE\(\w+, (\w+)\)", SOURCES[ROOT / "src/options/table.c"])}
    tokens = {name for text in texts for name in re.findall(r"`(\w+)[`=]", text)}
    assert "weights" in tokens
    assert tokens - known <= {"table", "validation_table"}  # which only C has


def test_a_users_text_is_never_taken_for_a_token(xarxa, tmp_path):
    (tmp_path / "table.csv").write_text("a,b\n1,2\n3,4\n")
    message = xarxa.fails("info", tmp_path / "table.csv", "--target", "`epochs`")
    assert "--target: there is no column '`epochs`'" in message


def test_nothing_but_a_layer_asks_for_a_layers_kind():
    """The importer's drafts are no layers yet, and it rewrites them by their kinds."""
    asking = {path.parent for path, text in SOURCES.items() if re.search(r"[=!]= &\w+_layer", text)}
    assert asking == {ROOT / "src/onnx/import"}


PREDICTS = """
#include "xarxa.h"
int main(int count, char **words)
{
    xarxa_model *model;
    xarxa_predictor *predictor;
    float values[8] = {0};
    return xarxa_model_load(&model, words[count - 1]) ||
           xarxa_predictor_create(&predictor, model, NULL) ||
           xarxa_predict(predictor, values + 4, values, 1);
}
"""


def test_a_static_program_that_only_predicts_holds_nothing_else(xarxa, tmp_path):
    build = xarxa.path.parent
    if "XARXA_SANITIZE:STRING=\n" not in (build / "CMakeCache.txt").read_text():
        pytest.skip("a sanitizer's tables keep every function")
    libraries = re.search("Libs.private: (.*)", (build / "generated/xarxa.pc").read_text())[1]
    (tmp_path / "main.c").write_text(PREDICTS)
    line = [*COMPILER, f"-I{ROOT}/include", "main.c", build / "libxarxa.a", *libraries.split()]
    subprocess.run(line, cwd=tmp_path, check=True)
    (tmp_path / "table.csv").write_text("a,b,c,d,label\n" + "1,5,2,7,x\n2,3,1,4,y\n" * 3)
    xarxa("train", "--data", tmp_path / "table.csv", "--epochs", 1, "--out", tmp_path / "run")
    subprocess.run([tmp_path / "a.out", tmp_path / "run"], check=True)

    def symbols(path):
        listing = subprocess.run(["nm", path], capture_output=True, text=True, check=True).stdout
        return set(re.findall(r" [a-zA-Z] (\w+)$", listing, re.M))

    others = {"table_reader", "trainer_step", "report_write_page", "sweep_run", "option_table"}
    others |= {"image_filter_portable", "onnx_export", "cluster_open"}
    assert others <= symbols(xarxa.path)
    assert "plan_create" in symbols(tmp_path / "a.out")
    assert others & symbols(tmp_path / "a.out") == set()
