"""Input that is past each stated limit, by a little and by more than the memory that there is.

tests/limits/ checks the messages, and bench/limits.py the time that they take.
"""

from __future__ import annotations

import gzip
import resource
import struct
import zlib
from pathlib import Path
from typing import Callable, NamedTuple

import numpy as np

from support.onnx_bytes import model, node

MEMORY_CAP = 10**9
HUGE = 2 * MEMORY_CAP


class Case(NamedTuple):
    command: str  # run in a folder where `write` has made the file `name`
    name: str
    write: Callable[[Path], object]
    limit: str  # what the message must say
    status: int = 1
    place: str = ""  # what the message names, where the fault is not the file's alone


def cap_memory() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))


def plain(start: bytes, repeated: bytes = b"", times: int = 0) -> Callable[[Path], object]:
    return lambda path: path.write_bytes(start + repeated * times)


def sparse(start: bytes, size: int) -> Callable[[Path], object]:
    """Zeros follow, which take no room on the disk."""

    def write(path: Path) -> None:
        with path.open("wb") as file:
            file.write(start)
            file.truncate(size)

    return write


def gzipped(start: bytes, make_block: Callable[[], bytes]) -> Callable[[Path], object]:
    """A block comes again until the whole, once unpacked, is HUGE."""

    def write(path: Path) -> None:
        block = make_block()
        path.write_bytes(gzip.compress(start) + gzip.compress(block, 6) * (HUGE // len(block)))

    return write


def onnx_chain(count: int) -> bytes:
    names = ["x", *(f"v{i}" for i in range(1, count)), "y"]
    return model([4], (node(f"{b} = Tanh {a}") for a, b in zip(names, names[1:])))


def png(side: int) -> bytes:
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    chunk = struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header))
    return b"\x89PNG\r\n\x1a\n" + chunk + b"\0\0\0\1IDAT"


def jpeg(side: int) -> bytes:
    """Progressive, the kind that is decoded whole."""
    frame = b"\xff\xc2" + struct.pack(">HBHHB", 11, 8, side, side, 1) + b"\1\x11\0"
    return b"\xff\xd8" + frame + b"\xff\xda\0\x08\1\1\0\0\0\0"


def pnm(side: int) -> bytes:
    return b"P6 %d %d 255\n" % (side, side)


def long_header(length: int) -> Callable[[Path], object]:
    return sparse(struct.pack("<Q", length) + b"{", 8 + length)


def categories(count: int) -> bytes:
    """Each comes several times in a row, so that they are not taken for identifiers."""
    return b"".join(b"w%d,%d\n" % (i // 4, i % 2) for i in range(4 * count))


def tokens(greatest: int) -> Callable[[Path], object]:
    return lambda path: np.savez(path, x=[[0, 1], [1, greatest]], y=[0, 1], lengths=[2, 2])


def mask(write: Callable[[Path], object], side: int) -> Callable[[Path], object]:
    """A black picture goes with it."""

    def write_pair(path: Path) -> None:
        picture = path.parents[1] / "images" / path.name
        picture.parent.mkdir()
        sparse(pnm(side), len(pnm(side)) + 3 * side * side)(picture)
        write(path)

    return write_pair


def areas(count: int) -> bytes:
    """A picture of 512 x 512, with a square of each of so many colours."""
    numbers = (np.arange(1024) % count).reshape(32, 32).repeat(16, 0).repeat(16, 1)
    return (
        pnm(512)
        + np.dstack([numbers % 16 * 16, numbers // 16 * 15, 0 * numbers]).astype("u1").tobytes()
    )


def labels(count: int, rows: int) -> Callable[[Path], object]:
    lines = (b"%d,w%d|w\n" % (i % 7, i % (count - 1)) for i in range(rows))
    return lambda path: path.write_bytes(b"x,labels\n" + b"".join(lines))


def other_kinds() -> dict[str, Case]:
    """Text, sequences, masks, labels, series and folds. Memory is the first limit of most."""
    written = ("train --data a.txt --context 8", "a.txt")
    sequenced = ("train --data a.ts", "a.ts")
    masked = ("train --data set", "set/masks/a.ppm")
    labelled = ("train --data a.csv --task multilabel", "a.csv")
    prose, header = b"to be, or not to be\n", b"@classLabel true a b\n@data\n"
    memory = "larger than this machine's memory"
    return {
        "text, 130 MB": Case(*written, plain(b"", prose, 6_500_000), "the text's tokens take"),
        "text, huge": Case(*written, sparse(prose * 10_000, HUGE), memory),
        "tokens": Case(
            "train --data a.npz --net gpt-small", "a.npz", tokens(2**24), "2^24 different tokens"
        ),
        "steps": Case(*sequenced, plain(b"@seriesLength 1073741825\n" + header), "1 to 2^30"),
        "sequences, one of them long": Case(
            *sequenced,
            plain(header + b"1," * 30_000 + b"1:a\n", b"1:b\n", 30_000),
            "cut the longest",
        ),
        "sequences, huge": Case(*sequenced, sparse(header + b"1,2:a\n" * 10_000, HUGE), memory),
        "classes of masks": Case(
            *masked, mask(plain(areas(256)), 512), "limit is 255 classes", place="set: "
        ),
        "mask of 2^28 pixels": Case(
            *masked, mask(sparse(pnm(16385), 3 * 16385**2 + 100), 8), "2^28 pixels"
        ),
        "labels": Case(*labelled, labels(10_001, 40_000), "limit of 10,000 labels"),
        "labels, in many rows": Case(*labelled, labels(10_000, 40_000), "labels for each row"),
        "horizon": Case(
            "train --data a.csv --window 2 --horizon 30000",
            "a.csv",
            plain(b"y\n", b"1.5\n2.5\n4\n", 20_000),
            "a smaller --horizon",
        ),
        "folds": Case(
            "train --data a.csv --folds 2000000000",
            "a.csv",
            plain(b"x,y\n", b"1,2.5\n2,4\n", 20),
            "too few for --folds",
            status=2,
        ),
    }


def cases() -> dict[str, Case]:
    described = ("info a.net", "a.net")
    imported = ("info a.onnx", "a.onnx")
    loaded = ("info a.safetensors", "a.safetensors")
    resumed = ("train --resume run", "run/checkpoint.safetensors")
    tabled = ("train --data a.csv --target 2", "a.csv")
    trained = ("info pictures --size 8", "pictures/a/a.png")
    filtered = ("filter a.png b.png --kernel box:3", "a.png")
    mebibyte, layers, header = "limit of 1 MiB", "limit of 4,096", "limit of 100 MB"
    columns, kinds = "limit of 100,000 columns", "limit of 250,000 categories"
    found = {
        "description": Case(*described, plain(b"input 1;relu", b" ", 2**20 - 11), mebibyte),
        "description, huge": Case(*described, sparse(b"input 1;relu", HUGE), mebibyte),
        "layers": Case(*described, plain(b"input 1", b";relu", 4097), layers),
        "layers, 200,000": Case(*described, plain(b"input 1", b";relu", 200_000), layers),
        "layers of ONNX": Case(*imported, lambda p: p.write_bytes(onnx_chain(4097)), layers),
        "layers of ONNX, 200,000": Case(
            *imported, lambda p: p.write_bytes(onnx_chain(200_000)), layers
        ),
        "header": Case(*loaded, long_header(10**8 + 1), header),
        "header, huge": Case(*loaded, long_header(HUGE), header),
        "checkpoint's header, huge": Case(*resumed, long_header(HUGE), header),
        "columns": Case(*tabled, plain(b"1", b",1", 100_000), columns),
        "columns, 100 MB in a row": Case(*tabled, plain(b"1", b",1", 50_000_000), columns),
        "columns, huge": Case(*tabled, gzipped(b"", lambda: b"1," * 500_000 + b"1\n"), columns),
        "cell": Case(*tabled, plain(b"a,b\n1,2\n3,", b"x", 2**20 + 1), mebibyte),
        "cell, 100 MB": Case(*tabled, plain(b"a,b\n1,2\n3,", b"x", 10**8), mebibyte),
        "cell, huge": Case(*tabled, gzipped(b"a,b\n1,2\n3,", lambda: b"x" * 2**20), mebibyte),
        "cell, quoted and huge": Case(
            *tabled, gzipped(b'a,b\n1,"', lambda: b"x\n" * 2**19), mebibyte
        ),
        "categories": Case(*tabled, lambda p: p.write_bytes(categories(250_001)), kinds),
        "categories, huge": Case(*tabled, gzipped(b"", lambda: categories(250_001)), kinds),
    }
    for make in (pnm, png, jpeg):
        for use, limit, side in ((trained, 28, 16385), (filtered, 31, 46341)):
            write = sparse(make(side), 3 * side * side + 100)
            found[f"{make.__name__} of 2^{limit} pixels"] = Case(*use, write, f"2^{limit} pixels")
    return found | other_kinds()


def prepare(case: Case, folder: Path) -> list[str]:
    """Writes the files, and gives the command's arguments."""
    (folder / case.name).parent.mkdir(parents=True, exist_ok=True)
    case.write(folder / case.name)
    return case.command.split()
