"""The rows of speed.py, with their targets as ratios to the peer."""

import math
from functools import partial
from typing import NamedTuple

import mobile


class Workload(NamedTuple):
    net: str
    batch: int
    target: float = math.nan
    loss: str = "ce"
    optimizer: str = "sgd"
    label: str = ""

    def target_text(self) -> str:
        return "" if math.isnan(self.target) else f"{self.target}x"


WORKLOADS = [
    Workload("digits-mlp", 1, 30, "mse"),
    Workload("mlp-tiny", 16, 20),
    Workload("mlp-medium", 64, 2.1),
    Workload("mlp-medium", 1000, 1.35),
    Workload("mlp-large", 16, 2.5),
    Workload("perceptron", 512, 1.1, "mse"),
    Workload("conv16", 16, 6),
    Workload("fashion-cnn", 64, 2),
    Workload("tanh-cnn", 64, 2.4),
    Workload("vgg3-dropout", 64, 2.1),
    Workload("vgg3-bn", 64, 2.8),
    Workload("resnet18", 16, 2.2),
    Workload("resnet50", 8, 1.7),
    Workload("mobilenetv2", 8, 2),
    Workload("ds-cnn", 64, 3.2),
    Workload("unet", 8, 2.2),
    Workload("gpt-small", 12, 2),
    Workload("vit-small", 64, 2),
    Workload("lstm", 32, 2.5),
    Workload("gru", 32, 20),
    Workload("mlp-medium", 64, 2, optimizer="adamw"),
    Workload("mlp-large", 16, 1.5, optimizer="adamw"),
    Workload("vgg3-bn", 64, 2, optimizer="adamw"),
    Workload("gpt-small", 12, 2, optimizer="adamw"),
]

# Odd sizes, other batches and other kinds of convolution, which have no target.
OTHER_WORKLOADS = [
    Workload("input 333; linear 517; tanh; linear 91; tanh; linear 7", 37, label="odd MLP"),
    Workload("mlp-medium", 7),
    Workload(
        "input 3x37x29; conv 21 pad=1; batchnorm; relu; conv 43 pad=1; relu; maxpool 2;"
        "conv 75 stride=2; relu; flatten; linear 11",
        23,
        label="odd CNN",
    ),
    Workload(
        "input 3x64x64; conv 24 stride=2 pad=1; batchnorm; relu; conv 96 kernel=1; batchnorm; relu;"
        "conv 96 pad=1 groups=96; batchnorm; relu; conv 48 kernel=1; relu; conv 64 pad=1 groups=4;"
        "relu; avgpool global; flatten; linear 10",
        32,
        label="1x1, depthwise, grouped",
    ),
    Workload("vgg3-bn", 5),
    Workload(
        "input 3x72x56; conv 24 pad=1; groupnorm 4; silu name=skip; conv 56 stride=2 pad=1;"
        "groupnorm 8; silu; conv 80 stride=2 pad=1; groupnorm 8; silu; upsample 2; conv 56 pad=1;"
        "silu; convtranspose 24 kernel=4 stride=2 pad=1; concat skip; conv 5 pad=1",
        6,
        label="odd U-Net",
    ),
    Workload(
        "input 200x5; linear 72; positions; repeat 2; layernorm; linear 216; attention 3;"
        "linear 72; add start name=attended; layernorm; linear 200; gelu; linear 72; add attended;"
        "end; pick last; linear 7",
        9,
        label="odd transformer",
    ),
    Workload("input 37x20; lstm 150; gru 45; pick last; linear 5", 21, label="odd recurrent"),
    Workload("input 50x64; lstm 512; pick last; linear 10", 16, label="wide LSTM"),
    *(Workload(net, 8, label=label) for label, net in mobile.NETWORKS.items()),
]

prediction = partial(Workload, optimizer="none")
INFERENCE = [
    *(prediction(net, batch) for net in ("mlp-medium", "vgg3-bn") for batch in (1, 64)),
    prediction("resnet18", 1, 1.6),
    prediction("resnet18", 64),
    prediction("resnet50", 1, 1.2),
    prediction("mobilenetv2", 1, 1.25),
    prediction("mobilenetv2", 16, 1.4),
    prediction("unet", 1, 1.5),
    *(prediction(net, 1, 1.3) for net in ("gpt-small", "vit-small")),
    *(prediction(net, 1, 2) for net in ("lstm", "gru")),
    *(prediction(net, 1, label=label) for label, net in mobile.NETWORKS.items()),
]
