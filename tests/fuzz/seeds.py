"""Small valid inputs for each fuzz target, in the forms that the C files beside this describe."""

import gzip
import io
import json
import struct
import subprocess
from pathlib import Path

import numpy as np

from support.onnx_bytes import model, node, tensor, traced

ROOT = Path(__file__).resolve().parents[2]
ONNX_CASES = Path("/usr/share/libonnx-testdata/data")

# The first byte of a data target's input: its place in array_openings.
TRAIN, PREDICT, EVALUATE, REGRESS, CLASSIFY, COARSE = (bytes([i]) for i in range(6))
FEATURES, TOKENS, MARKED, MULTILABEL, RECONSTRUCT = (bytes([i]) for i in range(6, 11))

NETWORKS = [
    "input 2x5x5; conv 2 pad=1 name=a; batchnorm; gelu; avgpool 3 stride=1 pad=1; add a; "
    "maxpool 2 name=b; avgpool global; mul b; concat b; relu6; linear 2; dropout 0.1; softmax",
    "input 4x6x5; conv 4 kernel=3x2 stride=2x1 pad=same dilation=1x2 groups=2 bias=no init=xavier; "
    "silu; maxpool 2 stride=1 pad=0x1x1x0 ceil=yes; leakyrelu slope=.2; flatten; linear 1; sigmoid",
    "input 3; linear 4 name=a; batchnorm eps=1e-3 momentum=0.2; tanh name=b; "
    "linear 4 from=input; sigmoid beta=2; mul b; relu; linear 2",
    "input 3; linear 4; hardswish; mish; elu alpha=2; selu; gelu approximate=tanh; hardsigmoid",
    "input 4; embedding 6 tokens=3 name=e; positions; repeat 2 name=h; rmsnorm; linear 18 name=q; "
    "attention 2 causal=yes dropout=0.1; add start; end; linear 3 tie=e",
    "input 5x2; conv 3 pad=causal init=normal std=1; classtoken; lstm 2 bidirectional=yes; gru 2; "
    "layernorm; maxpool 2; pick last",
    "input 4; embedding 3 tokens=3 padding=1; gru 3 frozen=bias_ih_l0,weight_hh_l0 name=g; "
    "gru 3 reuse=g; batchnorm frozen=weight name=n; batchnorm reuse=n",
    "input 3; ramps 20 bins=12 least=2 height=0.5; linear 4; silu; linear 2",
    "input 2x4x3; prelu; pad 1x0; shuffle 2; scale; upsample 2; groupnorm 2; crop 4x2; "
    "convtranspose 2; rearrange 8x6 axes=3x2x8 order=2x0x1; slice 1 3; flatten; logsoftmax",
    "input 1x4x4; avgpool 2 pad=1 countpad=no ceil=yes; softmax; linear 2",
]

TABLE = "id,when,kind,x,y\n" + "".join(
    f"{i},2024-01-{i + 1:02},{'abc'[i % 3]},{'' if i == 4 else i * i % 7 / 2},{i % 2}\n"
    for i in range(12)
)

UNTIDY_TABLE = (
    'Title\nid;when;kind;x;y\n1;13/01/2024 10:30;"a ""b""";1.234,5;1\n2;14/01/2024;été;(3);2\n'
    "3;5 Mar 2024;ÉTÉ.;NA;1\n4;;c;1e3;2\n5;2024-04;c;7%;1\nTotal;;;;7\n"
)


def parts(*files):
    return b"<part>".join(files)


def values(shape, dtype, classes=100):
    return (np.arange(np.prod(shape, dtype=int)) * 7 % classes).reshape(shape).astype(dtype)


def description(_):
    for text in NETWORKS:
        yield b"\0" + text.encode()
    yield b"\0input 2; relu"  # a model without tensors
    for path in sorted(ROOT.glob("nets/*.net")):
        yield b"\0" + path.read_bytes()
    for fit in b"\1\2\3":
        yield bytes([fit]) + "\ufeff# a comment\r\nLINEAR\t3\r\nrelu\r\nlinear outputs\r\n".encode()


def idx(_):
    def stored(array):
        code = {"u1": 8, "i1": 9, "i2": 11, "i4": 12, "f4": 13, "f8": 14}[array.dtype.str[1:]]
        return struct.pack(f">2xBB{array.ndim}I", code, array.ndim, *array.shape) + array.tobytes()

    labels = stored(values(4, "u1", 3))
    for dtype in ("u1", "i1", ">i2", ">i4", ">f4", ">f8"):
        images = stored(values((4, 2, 3), dtype))
        yield TRAIN + parts(images, labels, images, labels)
    yield PREDICT + gzip.compress(stored(values((2, 3, 2, 2), "u1")), mtime=0)
    yield REGRESS + parts(stored(values((4, 3), "u1")), stored(values((4, 2), ">f4")))


def digits(_):
    bitmap = b"".join(b"%s\n" % f"{0x0FF0 << row // 2:032b}".encode() for row in range(32))
    yield TRAIN + b"A title\nentwidth = 32\nntot = 2\n" + bitmap + b" 3\n" + bitmap + b" 9\n"
    yield EVALUATE + b"\xef\xbb\xbf" + (bitmap + b"0\n").replace(b"\n", b"\r\n")
    yield PREDICT + gzip.compress(bitmap, mtime=0)


def cifar(_):
    pixels, names = values(3072, "u1").tobytes(), "\n".join("abcdefghij").encode()
    yield TRAIN + parts(names, b"\3" + pixels, b"\11" + pixels)
    yield TRAIN + parts(b"", b"\3\x63" + pixels, b"", gzip.compress(b"\1\2" + pixels, mtime=0))
    yield COARSE + parts(b"", gzip.compress(b"\x13\2" + pixels, mtime=0))


def numpy(_):
    def saved(save, *arrays, **named):
        stream = io.BytesIO()
        save(stream, *arrays, **named)
        return stream.getvalue()

    for dtype in ("?", "u1", ">u2", "u4", "u8", "i1", "i2", ">i4", "i8", "f2", "f4", ">f8"):
        yield PREDICT + b"\0" + saved(np.save, np.asfortranarray(values((2, 3, 2), dtype)))
    x, y = values((4, 2, 2, 3), "u1"), values(4, "i8", 3)
    for save in (np.savez, np.savez_compressed):
        yield TRAIN + b"\1" + saved(save, x_train=x, y_train=y, x_test=x, y_test=y)
    for opening, targets in ((TRAIN, y), (CLASSIFY, np.eye(4)), (REGRESS, values((4, 2), "f4"))):
        yield opening + b"\2" + parts(*(saved(np.save, each) for each in (x, targets) * 2))
    for opening in MULTILABEL, RECONSTRUCT:
        yield opening + b"\2" + parts(*(saved(np.save, each) for each in (x, np.eye(4)) * 2))
    for mask in values((4, 2, 2), "i8", 3), 255 * values((4, 2, 2, 1), "u1", 2):
        yield TRAIN + b"\2" + parts(*(saved(np.save, each) for each in (x, mask) * 2))
    steps, tokens, lengths = (
        values((4, 3, 2), "f8"),
        values((4, 3), "i8", 5),
        np.array([3, 1, 2, 3]),
    )
    steps[1, 1:] = np.nan
    for opening, arrays in (
        (FEATURES, (steps, steps / 2, steps[:, :2], steps[:, :2])),
        (TRAIN, (steps, tokens, steps, tokens)),
        (TOKENS, (tokens, np.where(tokens > 3, -100, tokens), tokens, tokens, lengths, lengths)),
        (MARKED, (tokens, y, tokens[:, :2], y, lengths)),
    ):
        yield opening + b"\2" + parts(*(saved(np.save, each) for each in arrays))


def ts(_):
    classes = (
        b"# c\n@problemName a\n@dimensions 2\n@equalLength false\n@classLabel true 1 B\n@data\n"
    )
    yield TRAIN + parts(classes + b"1,2:3,4:1\n5:6e1:b\n", classes + b"1,2,3:4,5,6:B\n")
    yield REGRESS + classes.replace(b"\n", b"\r\n") + b"1,?:3,NaN:1\r\n5:6:B\r\n"
    numbers = b"@UNIVARIATE true\n@equalLength true\n@seriesLength 2\n@targetLabel true\n@data\n"
    for opening in (TRAIN, CLASSIFY, EVALUATE):
        yield opening + parts(*[numbers + b"1,2:0\n3,?:1\n5,6:?\n7, 8 : 2\n"] * 2)
    yield PREDICT + b"@timeStamps false\n@missing true\n@classLabel false\n@data\n1,2:3,4\n"


def fann(_):
    yield TRAIN + b"3 2 2\n0 1\n1 -1\n.5 1\n-1 1\n1e3 -2\n1 -1\n"
    yield REGRESS + b"\xef\xbb\xbf2 1 1\r\n0.5\r\n2\r\n7\r\n-3\r\n"
    yield EVALUATE + b"2 2 1\n0 1 1\n1 1 0\n"


def dates(_):
    yield from (b"2024-03-05T01:02:03.5+01:00", b"Tue, 5th Mar 24 1:02 pm CET", b"4Q19")
    yield from (b"Q4 2019", b"2020-W53-7", parts(b"1700000000123", b"%s"))
    yield from (parts(b"5032024.0", b"%d%m%Y"), parts(b"43801.25", b"serial"))
    yield parts(b"05Mar24 01:02:03.25 PM +0100", b"%d%b%y %I:%M:%S.%f %p %z")


def table(_):
    for opening in range(8):
        yield bytes([opening]) + TABLE.encode()
    hours = b"".join(b"202001%02d,%d:00,a,%d.5\n" % (9 - i // 3, 9 - i % 3, i) for i in range(9))
    yield b"\6date,time,store,y\n" + hours
    days = [(1 + i // 2, b"ab"[i % 2], i % 2, b"%d.5" % i * (i < 20)) for i in range(24)]
    for opening in b"\14", b"\15":
        yield opening + b"date,k,x,y\n" + b"".join(b"2020-01-%02d,%c,%d,%s\n" % day for day in days)
    yield b"\6year,month,y\n" + b"".join(b"2020,%d,%d.5\n" % (i, i) for i in (1, 2, 3, 4, 8, 9, 10))
    yield b"\0" + parts(UNTIDY_TABLE.encode(), b"y;x;kind;when\n1;2,5;new;1/2/2024 1:00 pm\n")
    yield b"\0" + UNTIDY_TABLE.replace(";", "\t").encode("utf-16")
    yield b"\0" + b"x|y\r\n$1,200.50|caf\xe9\r\n?|tea\r\n-3|caf\xe9\r\n4|tea\r\n"
    yield b"\10" + b"x;k;y\nkg;;m\n1,5;a;1\n-9,0;b;2\n2;c;2\nTotal;;5\n3;1.0;1\n4;d;2\n5;a;1\n"
    yield b"\11" + parts(b"1,a,p\n2,A,q\n3,a,p\n4,7,q\n", b",\n5,7.0\n")
    yield b"\12" + parts(b"k,x,y\n" + b"a,1,2.5\nb,0,1\na,2,\nc,3,4\n" * 3, b"a\nb\n")
    yield b'\13id,x,note\n007, 1 ," a ""b"" "\n,,\n8,2,\n'
    yield b"\0%\n@relation r\n@attribute k {a,'b c'}\n@attribute y real\n@data\na,1\n'b c',2\na,3\n"
    yield b"\0file y\n# c\n" + b"a b.pgm  old dog\na b.pgm cat\n" * 2
    yield b"\1photo,mask\n" + b"a b.pgm,a b.pgm\n" * 2
    yield b"\3" + b",path,x,y\n" + b'0,"a b.pgm",0,1\n1,a b.pgm,1,1\n' * 2
    tags = b"x,tags\n1,cat|Dog\n2,\n3,\"['a b', 'cat']\"\n4,dog;cat\n5,NA\n"
    yield b"\16" + parts(tags, b'x,tags\n1,"cat, eel"\n2,a b\n')
    yield b"\16" + b"a b.pgm 3 17\na b.pgm 17\n" * 2
    yield b"\16" + parts(
        b"file,p,q\n" + b"a b.pgm,1,x\na b.pgm,-1,\n" * 2, b"file,q,p\na b.pgm,1,0\n"
    )
    yield b"\17" + b"k,x,y\n1,yes,0\n2,No,1.0\n3,,1\n5,TRUE,0\n"
    yield b"\20" + TABLE.encode()
    yield b"\21date,k,x,y\n" + b"".join(b"2020-01-%02d,%c,%d,%s\n" % day for day in days)
    yield b"\1" + b"1  2.5 yes\n3  4   no\n5  6   yes\n"
    yield b"\6" + b"Month,Sales\n" + b"".join(b"1949-%02d,%d\n" % (m, m * m) for m in range(1, 13))


def text(_):
    prose = "the café sat\non a € mat 😀\n"
    for opening in range(4):
        yield bytes([opening]) + parts(prose.encode(), b"a cat\r\nsat", "é €".encode())
    yield b"\0" + ("\ufeff" + prose.replace("\n", "\r\n")).encode()
    yield b"\1" + prose.encode("utf-16")
    yield b"\4" + "これはテキストです。".encode("shift_jis")


def pnm(_):
    yield b"\0P1\n# a comment\n3 2\n010 1 1 0"
    yield b"\1P2 2 2 15 0 5 10 15"
    yield b"\0P3 2 1 #c\n300 1 2 3 4 5 6"
    yield b"\1P4\n9 2\nabcd"
    yield b"\0P5 2 1 65535 abcd"
    yield b"\2P5 2 1 4095 \1b\2d"
    yield b"\3P7\nWIDTH 1\nHEIGHT 1\nDEPTH 4\nMAXVAL 65535\nENDHDR\nabcdefgh"
    yield b"\1P6 1 2 255 abcdef"
    yield b"\1P7\nWIDTH 2\nHEIGHT 1\nDEPTH 4\nMAXVAL 255\nTUPLTYPE RGB_ALPHA\nENDHDR\nabcdefgh"


def pairs(_):
    photo, colours = b"P2 3 2 255 1 2 3 4 5 6", b"P3 3 2 255 " + b"0 0 0 255 0 0 224 224 192 " * 2
    numbers = {"kind": "grey", "values": [[0, 0], [1, 0x010101]], "ignored": [[255, -1]]}
    nearest = {"kind": "colour", "nearest": True, "values": [[-1, 0], [-1, 255]], "ignored": []}
    for missing, record, names, mask in (
        (b"", numbers, (b"1", b"1_mask", b"2", b"2_mask"), b"P2 3 2 255 0 1 255 1 0 0"),
        (b"7,#00ff00", None, (b"1_sat", b"1_x", b"2_sat", b"2_x"), b"P2 3 2 65535 0 700 7 0 0 0"),
        (b"none", nearest, (b"b", b"b", b"c", b"c"), colours),
        (b"", None, (b"b", b"b", b"c", b"c"), b"P1 3 2 0 1 1 0 1 0"),
    ):
        files = (each for pair in zip(names, (photo, mask) * 2) for each in pair)
        yield parts(missing, json.dumps(record and {"masks": record}).encode(), *files)


def exif(_):
    for mark, order in ((b"II", "<"), (b"MM", ">")):
        entries = (struct.pack(f"{order}HHIH2x", tag, 3, 1, 6) for tag in (0x100, 0x112))
        yield mark + struct.pack(f"{order}HIH", 42, 8, 2) + b"".join(entries)


def mask(_):
    yield b"\0# blur\n1/9 1/9 1/9\n1/9 1/9 1/9\n1/9 1/9 1/9\n"
    yield b"\1\xef\xbb\xbf0,-1,0,,\r\n-1,5,-1,,\r\n"
    yield b"\2" + b"1\n\n0.5 0.5\n\n1e-2\n2\n-3 # blue\n"
    yield b"\3" + (b"1e4 -7 " * 15 + b"\n") * 30


class Workshop:
    """Makes models with the command, in the folder where the targets will run."""

    def __init__(self, xarxa, folder):
        self.xarxa, self.folder = xarxa, folder
        (folder / "table.csv").write_text(TABLE)

    def run(self, *arguments):
        done = subprocess.run([self.xarxa, *arguments], cwd=self.folder, capture_output=True)
        return done.returncode == 0

    def train(self, network, *options):
        common = ("--out", "made", "--force", "--epochs", "2", "--batch", "4", "--threads", "1")
        assert self.run("train", "--net", network, *common, *options), (network, options)
        return self.folder / "made"

    def table_runs(self):
        for options in (
            "--target kind --class-weights balanced --patience 5 --freeze 0",
            "--target x,y --task regress --ignore id --optimizer sgd --momentum 0.9 --clip 1",
            "--target kind --task multilabel",
            "--task reconstruct",
            "--target y --task regress --window 2 --val 0 --optimizer sgd --micro-batch 2",
        ):
            network = "linear 2; batchnorm; linear outputs"
            yield self.train(network, "--data", "table.csv", *options.split())


def split_safetensors(path):
    """The header, as write_with_checksum() in models.c takes it, and the tensors' bytes."""
    content = path.read_bytes()
    end = 8 + struct.unpack_from("<Q", content)[0]
    header = json.loads(content[8:end])
    metadata = header["__metadata__"]
    del metadata["checksum"]
    metadata["version"] = metadata.pop("format_version")
    return header, content[end:]


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def safetensors(workshop):
    for run in workshop.table_runs():
        header, tensors = split_safetensors(run / "model.safetensors")
        yield b"\0" + parts(compact(header).encode(), tensors)
    names = ("0.weight", "0.bias", "1.weight", "1.bias", "1.running_mean", "1.running_var")
    for dtype, width, prefix in (("F32", 4, ""), ("F16", 2, "module."), ("F64", 8, "")):
        header, end = {}, 0
        for name in names:
            shape = [2, 2] if name == "0.weight" else [2]
            span = [end, end + width * 2 * len(shape)]
            header[prefix + name] = {"dtype": dtype, "shape": shape, "data_offsets": span}
            end = span[1]
        text, tensors = compact(header).encode(), values(end // width, f"f{width}").tobytes()
        yield b"\1" + parts(text, tensors)
        yield b"\2" + struct.pack("<Q", len(text)) + text + tensors


def checkpoint(workshop):
    for run in workshop.table_runs():
        header, tensors = split_safetensors(run / "checkpoint.safetensors")
        record = json.loads(header["__metadata__"]["training"])
        record["recipe"]["epochs"] += 1
        record["data"]["path"] = "table.csv"
        header["__metadata__"]["training"] = compact(record)
        yield parts(compact(header).encode(), tensors)


def exporters_idioms():
    """Every name is a letter, so that a changed byte makes another graph."""
    constants = [
        *(tensor(name, [1], [value]) for name, value in zip("oim", (0, 1, -1))),
        *(tensor(name, [], [value]) for name, value in zip("ruhzs", (2**0.5, 1.0, 0.5, 0.0, 6.0))),
        tensor("p", [8], [0, 0, 1, 0, 0, 0, 0, 1]),
        tensor("t", [3], [1, 2, 1]),
        tensor("v", [2], [0.5, 2.0]),
        tensor("c", [2, 1, 1], [3.0, -1.0]),
        tensor("w", [2, 2], [1.0, -2.0, 3.0, 4.0]),
        tensor("k", [2, 1, 1, 2], [1.0, -2.0, 3.0, 4.0]),
        tensor("e", [0, 3, 2], []),
    ]
    options = {
        "Concat": {"axis": -1},
        "Cast": {"to": 1},
        "Conv": {"group": 2, "strides": [1, 2], "dilations": [1, 1], "auto_pad": "SAME_LOWER"},
        "AveragePool": {"kernel_shape": [3, 3], "pads": [0, 0, 1, 1], "count_include_pad": 1},
        "ReduceMean": {"axes": [2, 3], "keepdims": 0},
        "ReduceMax": {"axes": [1]},
        "Gemm": {"transB": 1, "alpha": 2.0},
    }
    for shape, lines in (
        ([2, 3, 3], "A Shape x;B Gather A o;C Slice A i m;D Mul B i;E Concat D m;y Reshape x E"),
        ([2], "A Gemm x w v;B Div A r;C Erf B;D Add C u;E Mul A h;F Mul E D;y Clip F z s"),
        ([2, 3, 3], "A Sub x c;B Pad A p;C Conv B k v;D Pad C p;E AveragePool D;y ReduceMean E"),
        ([2], "A Transpose w;B Cast i;C Add A B;D MatMul x C;E Sigmoid D;F Mul D E;y Sum F D x"),
        ([2, 2], "A Transpose x;B Transpose A;C MatMul B x;D Softmax C;E MatMul D B;y Tile E t"),
        ([2], "A ReduceMax x;B Sub x A;C Mul B B;D Trilu w;E MatMul C D;F Slice E o i m;y Neg F"),
        ([2], "A Unsqueeze x m;B GlobalMaxPool A;C Squeeze B m;D Flatten e;y Concat C C"),
    ):
        lines = [line.replace(" ", " = ", 1) for line in lines.split(";")]
        nodes = [node(line, **options.get(line.split()[2], {})) for line in lines]
        yield model(shape, nodes, constants)


def onnx(workshop):
    """With our own exports, and those of ONNX's test cases that are small and that we can read."""
    yield from exporters_idioms()
    yield traced(
        [2, 2, 2],
        {"line": "conv 2 kernel=1", "links": "bias=no", "sizes": [3, 2, 2, 2]},
        {"line": "batchnorm", "links": "frozen=bias", "axes": [1], "sizes": [3, 2, 2, 2]},
        {"line": "batchnorm", "links": "reuse=t2", "axes": [2], "sizes": [3, 2, 2, 2]},
        {"line": "linear 1", "sizes": [3, 2, 2, 1]},
    )
    for network in NETWORKS:
        shape = map(int, network.split(";")[0].split()[1].split("x"))
        x, y = values((4, *shape), "f4"), [0, 1, 0, 1]
        if "embedding" in network:
            x = y = values(x.shape, "i8", 3)
        np.savez(workshop.folder / "arrays.npz", x=x, y=y)
        run = workshop.train(network, "--data", "arrays.npz", "--val", "0")
        assert workshop.run("export", run, "--out", "made.onnx")
        yield (workshop.folder / "made.onnx").read_bytes()
    for run in workshop.table_runs():
        assert workshop.run("export", run, "--out", "made.onnx", "--precision", "fp16")
        yield (workshop.folder / "made.onnx").read_bytes()
    for path in sorted(ONNX_CASES.glob("*/*/model.onnx")):
        if path.stat().st_size < 2000 and workshop.run("info", path):
            yield path.read_bytes()


def options(workshop):
    for i in range(4):
        path = workshop.folder / "pictures" / "ab"[i % 2] / f"{i}.pgm"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"P2 2 2 65535 0 %d 900 4000" % i)
    for source, line in (
        (
            0,
            "target kind ignore id,-4 missing NA,-9 val 0.25 betas 0.8,0.99 freeze b* layer head",
        ),
        (0, "target x,y task regress numeric id decimal point encoding utf-8 device reference"),
        (0, "target kind task multilabel label_separator space date-format %Y-%m-%d"),
        (0, "target y categorical x sample_weights id optimizer muon lr 1e-3 clip 0 seed 7"),
        (1, "target x quantiles 0.1,0.5,0.9 known y val 0 epochs 3 warmup 0 batch full"),
        (2, "levels 0,4095 background grey augment flip,cutout val 0 no_shuffle yes limit 3"),
        (2, "kernel gaussian:3 border wrap checkpoint_every epoch sync weights sync_every 2"),
    ):
        yield bytes([source]) + parts(*line.encode().split())


def command(workshop):
    workshop.train("linear outputs", "--data", "table.csv", "--target", "kind")
    for line in (
        "train --data shapes --epochs=3 --lr 1e-3 --batch full --force --missing=",
        "eval run --data it's.csv --json -- --odd",
        "filter - out.png --kernel box:3",
        "predict --columns ID=id,class,a --keep id,-1 --probabilities",
        "check --ops conv,linear --cases 2",
        "sweep --data d --vary batch=1,2 --vary betas=0.9,0.99 --vary nesterov=no,yes --tf32",
        "sweep --data=d --vary augment=flip,crop --vary augment=none --repeat 2",
    ):
        yield parts(*line.encode().split())
    launcher = b"srun -n {ranks} 'a b' \"c\""
    yield parts(b"sweep", b"--data=d", b"--vary=ranks=1,2", b"--launcher", launcher)


def sweep(workshop):
    recipe = ("--data", "table.csv", "--target", "kind", "--epochs", "1", "--threads", "1")
    assert workshop.run("sweep", *recipe, "--vary", "batch=2,4", "--out", "made")
    record = json.loads((workshop.folder / "made" / "sweep.json").read_text())
    yield compact(record).encode()
    failed = {"options": record["trials"].pop()["options"], "error": "=1</script>"}
    line = {"stamp": record["stamp"], "trials": [failed], "started": 2, "running": {"batch": "4"}}
    yield parts(compact(record).encode(), f"{compact(line)}\n{compact(line)[:30]}".encode())


def run(workshop):
    made = workshop.train("linear outputs", "--data", "table.csv", "--target", "y", "--folds", "2")
    facts = json.loads((made / "run.json").read_text())
    facts = {key: facts[key] for key in ("folds", "fold_plan", "machine")}
    metrics = (made / "metrics.jsonl").read_bytes()
    yield parts(compact(facts).encode(), metrics)
    page = '<script id="facts" type="application/json">{"runs":[{"name":"\\u003c"}]}</script>'
    yield parts(b"", metrics[:-9], page.encode())


def sensors(_):
    mode = b"pmode:0002 fmode:quiet\n", b"# c\n< POWER_MODEL ID=2 NAME=MODE_15W >\n"
    yield parts(b"", b"", b"package-0\n", b"123456\n", b"262143328850\n")
    yield parts(*mode, *[b""] * 3, b"VDD_IN\n", b"5000\n", b"800\n")
    yield parts(*mode, *[b""] * 6, b"POM_5V_IN\n", b"2400\n")


TARGETS = {
    each.__name__: each
    for each in (
        *(description, idx, digits, cifar, numpy, fann, ts, table, text, dates, pnm, exif, mask),
        *(pairs, safetensors, checkpoint, onnx, options, command, sweep, run, sensors),
    )
}
