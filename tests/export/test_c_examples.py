"""examples/exported: the same integers on this machine, on a Cortex-M4 and as WebAssembly."""

import functools
import re
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from export.c_programs import Exported, call, need, predict, train
from interop.exchange import assert_close, signed
from support.command import ROOT

pytestmark = pytest.mark.oracle
wasmtime = pytest.importorskip("wasmtime")

# Between them they have every kernel of integers.
NETWORKS = {
    "ds-cnn": ("ds-cnn", (1, 49, 10)),
    "branches": (
        "conv 6 pad=1; relu name=a; conv 6 pad=1; silu; add a name=b; avgpool global;"
        "conv 6 kernel=1; sigmoid; mul b; maxpool 3 stride=1 pad=1; concat a; conv 8; relu;"
        "maxpool 2; upsample 2 mode=bilinear; upsample 2; convtranspose 3 kernel=2; flatten;"
        "linear 12; mirror; leakyrelu",
        (2, 8, 10),
    ),
    "ramps": ("ramps 35 bins=4; linear 16; gelu; linear 12", (7,)),
}


def copy_examples(xarxa, folder, *words):
    shutil.copytree(ROOT / "examples" / "exported", folder, dirs_exist_ok=True)
    xarxa("export", *words, "--out", folder / "model.c")


def make(folder, *words):
    return call("make", "--silent", "-C", folder, *words, input=b"", timeout=300).decode()


def run_wasm(folder, x, function, dtype):
    need("clang", "wasm-ld")
    make(folder, "model.wasm")
    store = wasmtime.Store()
    module = wasmtime.Module.from_file(store.engine, str(folder / "model.wasm"))
    exports = wasmtime.Instance(store, module, []).exports(store)
    size, rows = exports["output_count"](store) * np.dtype(dtype).itemsize, []
    for sample in x:
        exports["memory"].write(store, sample.tobytes(), exports["inputs"](store))
        start = exports[function](store)
        rows.append(np.frombuffer(exports["memory"].read(store, start, start + size), dtype))
    return np.array(rows)


@pytest.mark.parametrize("name", NETWORKS)
def test_every_processor_gives_the_same_integers(xarxa, tmp_path, name):
    need("arm-none-eabi-gcc", "qemu-system-arm")
    net, shape = NETWORKS[name]
    x = 3 + 2 * signed(48, *shape)
    model = train(xarxa, tmp_path, net, "--batch", 4, x=x, y=np.arange(48) % 12)
    words = [model, "--precision", "int8", "--data", tmp_path / "data.npz"]
    x = np.concatenate([x[:6], 50 * x[:1]])  # the last lies far beyond what was calibrated on
    here = Exported(xarxa, tmp_path, *words).compile("-O3", "-march=native", "-ffp-contract=fast")
    expected = here.run(x, "LEVELS")
    assert len(np.unique(expected)) > 20

    copy_examples(xarxa, tmp_path, *words)
    x.tofile(tmp_path / "samples.bin")
    printed = make(tmp_path, "run-cortex-m4", "FLASH_BYTES=48000", "RAM_BYTES=20000")
    assert [list(map(int, line.split())) for line in printed.splitlines()] == expected.tolist()
    assert run_wasm(tmp_path, x, "predict_levels", np.int16).tolist() == expected.tolist()


def test_the_web_page_predicts_in_floats(xarxa, tmp_path):
    x = signed(20, 3, 2)
    model = train(xarxa, tmp_path, "lstm 9; pick last; linear 3", x=x, y=np.arange(20) % 3)
    expected = predict(xarxa, model, tmp_path, x)
    copy_examples(xarxa, tmp_path, model)
    assert_close(run_wasm(tmp_path, x, "predict", np.float32), expected)

    need("chromium")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        link = f"http://127.0.0.1:{server.server_port}/#{','.join(map(str, x[0].ravel()))}"
        options = [
            "--headless",
            "--no-sandbox",
            "--disable-background-networking",
            "--no-proxy-server",
        ]
        options += [f"--user-data-dir={tmp_path / 'profile'}", "--virtual-time-budget=10000"]
        page = call("chromium", *options, "--dump-dom", link, timeout=120).decode()
        server.shutdown()
    shown = re.search("<output>(.*)</output>", page)[1].split()
    assert_close(np.array([shown], float), expected[:1])
