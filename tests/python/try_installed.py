"""Tries an installed package, with nothing but NumPy beside it. .ci/steps/71-wheel runs it.

try_installed.py --write-pictures FOLDER   with Pillow: red and blue pictures, in every format
try_installed.py FOLDER
"""

import importlib.metadata
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

FORMATS = ["png", "jpg", "bmp", "gif", "webp", "tiff"]


def write_pictures(folder):
    from PIL import Image

    for index in range(48):
        name, colour = [("red", (200, index, 0)), ("blue", (0, index, 200))][index % 2]
        (folder / name).mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (12, 12), colour).save(folder / name / f"{index}.{FORMATS[index // 8]}")


def try_package(pictures, scratch):
    import xarxa

    command = shutil.which("xarxa")
    for path in (xarxa.__file__, command):
        assert Path(path).is_relative_to(sys.prefix), path
    assert xarxa.__version__ == importlib.metadata.version("xarxa")
    assert [each for each in importlib.metadata.requires("xarxa") if "extra" not in each] == [
        "numpy>=1.22"
    ]
    assert Path(xarxa.__file__).with_name("py.typed").exists()

    size, town = np.arange(200) * 37 % 101 + 20.5, np.array(["Olot", "Vic"])[np.arange(200) % 2]
    table = {"size": size, "town": town, "price": 3 * size + 100 * (town == "Vic")}
    assert xarxa.train(table, target="price", epochs=30).evaluate(table)["r2"] > 0.95

    model = xarxa.train(pictures, net="conv 4; relu; linear outputs", epochs=20, lr=0.01)
    figures = model.evaluate(pictures)
    assert (figures["samples"], figures["accuracy"]) == (48, 1)
    model.export(scratch / "model.onnx")
    line = [command, "eval", scratch / "model.onnx", "--data", pictures, "--json", "--quiet"]
    assert json.loads(subprocess.check_output(line))["accuracy"] == 1
    print(f"xarxa {xarxa.__version__} trains on a table and on pictures, in {sys.prefix}")


if __name__ == "__main__":
    if sys.argv[1] == "--write-pictures":
        write_pictures(Path(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as folder:
            try_package(Path(sys.argv[1]), Path(folder))
