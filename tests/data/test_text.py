"""Plain text as data: its windows, its alphabet, its encodings, and what is refused."""

import gzip
import json

import numpy as np
import pytest

from support.runs import assert_same_run, read_metrics
from support.tensors import read_metadata, read_tensors
from support.texts import GPT, LSTM, prose, write_text

TEXT = prose(1003)
QUICK = ("--threads", 1, "--batch", 16, "--context", 8)


def alphabet(run):
    metadata = read_metadata(run / "model.safetensors")
    return json.loads(metadata["preprocessing"])["reader"]["alphabet"]


def train(xarxa, text, out, *options, net=GPT):
    return xarxa.json("train", "--data", text, "--net", net, *QUICK, "--out", out, *options)


@pytest.fixture(scope="module")
def trained(xarxa, tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    text = write_text(folder / "a.txt", TEXT)
    return text, folder / "run", train(xarxa, text, folder / "run", "--epochs", 3)


def mean_loss(xarxa, run, text, folder):
    """Over every character but the first, from the logits of windows that tile the text."""
    tokens = np.array([alphabet(run).index(each) for each in text])
    padded = np.pad(tokens[:-1], (0, -(len(tokens) - 1) % 8))
    np.save(folder / "x.npy", padded.reshape(-1, 8))
    xarxa("predict", run, folder / "x.npy", "--raw", "--out", folder / "y.npy")
    logits = np.load(folder / "y.npy").reshape(len(padded), -1)[: len(tokens) - 1].astype(float)
    return np.mean(np.log(np.exp(logits).sum(1)) - logits[np.arange(len(logits)), tokens[1:]])


def test_the_whole_last_tenth_validates(xarxa, trained, tmp_path):
    text, run, result = trained
    assert alphabet(run) == "".join(sorted(set(TEXT)))
    assert (result["training_samples"], result["validation_samples"]) == (113, 13)
    expected = mean_loss(xarxa, run, TEXT[113 * 8 :], tmp_path)
    assert result["val_loss"] == pytest.approx(expected, rel=1e-5)
    part = xarxa.json("eval", run, "--data", text, "--part", "val")
    assert part["loss"] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("length", [5, 9, 300])
def test_eval_counts_each_character_once(xarxa, trained, tmp_path, length):
    other = prose(length, seed=1)
    result = xarxa.json("eval", trained[1], "--data", write_text(tmp_path / "b.txt", other))
    assert result["loss"] == pytest.approx(mean_loss(xarxa, trained[1], other, tmp_path), rel=1e-5)
    names = {" ": "space", "\n": "newline"}
    assert {each["class"]: each["samples"] for each in result["classes"]} == {
        names.get(each, each): other[1:].count(each) for each in set(TEXT)
    }


def test_predict_answers_for_each_character_and_no_more(xarxa, trained, tmp_path):
    other = write_text(tmp_path / "b.txt", TEXT[:11])
    rows = [line.split(",")[:2] for line in xarxa("predict", trained[1], other).stdout.splitlines()]
    assert rows[1:] == [[f"{other}:{i // 8 * 8}", str(i % 8)] for i in range(11)]
    np.save(tmp_path / "x.npy", [[alphabet(trained[1]).index(each) for each in TEXT[8:16]]])
    xarxa("predict", trained[1], other, "--out", tmp_path / "text.npy")
    xarxa("predict", trained[1], tmp_path / "x.npy", "--out", tmp_path / "tokens.npy")
    of_text, of_tokens = np.load(tmp_path / "text.npy"), np.load(tmp_path / "tokens.npy")
    np.testing.assert_allclose(of_text[1, :3], of_tokens[0, :3], rtol=1e-5, equal_nan=False)


def test_windows_start_anywhere_in_the_training_text_and_nowhere_else(xarxa, tmp_path):
    """Tiles would all begin with 'a', so no other first step would be learned. Training never
    meets 'y' or 'z', whose embeddings therefore stay as they start."""
    text = write_text(tmp_path / "a.txt", 90 * "abcdefgh" + "a" + 40 * "yz")
    for steps in 1, 100:
        train(xarxa, text, tmp_path / str(steps), "--steps", steps, "--lr", 0.02)
    for first, second in zip("abcdefgh", "bcdefgha"):
        words = "--prompt", first, "--tokens", 1, "--temperature", 0
        assert xarxa("generate", tmp_path / "100", *words).stdout == first + second
    early, late = (read_tensors(tmp_path / each / "model.safetensors") for each in ("1", "100"))
    is_same = (early["e.weight"] == late["e.weight"]).all(1)
    assert is_same.tolist() == 8 * [False] + 2 * [True]


def test_the_windows_follow_from_the_seed_and_the_epoch(xarxa, trained, tmp_path):
    """At a rate that moves no weight, only the windows can change the loss."""
    losses = []
    for seed in 1, 1, 2:
        words = "--weights", trained[1], "--lr", 1e-30, "--epochs", 2, "--seed", seed, "--force"
        net = GPT.replace("dropout 0.1", "dropout 0")
        train(xarxa, trained[0], tmp_path, *words, net=net)
        losses.append([row["train_loss"] for row in read_metrics(tmp_path)])
    assert losses[0] == losses[1]
    assert np.diff(sorted(losses[0] + losses[2])).min() > 1e-5


@pytest.mark.parametrize("net", [GPT, LSTM], ids=["gpt", "lstm"])
def test_a_resumed_run_has_the_same_bits_and_refuses_another_text(xarxa, tmp_path, net):
    text = write_text(tmp_path / "a.txt", TEXT)
    for name, steps in ("whole", 24), ("cut", 11):
        train(xarxa, text, tmp_path / name, "--steps", steps, "--schedule", "constant", net=net)
    xarxa("train", "--resume", tmp_path / "cut", "--steps", 24)
    assert_same_run(tmp_path / "cut", tmp_path / "whole")
    for changed in TEXT[:500] + TEXT[501] + TEXT[500] + TEXT[502:], TEXT[:-1] + "o", TEXT + "a":
        write_text(text, changed)
        message = xarxa.fails("train", "--resume", tmp_path / "cut", "--steps", 30)
        assert "not what the run was trained on" in message


SAVINGS = {
    "mark and CRLF": (("\ufeff" + TEXT.replace("\n", "\r\n")).encode(), ()),
    "CR": (TEXT.replace("\n", "\r").encode(), ()),
    "UTF-16": (TEXT.encode("utf-16"), ()),
    "gzip": (gzip.compress(TEXT.encode()), ()),
    "GB18030": (TEXT.encode("gb18030"), ("--encoding", "gb18030")),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_however_it_is_saved_it_is_the_same_text(xarxa, trained, tmp_path, saving):
    content, options = SAVINGS[saving]
    (tmp_path / "a.txt").write_bytes(content)
    train(xarxa, tmp_path / "a.txt", tmp_path / "run", "--epochs", 3, *options)
    assert_same_run(tmp_path / "run", trained[1])


def test_a_validation_text_adds_its_characters(xarxa, trained, tmp_path):
    other = write_text(tmp_path / "b.txt", "the cat?\n" * 3)
    result = train(xarxa, trained[0], tmp_path / "run", "--epochs", 1, "--val", other)
    assert alphabet(tmp_path / "run") == "".join(sorted(set(TEXT + "?")))
    assert (result["training_samples"], result["validation_samples"]) == (125, 4)
    expected = mean_loss(xarxa, tmp_path / "run", other.read_text(), tmp_path)
    assert result["val_loss"] == pytest.approx(expected, rel=1e-5)


def test_weights_keep_their_alphabet_and_context_on_another_text(xarxa, trained, tmp_path):
    other = write_text(tmp_path / "b.txt", "the dog sat " * 20)
    words = "--weights", trained[1], "--epochs", 1, "--val", 0, "--lr", 1e-30
    xarxa("train", "--data", other, *words, "--out", tmp_path / "run")
    assert alphabet(tmp_path / "run") == alphabet(trained[1])
    before, after = (
        xarxa.json("eval", run, "--data", other) for run in (trained[1], tmp_path / "run")
    )
    assert before["loss"] == after["loss"]


@pytest.mark.parametrize("command", ["eval", "predict", "train"])
def test_a_character_that_the_model_has_never_seen_is_named(xarxa, trained, tmp_path, command):
    other = write_text(tmp_path / "b.txt", "the café\r\n€ 😀 ñ" + TEXT)
    words = {
        "eval": (trained[1], "--data", other),
        "predict": (trained[1], other),
        "train": ("--weights", trained[1], "--data", other, "--out", tmp_path / "run"),
    }[command]
    expected = "b.txt: line 2, column 5: the model has never seen the character 'ñ' (U+00F1); "
    assert expected in xarxa.fails(command, *words)


def test_the_default_is_a_small_gpt_with_its_recipe(xarxa, trained, tmp_path):
    words = "train", "--data", trained[0], "--context", 8, "--steps", 2, "--force"
    recipe = xarxa.json(*words, "--out", tmp_path / "a")["recipe"]
    assert (recipe["batch"], recipe["betas"], recipe["decay"]) == (12, "0.9,0.99", "matrices")
    assert (
        xarxa.json(*words, "--net", "gpt-small", "--out", tmp_path / "b")["recipe"]["batch"] == 64
    )
    own, built_in = (read_tensors(tmp_path / each / "model.safetensors") for each in "ab")
    assert {k: v.shape for k, v in own.items()} == {k: v.shape for k, v in built_in.items()}
    assert own["wte.weight"].shape == (len(set(TEXT)), 128)
    assert own["wpe.weight"].shape == (8, 128)


@pytest.mark.parametrize(
    ("net", "expected"),
    [
        (GPT.replace(" causal=yes", ""), "(attention) is not causal; give it causal=yes"),
        (LSTM.replace("24", "24 bidirectional=yes"), "layer '1' (lstm) is bidirectional"),
        (LSTM.replace("lstm 24", "conv 4 pad=same"), "give it pad=causal"),
        (LSTM.replace("24", "24; pick last"), "predicts the next character at every step"),
        (LSTM.replace("=outputs", "=5"), "has 19 different characters, but the network takes 5"),
        ("input 16;" + GPT, "input is 16 characters, but --context is 8"),
        ("linear outputs", "begin it with a line like 'embedding 64 tokens=outputs'"),
    ],
)
def test_a_network_that_cannot_learn_text_is_refused(xarxa, trained, tmp_path, net, expected):
    assert expected in xarxa.fails("train", "--data", trained[0], *QUICK, "--net", net)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", "the file is empty"),
        ("abcdefg€".encode(), "has 8 characters, but --context 8 needs 9"),
        (b"abcdefghi", "too short to validate on its end"),
        (100 * b"a", "it is all one character"),
        (bytes(range(256)) * 4, "this is a binary file"),
        (TEXT.encode() * 20 + b"\0a", "NUL byte"),
        ("é\né\n".encode() + b"\xe9 and more", "a.txt:3: this line is not UTF-8"),
    ],
    ids=["empty", "short", "one window", "one character", "binary", "NUL", "mixed"],
)
def test_a_file_that_cannot_be_trained_on_is_refused(xarxa, tmp_path, content, expected):
    (tmp_path / "a.txt").write_bytes(content)
    assert expected in xarxa.fails("train", "--data", tmp_path / "a.txt", "--context", 8)


def test_prose_without_a_context_is_told_of_it_and_a_table_is_not(xarxa, trained, tmp_path):
    assert "--context N" in xarxa("train", "--data", trained[0], check=False).stderr
    table = write_text(tmp_path / "a.csv", "a,b\n1,2\n3,4\n")
    assert "--context" not in xarxa.fails("train", "--data", table, status=2)


def test_info_counts_the_characters(xarxa, trained):
    facts = xarxa.json("info", "--data", trained[0], "--context", 8)
    assert (facts["format"], facts["input"]) == ("text", "8")
    assert facts["class_counts"] == [TEXT[1:].count(each) for each in sorted(set(TEXT))]
