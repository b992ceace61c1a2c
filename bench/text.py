#!/usr/bin/env python3
"""Checks how well the default network and recipe for text learn Tiny Shakespeare.

It takes about a minute of one CPU, and fails if the validation loss is above its target.
"""

import argparse
import tempfile
from pathlib import Path

from tables import XARXA, print_table, run_json

TARGET = 1.92


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="tinyshakespeare.txt")
    parser.add_argument("--xarxa", default=XARXA)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        words = "--context", 64, "--steps", 2000, "--seed", options.seed, "--out", folder
        result = run_json(options.xarxa, "train", "--data", options.text, *words)
    loss, seconds = result["val_loss"], result["train_seconds"]
    figures = [f"**{loss:.3f}**", str(TARGET), f"{seconds:.0f}", str(result["threads"])]
    print_table("text", [["validation loss", "target", "seconds", "threads"], figures])
    if not loss <= TARGET:
        raise SystemExit("the validation loss is above its target")


if __name__ == "__main__":
    main()
