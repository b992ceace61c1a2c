"""The man page and bash's completion know every option that the help knows."""

import re
import subprocess

import pytest


def complete(xarxa, *words):
    script = f"""{xarxa("completion").stdout}
        COMP_WORDS=(xarxa "$@"); COMP_CWORD=$#; _xarxa; echo "${{COMPREPLY[@]}}" """
    line = ["bash", "-c", script, "bash", *words]
    return set(subprocess.run(line, capture_output=True, text=True, check=True).stdout.split())


def test_every_commands_options_are_completed_and_in_the_man_page(xarxa):
    page = xarxa("manual").stdout.replace("\\&", "").replace("\\-", "-")
    commands = complete(xarxa, "") - {"--help", "--version"}
    assert {"train", "export"} <= commands
    for command in commands:
        options = set(re.findall(r"^  (--[\w-]+)", xarxa(command, "--help").stdout, re.MULTILINE))
        assert complete(xarxa, command, "--") == options | {"--help"}
        section = page.split(f'.SH "xarxa {command}"')[1].split("\n.SH ")[0]
        assert set(re.findall(r"^\\fB(--[\w-]+)", section, re.MULTILINE)) == options


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["tr"], {"train"}),
        (["train", "--optimizer", ""], {"adamw", "adam", "sgd", "muon"}),
        (["train", "--task", ""], {"classify", "regress", "multilabel", "reconstruct"}),
        (["train", "--net", "res"], {"resnet18", "resnet50"}),
        (["export", "--precision", "f"], {"fp32", "fp16"}),
        (["train", "--data", ""], set()),
        (["predict", "--raw", ""], set()),
    ],
)
def test_values_are_completed_and_files_are_left_to_bash(xarxa, words, expected):
    assert complete(xarxa, *words) == expected
