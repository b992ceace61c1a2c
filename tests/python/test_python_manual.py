"""The manual's examples and the notebook run, and pip's build names what it lacks."""

import importlib.util
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

import xarxa
from support.command import ROOT

MANUAL = (ROOT / "docs/python.md").read_text()


def run_examples(text):
    blocks, names = re.findall(r"```python\n(.*?)```", text, re.S), {}
    assert blocks
    for block in blocks:
        exec(block, names)
    return names


def test_the_readmes_example_runs(tmp_path, monkeypatch, sales):
    monkeypatch.chdir(tmp_path)
    rows = zip(sales["size"], sales["town"], sales["price"], strict=True)
    lines = ["size,town,price", *(f"{size},{town or ''},{price}" for size, town, price in rows)]
    (tmp_path / "sales.csv").write_text("\n".join(lines), encoding="utf-8")
    model = run_examples((ROOT / "README.md").read_text().split("\n## ")[0])["model"]
    assert model.predict({"size": 80, "town": "Girona"}).item() == pytest.approx(360, abs=50)


@pytest.mark.oracle
@pytest.mark.filterwarnings("ignore:the model forecasts worse")
def test_the_manuals_examples_run(tmp_path, monkeypatch, sales):
    pd = pytest.importorskip("pandas")
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(sales).to_csv("sales.csv", index=False)
    days = pd.date_range("2023-01-01", periods=120)
    pd.DataFrame({"day": days, "visits": 50.5 + np.arange(120) % 7}).to_csv(
        "visits.csv", index=False
    )
    for index in range(12):
        (folder := tmp_path / "photos" / ("dark", "light")[index // 6]).mkdir(
            parents=True, exist_ok=True
        )
        Image.new("L", (16, 16), 20 * index).save(folder / f"{index}.png")
    assert len(run_examples(MANUAL)["found"]) == 12


def test_the_manual_names_all_that_is_public():
    names = [*xarxa.__all__, *dir(xarxa.Model), *dir(xarxa.Stream)]
    pages = MANUAL + (ROOT / "docs/pytorch.md").read_text()
    missing = [name for name in names if name[0] != "_" and name.lower() not in pages.lower()]
    assert missing == []


@pytest.mark.oracle
def test_the_notebook_runs_with_a_progress_bar_and_a_report(tmp_path, monkeypatch):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    assert importlib.util.find_spec("ipykernel")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    notebook = nbformat.read(ROOT / "examples/tour.ipynb", 4)
    nbclient.NotebookClient(notebook, timeout=300).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    printed = "".join(each.text for each in outputs if each.get("name") == "stdout")
    assert re.search(r"\repoch 30/30 \[#+\] train_loss", printed)
    assert float(re.search(r"R² on new rows: (\S+)", printed)[1]) > 0.9
    assert [each.text for each in outputs if each.get("name") == "stderr"] == []
    pages = [each.data.get("text/html", "") for each in outputs if "data" in each]
    assert sum(page.startswith("<iframe") for page in pages) == 1


def configure_a_wheel(tmp_path, *options, **variables):
    line = [shutil.which("cmake"), "-S", ROOT, "-B", tmp_path, "-DSKBUILD_PROJECT_NAME=xarxa"]
    result = subprocess.run(
        [*line, *options], env=os.environ | variables, capture_output=True, text=True, check=False
    )
    assert result.returncode != 0
    return re.search("sudo apt-get install (.*)", result.stderr)[1].split(), result.stderr


def test_a_build_without_system_packages_names_them_all(tmp_path):
    listed = "".join(path.read_text() for path in (ROOT / "scripts/packages").glob("*.txt"))
    ignored = "-DCMAKE_IGNORE_PATH=/usr/include;/usr/include/onnx"
    named, message = configure_a_wheel(
        tmp_path, "-DCMAKE_MAKE_PROGRAM=make", ignored, PATH=str(tmp_path), CC=""
    )
    # pip brings the first two itself, and a wheel has no MPI.
    unneeded = {"cmake", "ninja-build", "libopenmpi-dev"}
    assert set(named) == set(re.findall(r"^build (\S+)", listed, re.M)) - unneeded
    assert "-DXARXA_WITH_PNG=OFF" in message


def test_a_format_that_is_switched_off_needs_no_package(tmp_path):
    named, _ = configure_a_wheel(tmp_path, "-DXARXA_WITH_PNG=OFF", PKG_CONFIG_LIBDIR=str(tmp_path))
    assert {"libpng-dev", "build-essential", "pkg-config"}.isdisjoint(named)
    assert {"libjpeg-dev", "libjansson-dev"} <= set(named)
