#!/usr/bin/env python3
"""Measures what xarxa reaches from the data and its target alone, and fails if it misses a target.

Each kind of data has a module beside this one, defaults_KIND.py. Its `measure(bench)` prints its
tables and returns the targets that were missed.
"""

from __future__ import annotations

import argparse
import importlib
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tables import XARXA, run_json

KINDS = sorted(
    path.stem[len("defaults_") :] for path in Path(__file__).parent.glob("defaults_*.py")
)


@dataclass
class Bench:
    xarxa: Path
    data: Path
    scratch: Path
    seeds: range
    threads: int
    only: list[str] | None

    def wants(self, name: str) -> bool:
        return not self.only or name in self.only

    def run(self, command: str, *words: object) -> Any:
        return run_json(self.xarxa, command, *words, "--threads", self.threads)

    def train(self, *words: object) -> Any:
        """The command's result, with its `seconds` from start to exit. The model is at `out`."""
        start = time.monotonic()
        result = self.run("train", *words, "--out", self.scratch / "run", "--force")
        return {**result, "seconds": time.monotonic() - start}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="of the data sets")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--xarxa", type=Path, default=XARXA)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        seeds = range(given.seeds)
        bench = Bench(given.xarxa, given.data, Path(scratch), seeds, given.threads, given.only)
        missed = importlib.import_module(f"defaults_{given.kind}").measure(bench)
    if missed:
        raise SystemExit("missed: " + "; ".join(missed))


if __name__ == "__main__":
    main()
