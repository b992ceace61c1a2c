"""Reads what cuobjdump says of a compiled kernel."""

from __future__ import annotations

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

INSTRUCTION = re.compile(r"^\s+/\*([0-9a-f]{4,})\*/\s+(?:@!?U?P\w+ )?(\S+?)( [^;]*)?;", re.M)


class Instruction(NamedTuple):
    address: int
    name: str
    operands: str


def count(code: list[Instruction], pattern: str) -> int:
    return sum(1 for each in code if re.match(pattern, each.name))


class Kernel(NamedTuple):
    code: list[Instruction]
    registers: int
    stack_bytes: int

    @classmethod
    def read(cls, cubin: Path, name: str) -> Kernel:
        def dump(option: str) -> str:
            line = ["cuobjdump", option, "--function", name, str(cubin)]
            return subprocess.run(line, capture_output=True, text=True, check=True).stdout

        found = INSTRUCTION.findall(dump("--dump-sass"))
        code = [Instruction(int(at, 16), word, rest) for at, word, rest in found if word != "NOP"]
        usage = re.search(r"REG:(\d+) STACK:(\d+)", dump("--dump-resource-usage"))
        if not code or not usage:
            raise ValueError(f"cuobjdump finds no kernel {name} in {cubin}")
        return cls(code, int(usage[1]), int(usage[2]))

    def loops(self) -> list[list[Instruction]]:
        return [
            [each for each in self.code if start <= each.address <= branch.address]
            for branch in self.code
            if branch.name.startswith("BRA")
            and (start := int(branch.operands.split()[-1], 16)) < branch.address
        ]

    def inner_loop(self) -> list[Instruction]:
        """The shortest of the loops that multiply most; all the code, if no loop multiplies."""

        def multiplications(code: list[Instruction]) -> int:
            return count(code, "FFMA") + 128 * count(code, "HMMA")

        best = max(self.loops(), key=lambda loop: (multiplications(loop), -len(loop)), default=[])
        return best if 2 * multiplications(best) > multiplications(self.code) else self.code
