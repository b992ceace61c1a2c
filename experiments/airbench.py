#!/usr/bin/env python3
"""K. Jordan's airbench at its full width, which is published at 94% on all of CIFAR-10."""

from lab import Lab, print_table, seconds

lab = Lab(__doc__, cifar10="the folder of CIFAR-10's binary batches")
layers = ["conv 24 kernel=2 bias=no init=whiten frozen=yes", "gelu"]
for width in 64, 256, 256:
    conv, after = f"conv {width} pad=1 bias=no init=identity", ["batchnorm momentum=0.4", "gelu"]
    layers += [conv, "maxpool 2", *after, conv, *after]
layers += ["maxpool 3", "flatten", "mirror", "scale init=0.0625 bias=no shared=yes frozen=yes"]
layers += ["linear outputs bias=no init=normal std=0.06"]

words = "--optimizer muon --lr 0.015 --muon-lr 0.24 --momentum 0.6 --betas 0.85,0.99"
words += " --schedule linear --batch 500 --label-smoothing 0.2 --augment alternate,shift"
words += " --limit 30" if lab.quick else ""
rows = lab.sweep(
    "airbench",
    words,
    *("--net", "; ".join(layers), "--data", lab.data("cifar10")),
    device=lab.gpus or lab.devices[:1],
    epochs=[1] if lab.quick else [8, 16],
)
print_table(
    "time and accuracy, after epochs",
    rows,
    lambda row: str(row["device"]),
    "epochs",
    lambda row: f"{seconds(row)}, {row['val_accuracy']:.1%}",
)
