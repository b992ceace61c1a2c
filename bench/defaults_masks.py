"""The default for pictures with masks, on the membranes' own validation part."""

from __future__ import annotations

import statistics
from typing import TYPE_CHECKING

from tables import print_table

if TYPE_CHECKING:
    from defaults import Bench

LEAST_IOU, SECONDS = 0.78, 120


def measure(bench: Bench) -> list[str]:
    runs = [bench.train("--data", bench.data / "membranes", "--seed", seed) for seed in bench.seeds]
    iou = statistics.mean(run["val_iou"] for run in runs)
    seconds = max(run["seconds"] for run in runs)
    each = ", ".join(f"{run['val_iou']:.4f}" for run in runs)
    rows = [
        ["data", "mean IoU", "by seed", "at least", "seconds", "at most"],
        ["membranes", f"{iou:.4f}", each, f"{LEAST_IOU}", f"{seconds:.1f}", f"{SECONDS}"],
    ]
    print_table("the last epoch, on the part that is held out, and the longest command", rows)
    return [] if iou >= LEAST_IOU and seconds <= SECONDS else ["membranes"]
