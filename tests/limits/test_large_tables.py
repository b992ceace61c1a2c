"""predict reads a large table in pieces, and gives what it gives for the whole."""

import gzip
import resource

import pytest

from support.jobs import CLASSES, TINY, make_rows, write_rows

HEADER = "id,size,shop,noise,day,note\r\n"
CAP = 200 << 20


@pytest.fixture(scope="module")
def run(xarxa, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    xarxa(
        "train",
        "--data",
        write_rows(folder / "a.csv", make_rows()),
        *CLASSES,
        *TINY,
        "--out",
        folder,
    )
    return folder


def lines(count):
    """Of 2 KB each, with a line break in their last cell, no `noise`, and some remarks for ids."""
    note = '"' + "é" * 500 + "\r\n" + "x" * 1000 + '"'
    for i in range(count):
        shop = ("north", "", "south")[i % 3]
        yield f"{f'{i:07}' if i % 5 else f'Note: {i}'},{i % 11 - 5},{shop},,2024-01-02,{note}\r\n"


def test_pieces_give_the_answers_and_the_notes_of_the_whole(xarxa, run, tmp_path):
    text = "".join(
        ["\ufeffA title\r\n", HEADER, *lines(24000), HEADER, ",,,,,\r\n", "Source: us\r\n"]
    )
    (tmp_path / "a.csv").write_bytes(text.encode())
    line = ("predict", run, tmp_path / "a.csv", "--keep", "id", "--probabilities", "--threads", 1)
    pieces, whole = xarxa(*line), xarxa(*line, "--encoding", "utf-8")
    assert whole.stdout.count("\n") == 24002
    assert pieces.stdout.splitlines() == whole.stdout.splitlines()
    assert "8000 cells of a category not seen" in whole.stderr
    assert pieces.stderr == whole.stderr

    with open(tmp_path / "a.csv", "a") as stream:
        stream.write("x,1,north,,2024-01-02,\r\n")
    assert "a.csv:48005: " in xarxa.fails(*line, "--out", tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()


def test_a_table_may_be_larger_than_the_memory(xarxa, run, tmp_path):
    block = "".join(lines(1000)).encode()
    times = CAP // len(block) + 10
    (tmp_path / "a.csv.gz").write_bytes(
        gzip.compress(HEADER.encode()) + gzip.compress(block) * times
    )
    line = ("predict", run, tmp_path / "a.csv.gz", "--keep", "id", "--threads", 1)
    result = xarxa(*line, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)))
    last = result.stdout.splitlines()[-1].split(",")
    assert (last[0], last[-1]) == (f"{line[2]}:{1000 * times - 1}", "0000999")
