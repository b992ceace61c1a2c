#!/usr/bin/env python3
"""Checks that each folder includes only from the rows below its own (see docs/architecture.md)."""

from __future__ import annotations

import re
import sys
from pathlib import Path
from typing import Iterator

# From the top down.
ROWS = [
    {"cli"},
    {"sweep", "inspect"},
    {"train", "export"},
    {"evaluate"},
    {"predict"},
    {"engine"},
    {"model"},
    {"onnx", "filter"},
    {"plan", "data", "cluster"},
    {"net", "conformance"},
    {"device"},
    {"measure", "report", "safetensors", "options"},
    {"base"},
]
ROW_OF = {folder: index for index, row in enumerate(ROWS) for folder in row}

# The command is a user of xarxa.h like any other, apart from these folders and this header.
OPEN_TO_CLI = {"sweep", "inspect", "conformance", "report", "options", "base", "cluster/job.h"}

# Only the command and the tests link these, so no other folder may include from them.
NOT_IN_LIBRARY = {"sweep", "conformance"}

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def folder_of(path: Path, root: Path) -> str | None:
    """The folder that a file counts under; None for one outside src/ and cli/."""
    for parent in path.resolve().parents:
        if parent == root / "cli" or parent.parent == root / "src":
            return parent.name
    return None


def check_file(path: Path, root: Path) -> Iterator[str]:
    place = path.relative_to(root)
    own = folder_of(path, root)
    if own is None or own not in ROW_OF:
        yield f"{place}: its folder has no row; give it one in {Path(__file__).name}"
        return
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        match = INCLUDE.match(line)
        if not match:
            continue
        for other in {folder_of(start / match[1], root) for start in (path.parent, root / "src")}:
            if other is None or other == own or other not in ROW_OF:
                continue
            is_open = (
                {other, match[1]} & OPEN_TO_CLI if own == "cli" else other not in NOT_IN_LIBRARY
            )
            if ROW_OF[other] <= ROW_OF[own] or not is_open:
                yield f"{place}:{number}: {own}/ may not include from {other}/"


def main() -> int:
    root = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parents[1]).resolve()
    sources = sorted(path for top in ("src", "cli") for path in (root / top).rglob("*.[ch]"))
    problems = [problem for path in sources for problem in check_file(path, root)]
    if not sources:
        problems.append(f"{root}: there are no sources here")
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
