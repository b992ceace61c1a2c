"""Lists what programs and scripts can depend on, a line for each fact, by asking this build."""

import json
import os
import re
import subprocess

from support.command import ROOT

FOLDER = ROOT / "tests/compatibility/interface"


def output_of(*line):
    return subprocess.run(line, stdout=subprocess.PIPE, text=True, check=True).stdout


def symbols(xarxa, _scratch):
    library = xarxa.path.parent / "libxarxa.so"
    for row in output_of("nm", "--dynamic", "--defined-only", library).splitlines():
        yield row.split()[-1]
    yield re.search(r"SONAME.*\[(.*)\]", output_of("readelf", "--dynamic", library))[1]


# ---- The header ----

# The caller allocates or indexes these, and they carry no size.
FIXED_STRUCTS = ("xarxa_image", "xarxa_class_counts")


def without_names(parameters):
    return re.sub(r"(?<=[ *])\w+(?=[,)])", "", parameters).replace(" ,", ",").replace(" )", ")")


def members(body):
    """Each one's name and type."""
    for statement in map(str.strip, body.split(";")[:-1]):
        if callback := re.fullmatch(r"(.*)\(\*(\w+)\)(.*)", statement):
            yield callback[2], f"{callback[1]}(*){without_names(callback[3])}"
        elif array := re.fullmatch(r"(.*?) (\w+)(\[\w+\])", statement):
            yield array[2], array[1] + array[3]
        else:
            kind, names = re.fullmatch(r"(.*?[ *])(\w+(?:, \w+)*)", statement).groups()
            yield from ((name, kind.strip()) for name in names.split(", "))


def evaluate(expressions, header, scratch):
    """The compiler's values for some constant expressions."""
    prints = "".join(f'printf("%lld\\n", (long long)({each}));\n' for each in expressions)
    (scratch / "values.c").write_text(f"#include <stdio.h>\nint main(void) {{\n{prints}}}\n")
    compiler = os.environ.get("CC", "cc").split()
    output_of(*compiler, "-include", header, scratch / "values.c", "-o", scratch / "values")
    return [int(value) for value in output_of(scratch / "values").split()]


def layout(struct, body, header, scratch):
    listed = list(members(body))
    places = [
        (f"offsetof({struct}, {name})", f"sizeof (({struct} *)0)->{name}") for name, _ in listed
    ]
    size, *values = evaluate([f"sizeof({struct})", *sum(places, ())], header, scratch)
    offsets, sizes = values[::2], values[1::2]
    for (name, kind), offset, own, following in zip(listed, offsets, sizes, [*offsets[1:], size]):
        yield f"{struct}.{name} at {offset}: {kind}"
        # Older programs leave anything in padding, so no new option may be put there.
        if listed[0][0] == "size" and following > offset + own:
            yield f"{struct}.{name} is followed by {following - offset - own} bytes of padding"
    if struct in FIXED_STRUCTS:
        yield f"{struct} has {size} bytes"


def declarations(_xarxa, scratch, header=ROOT / "include/xarxa.h"):
    source = re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.S)
    for name, value in re.findall(r"^#define (XARXA_\w+) +(.*)", source, re.M):
        yield f"#define {name}" + ("" if name == "XARXA_VERSION" else f" {value.strip()}")
    text = " ".join(re.sub("^#.*", "", source, flags=re.M).split())
    for result, name, parameters in re.findall(r"(\w[\w *]*?)\b(xarxa_\w+)(\([^;{]*\));", text):
        yield f"{name}{without_names(parameters)}: {result.strip()}"
    for struct, body in re.findall(r"struct (xarxa_\w+) {(.*?)}", text):
        yield from layout(struct, body, header, scratch)
    for enum, body in re.findall(r"enum (xarxa_\w+) {(.*?)}", text):
        names = re.findall(r"XARXA_\w+", body)
        for name, value in zip(names, evaluate(names, header, scratch)):
            yield f"enum {enum}: {name} = {value}"


# ---- The command ----


def options(xarxa, _scratch):
    for command in xarxa.command_names():
        yield command
        for name, value in re.findall(r"^  (--[\w-]+)( \S)?", xarxa(command, "-h").stdout, re.M):
            yield f"{command} {name}" + (" VALUE" if value else "")
    for option, words in re.findall(r"'(\w+ --[\w-]+)'\) words='(.*)'", xarxa("completion").stdout):
        yield from (f"{option} {word}" for word in words.split())


# In this order, in one folder.
JSON_COMMANDS = (
    "train --data table.csv --target kind --epochs 1 --out run --profile --energy",
    "train --data table.csv --target price --epochs 1 --out regression",
    "eval run --data table.csv",
    "predict run table.csv",
    "predict regression table.csv",
    "predict run table.csv --out classes.csv",
    "info run",
    "info table.csv --target kind",
    "export run --out run.safetensors",
    "sweep --data table.csv --target kind --epochs 1 --vary seed=1,2 --out sweep",
    "report run regression",
    "report sweep/sweep.json",
    "filter grey.pgm soft.pgm --kernel box:3",
    "bench --net mlp-tiny --seconds 0.001 --profile",
    "devices",
    "check --cases 1",
)
KEYED_BY_THE_MACHINE = ("check ops[].kernels",)


def key_paths(value, path):
    if isinstance(value, list):
        for item in value:
            yield from key_paths(item, f"{path}[]")
    elif isinstance(value, dict) and path not in KEYED_BY_THE_MACHINE:
        for key, item in value.items():
            below = f"{path}{'.' if ' ' in path else ' '}{key}"
            yield below
            yield from key_paths(item, below)


def json_keys(xarxa, scratch):
    rows = (f"{i % 7},{10 + i * i % 11}.5,{'ab'[i % 2]}\n" for i in range(20))
    (scratch / "table.csv").write_text("size,price,kind\n" + "".join(rows))
    (scratch / "grey.pgm").write_bytes(b"P5 4 4 255\n" + bytes(range(16)))
    absent = {"XARXA_BLAS": scratch / "absent.so"}  # so that some device has a `reason`
    for words in map(str.split, JSON_COMMANDS):
        yield from key_paths(xarxa.json(*words, cwd=scratch, env=absent), words[0])
    yield from key_paths(json.loads((scratch / "run/metrics.jsonl").read_text()), "metrics.jsonl")


# Each follows `input 4x9x8`.
DESCRIPTIONS = (
    "linear 5",
    "LINEAR 5 BIAS=no init=kaiming # a comment",
    "conv 6",
    "conv 6 kernel=3x5 stride=2x1 pad=1x2 init=xavier",
    "conv 6 dilation=2 groups=2 bias=no",
    "conv 6 kernel=4 stride=2 pad=same",
    "conv 6 pad=0x1x2x3",
    "maxpool 2",
    "maxpool 3x2 stride=2 pad=1 ceil=yes",
    "avgpool 2",
    "avgpool 3 stride=2 pad=1 ceil=yes countpad=no",
    "avgpool global",
    "batchnorm; batchnorm eps=1e-3 momentum=0.01",
    "relu; relu6; tanh; gelu; silu; softmax; dropout 0.5; flatten",
    "leakyrelu; leakyrelu slope=0.2; sigmoid; sigmoid beta=2",
    "relu name=stem; conv 4 pad=1; add stem",
    "relu; avgpool global; mul 0",
    "conv 2 kernel=1 name=left; conv 3 kernel=1 from=input; concat left",
)


def descriptions(xarxa, scratch):
    built_in = [line.split()[-1] for line in options(xarxa, scratch) if "info --net " in line]
    built_in.remove("VALUE")
    for text in (*built_in, *(f"input 4x9x8; {each}" for each in DESCRIPTIONS)):
        facts = xarxa.json("info", "--net", text)
        shapes = f"{facts['input']} to {facts['layers'][-1]['output']}"
        yield f"{text} => {shapes}, {facts['parameters']} parameters"


LISTS = {
    "symbols.txt": symbols,
    "declarations.txt": declarations,
    "options.txt": options,
    "json-keys.txt": json_keys,
    "descriptions.txt": descriptions,
}


def recorded(name):
    path = FOLDER / name
    return set(path.read_text().splitlines()) if path.exists() else set()
