"""xarxa generate, as a user and a script meet it."""

import json
import os
import pty
import signal

import pytest

from support.texts import CYCLE, GPT, LSTM, prose, write_text


def train(xarxa, folder, text, net, steps):
    words = "--context", 8, "--net", net, "--steps", steps, "--batch", 8, "--lr", 0.03
    xarxa("train", "--data", write_text(folder / "a.txt", text), *words, "--out", folder / "run")
    return folder / "run"


@pytest.fixture(scope="module")
def babbler(xarxa, tmp_path_factory):
    return train(xarxa, tmp_path_factory.mktemp("babbler"), prose(500) + "\x1b", GPT, 2)


@pytest.mark.parametrize("net", [GPT, LSTM], ids=["gpt", "lstm"])
def test_it_writes_on_from_the_prompt_far_beyond_its_context(xarxa, tmp_path, net):
    run = train(xarxa, tmp_path, 60 * CYCLE, net, 60)
    words = "generate", run, "--temperature", 0, "--tokens", 50
    assert xarxa(*words, "--prompt", "ab").stdout == (9 * CYCLE)[:52]
    assert xarxa(*words, "--precision", "bf16").stdout == (9 * CYCLE)[5:55]  # after a line break
    result = xarxa.json(*words, "--prompt", 3 * CYCLE + "ab c\r\n")
    assert (result["text"], result["tokens"]) == ((9 * CYCLE)[5:55], 50)


def test_the_seed_decides_the_text(xarxa, babbler):
    def write(*options):
        return xarxa.json("generate", babbler, *options)["text"]

    assert len(write()) == 500
    assert write("--seed", 3) == write("--seed", 3, "--threads", 1) != write("--seed", 4)
    assert write("--top", 1) == write("--temperature", 0) != write()


def test_a_long_prompt_keeps_its_end(xarxa, babbler):
    whole, end = (
        xarxa("generate", babbler, "--prompt", each) for each in (prose(30), prose(30)[22:])
    )
    assert whole.stdout[22:] == end.stdout
    assert "the last 8 of the prompt's 30 characters" in whole.stderr


def test_what_cannot_be_written_on_is_refused(xarxa, babbler, tmp_path):
    message = xarxa.fails("generate", babbler, "--prompt", "the\ncafé Z")
    assert "--prompt: line 2, column 6: the model has never seen the character 'Z'" in message
    assert "leave it out" in message
    assert "not UTF-8" in xarxa.fails("generate", babbler, "--prompt", os.fsdecode(b"caf\xe9"))
    assert "--prompt" in xarxa.fails("generate", babbler, "the dog", status=2)
    words = "--net", "linear outputs", "--limit", 16, "--epochs", 1, "--val", 0, "--out", tmp_path
    xarxa(
        "train",
        "--data",
        write_text(tmp_path / "a.csv", "x,y\n1,2.5\n3,4\n"),
        "--target",
        "y",
        *words,
        "--force",
    )
    assert "not trained on text" in xarxa.fails("generate", tmp_path)


def test_text_comes_as_it_is_written_and_a_closed_pipe_ends_it_quietly(xarxa, babbler):
    with xarxa.start("generate", babbler, "--tokens", 2_000_000_000) as process:
        assert len(process.stdout.read(100)) == 100
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (0, "")


def test_an_interruption_ends_it_between_characters(xarxa, babbler):
    with xarxa.start("generate", babbler, "--tokens", 2_000_000_000) as process:
        text = process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        text += process.stdout.read()
        assert process.wait(60) == 130
        assert f"interrupted after {len(text):,} characters" in process.stderr.read()


def test_a_full_disk_is_reported(xarxa, babbler):
    with open("/dev/full", "w") as full:
        assert "cannot write to standard output" in xarxa.fails("generate", babbler, stdout=full)


def test_a_terminal_gets_no_control_characters(xarxa, babbler):
    words = "generate", babbler, "--temperature", 100, "--tokens", 300
    assert "\x1b" in json.loads(xarxa(*words, "--json").stdout)["text"]
    ours, theirs = pty.openpty()
    xarxa(*words, stdout=theirs)
    shown = os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert b"?" in shown
    assert b"\x1b" not in shown
