"""Writes the small runs that are kept from a release. Together they use all that a file can hold.

releases/VERSION/data/       what they were trained on
releases/VERSION/NAME/       a run's folder, as it was left one step into its third epoch, and:
    finished.safetensors     the checkpoint that resuming it led to
    export-*                 the model, as `xarxa export` wrote it
    expected.json            the data, and what each of the files predicted for it
    run.json, folds.json     with folds: their plan, and the figures that resuming led to
releases/VERSION/sweep/      a sweep's record and its journal, and in rows.json its table
"""

import json
import re
import shlex
import shutil

from kept_data import write_data

from support.command import ROOT, Command
from support.runs import BeforeFirstStep, read_training
from support.tensors import change_metadata

RELEASES = ROOT / "tests/compatibility/releases"

EVERY_LAYER = (
    "conv 4 pad=same bias=no; batchnorm; leakyrelu name=stem; "
    "conv 4 kernel=3x1 dilation=2 pad=2x0 groups=2; gelu; add stem name=block; "
    "avgpool global; conv 4 kernel=1; sigmoid; mul block; relu6; maxpool 2 name=left; "
    "avgpool 3 stride=2 pad=1 countpad=no from=stem; silu; concat left; flatten; dropout 0.1; "
    "linear 6; tanh; linear 5; relu; linear outputs; softmax"
)

LATER_LAYERS = (
    "conv 4 kernel=2 bias=no init=whiten frozen=yes; hardswish; pad 1x0x0x1; "
    "conv 4 pad=1 init=identity; prelu; shuffle 2; groupnorm 2; mish; "
    "upsample size=7x7 mode=bilinear corners=yes; crop 1x0x0x1; elu alpha=0.5; layernorm; "
    "rearrange 8x3x6 axes=3x2x6x4 order=0x2x1x3; conv 4 kernel=2 stride=2; selu; sequence; "
    "classtoken; rmsnorm; linear 4; gelu approximate=tanh; transpose; slice 0 3; hardsigmoid; "
    "flatten; scale; mirror; linear outputs; logsoftmax"
)
# The layers of the default for tables, with few weights.
RAMPS = (
    "ramps 24 bins=4 least=2; linear 6 name=common; linear 2 from=input bias=no; linear 6 bias=no; "
    "add common; silu; dropout 0.15; linear outputs"
)
TRANSFORMER = (
    "embedding 4 tokens=outputs name=tokens std=0.5; positions; repeat 2 name=block; layernorm; "
    "linear 12 bias=no; attention 2 causal=yes dropout=0.1; linear 4; add start; end; "
    "linear outputs tie=tokens"
)
UNET = (
    "input 1x8x8; conv 2 pad=1 bias=no; batchnorm; tanh name=full; avgpool 2; conv 3 pad=1; tanh; "
    "convtranspose 2 kernel=2 stride=2; add full; conv outputs kernel=1"
)
SMALL = "--net 'linear 4; tanh; linear outputs'"

# By the first release that can write them: the data, and train's other options.
RUNS_SINCE = {}
RUNS_SINCE["0.1.0"] = {
    "every-layer": (
        "images.npz",
        f"--net '{EVERY_LAYER}' --weight-decay 0.1 --lr 0.01 --augment flip,crop,cutout --seed 5",
    ),
    "table": (
        "sales.csv",
        "--net 'linear 4 name=body; tanh; linear 4; tanh; linear outputs' --freeze body "
        "--target kind --ignore note --categorical floor --val 0.25 --class-weights balanced "
        "--optimizer sgd --momentum 0.9 --nesterov --schedule step --label-smoothing 0.1 "
        "--patience 3 --micro-batch 4",
    ),
    "series": (
        "sales.csv",
        "--net 'linear 4; tanh; linear outputs' --target price --ignore note,kind,floor --window 3 "
        "--horizon 2 --optimizer adam --loss huber --clip 0.5 --schedule constant --no-shuffle "
        "--sync weights --sync-every 1",
    ),
    "pictures": (
        "pictures",
        "--net 'conv 2; tanh; linear 1' --size 4 --normalize imagenet --val 0 --optimizer sgd",
    ),
    # Its targets are in the hundreds, so that steps overflow and the loss scale has had to fall.
    "fp16": (
        "sales.csv",
        "--net 'linear 4; tanh; linear 1' --target price --ignore note --normalize unit "
        "--precision fp16",
    ),
    "bf16": (
        "images.npz",
        "--net 'conv 4 bias=no; batchnorm; tanh; avgpool 2; linear outputs' --precision bf16",
    ),
}
RUNS_SINCE["0.2.0"] = {
    "later-layers": ("images.npz", f"--net '{LATER_LAYERS}' --augment alternate,shift --lr 0.01"),
    "ramps": (
        "sales.csv",
        f"--net '{RAMPS}' --target price --ignore note --save best --betas 0.9,0.95 "
        "--weight-decay 0.2 --decay matrices --date-format %Y-%m-%d --missing none",
    ),
    "averaged": ("sales.csv", f"{SMALL} --target kind --ignore note --average 3 --lr 0.02"),
    "muon": (
        "images.npz",
        "--net 'conv 4 bias=no; batchnorm; tanh; flatten; linear 5; tanh; linear outputs' "
        "--optimizer muon --muon-lr 0.05 --schedule linear --warmup 2 --final-lr 0.0005",
    ),
    "forecast": (  # with the default network
        "shops.csv",
        "--target units --series shop --known offer --window 4 --horizon 2 --quantiles 0.1,0.5,0.9",
    ),
    "sequences": (
        "tags.npz",
        "--net 'embedding 4 tokens=outputs std=0.5; conv 4 pad=causal; tanh; linear outputs'",
    ),
    "recurrent": (
        "signals.npz",
        "--net 'lstm 3 bidirectional=yes; gru 3; pick last; linear outputs' --clip 1",
    ),
    "reused": (
        "tags.npz",
        "--net 'embedding 4 tokens=outputs std=0.5 padding=0; linear 4 frozen=bias name=a; tanh; "
        "linear 4 reuse=a; layernorm frozen=weight; linear outputs'",
    ),
    "text": ("verses.txt", f"--net '{TRANSFORMER}' --context 6"),
    "segmentation": ("cells", f"--net '{UNET}' --augment flip --lr 0.05"),
    "multilabel": (
        "films.csv",
        f"{SMALL} --task multilabel --target genres --sample-weights votes",
    ),
    "autoencoder": ("films.csv", f"{SMALL} --task reconstruct --ignore genres"),
    "folds": ("sales.csv", f"{SMALL} --target kind --ignore note --folds 3"),
    "sweep": (
        "sales.csv",
        f"{SMALL} --target kind --ignore note --epochs 1 --threads 1 --vary optimizer=adamw,sgd "
        f"--vary seed={','.join(map(str, range(40)))}",
    ),
}
RUNS = {name: run for runs in RUNS_SINCE.values() for name, run in runs.items()}

# What is predicted for, where that is not the run's data.
INPUTS = {"segmentation": "data/cells/images/1.pgm"}
EXPORTS = {
    "every-layer": {
        "export-fp16.safetensors": "fp16",
        "export-bf16.safetensors": "bf16",
        "export-fp32.onnx": "fp32",
    },
    **{
        name: {"export-fp32.onnx": "fp32"}
        for name in ("later-layers", "ramps", "forecast", "text", "segmentation")
    },
}


def runs_of(version):
    """Those that a release can write."""

    def numbers(text):
        return [int(number) for number in text.split(".")]

    eras = (runs for since, runs in RUNS_SINCE.items() if numbers(since) <= numbers(version))
    return [name for runs in eras for name in runs]


def make_relative(source, data):
    """The one change that lets a run resume elsewhere: its data is found from the release."""
    source["path"] = data
    source.pop("relative_path", None)


def keep_checkpoint(checkpoint, kept, data):
    training = read_training(checkpoint)
    make_relative(training["data"], data)
    change_metadata(
        shutil.copy(checkpoint, kept), training=json.dumps(training, separators=(",", ":"))
    )


def write_json(path, value):
    path.write_text(json.dumps(value) + "\n")


def interrupt(xarxa, line, run):
    """A run with folds cannot be made longer, so it is stopped in its first epoch."""
    if "--folds" not in line:
        xarxa(*line)
        line = ["train", "--resume", run, "--epochs", 4]
    with BeforeFirstStep(xarxa, *line) as held:
        held.process.terminate()
    assert read_training(run / "checkpoint.safetensors")["state"]["position"] > 0, held.messages


def write_training(xarxa, name, run, kept):
    data, options = f"data/{RUNS[name][0]}", shlex.split(RUNS[name][1])
    options += ["--batch=8", "--epochs=2", "--threads=1", "--out", run]
    interrupt(xarxa, ["train", "--data", data, *options], run)

    keep_checkpoint(run / "checkpoint.safetensors", kept / "checkpoint.safetensors", data)
    shutil.copy(run / "model.safetensors", kept)
    for export, precision in EXPORTS.get(name, {}).items():
        xarxa("export", run, "--out", kept / export, "--precision", precision)
    inputs = INPUTS.get(name, data)
    predictions = {
        each.name: xarxa.json("predict", each, inputs) for each in sorted(kept.iterdir())
    }
    write_json(kept / "expected.json", {"data": inputs, **predictions})
    shutil.copy(run / "metrics.jsonl", kept)
    if plan := json.loads((run / "run.json").read_text()).get("fold_plan"):
        make_relative(plan["data"], data)
        write_json(kept / "run.json", {"fold_plan": plan})

    result = xarxa.json("train", "--resume", run)
    keep_checkpoint(run / "checkpoint.safetensors", kept / "finished.safetensors", data)
    if plan:
        write_json(kept / "folds.json", result["folds"])


def write_sweep(xarxa, run, kept):
    """It is killed as soon as its journal has a trial that sweep.json lacks."""
    data, options = RUNS["sweep"]
    shutil.copytree(xarxa.cwd / "data", run / "data")
    launcher = "sh -c '[ -e sweep/sweep.jsonl ] && exec kill -KILL $PPID; exec $0 \"$@\"'"
    line = ["sweep", "--data", f"data/{data}", *shlex.split(options), "--launcher", launcher]
    with Command(xarxa.path, run).start(*line, "--out", "sweep") as process:
        process.communicate()
    for name in "sweep.json", "sweep.jsonl":
        text = (run / "sweep" / name).read_text()
        (kept / name).write_text(re.sub('("machine": ?)"[^"]*"', r'\1"host"', text))
    write_json(kept / "rows.json", xarxa.json("report", kept, "--out", run / "page.html")["rows"])


def write_run(binary, release, name, scratch):
    if not (release / "data").exists():
        write_data(release / "data")
    xarxa, run, kept = Command(binary, release), scratch / "run", scratch / "kept"
    kept.mkdir()
    if name == "sweep":
        write_sweep(xarxa, run, kept)
    else:
        write_training(xarxa, name, run, kept)
    return shutil.copytree(kept, release / name)
