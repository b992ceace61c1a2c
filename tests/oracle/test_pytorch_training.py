"""From the same weights and batches, xarxa and PyTorch arrive at the same weights.

PyTorch computes in double, so the whole difference is xarxa's rounding. $XARXA_TEST_DEVICES names
the devices, with commas or spaces between.
"""

import math
import os

import numpy as np
import pytest

from support.sequences import SHARED
from support.tensors import read_tensors, write_tensors

pytestmark = pytest.mark.oracle
torch = pytest.importorskip("torch")
pytorch = pytest.importorskip("support.pytorch")

DEVICES = os.environ.get("XARXA_TEST_DEVICES", "cpu reference").replace(",", " ").split()

# A bias just before a batch norm has no gradient but rounding, which Adam would turn into steps.
NETWORKS = {
    "activations": "input 9; linear 17; relu; linear 16; leakyrelu; linear 8 bias=no; gelu; "
    "linear 8; silu; linear 8; leakyrelu slope=0.3; linear 8; tanh; linear 4",
    "newer_activations": "input 9; linear 12 name=a; add a name=b; add b; hardswish; linear 9; "
    "mish; linear 9; elu; linear 9; elu alpha=0.4; linear 9; selu; linear 9; "
    "gelu approximate=tanh; linear 9 name=c; add c name=d; add d; hardsigmoid; linear 4",
    "saturating": "input 9; linear 12 name=a; add a name=b; add b name=c; add c; relu6; linear 8; "
    "sigmoid beta=2.5; dropout 0; linear 8; sigmoid; softmax; linear 4",
    "convolutions": "input 3x13x11; conv 6 kernel=3x2 stride=2x1 pad=1x2; tanh; "
    "conv 8 dilation=2x1 groups=2 pad=same bias=no; gelu; conv 8 groups=8 pad=0x1x2x0; tanh; "
    "conv 5 kernel=4 stride=3 pad=same; conv 7 kernel=1; linear 4",
    "maxima": "input 2x15x14; conv 5; maxpool 3x2 stride=2 pad=1 ceil=yes; tanh; "
    "maxpool 2 stride=1 pad=same; conv 6 pad=1; maxpool 2 ceil=yes; flatten; linear 4",
    "averages": "input 2x15x14; conv 5; avgpool 3 stride=2 pad=1 ceil=yes; silu; "
    "avgpool 3x2 stride=1 pad=1 countpad=no; avgpool 2; conv 4 kernel=2; avgpool global",
    "vgg": "input 3x12x12; conv 16 pad=1 bias=no; batchnorm; relu; conv 32 pad=1 bias=no; "
    "batchnorm eps=0.01 momentum=0.3; relu; maxpool 2; conv 16 pad=1; relu; maxpool 2; flatten; "
    "linear 12; relu; linear 4",
    "branches": "input 3x8x8; conv 8 pad=1; relu name=block.in; conv 8 pad=1 stride=2 bias=no; "
    "batchnorm name=block.norm; conv 8 kernel=1 stride=2 from=block.in; add block.norm; "
    "silu name=block; avgpool global; conv 8 kernel=1; sigmoid; mul block name=gated; "
    "avgpool 2 from=input; concat gated name=both; tanh; mul both; softmax; linear 4",
    "decoder": "input 2x6x4; conv 8 pad=1; groupnorm 2; silu name=skip; maxpool 2; "
    "convtranspose 6 kernel=2 stride=2 bias=no; batchnorm; relu; concat skip; "
    "upsample 2x1 mode=bilinear; convtranspose 4 stride=2x3 pad=1x0x2x1 outpad=1x2 groups=2; tanh; "
    "upsample size=9x7 mode=bilinear corners=yes; convtranspose 3 kernel=4x1 stride=2 pad=same; "
    "upsample size=11x15; linear 4",
    "wave": "input 5x3; convtranspose 6 kernel=4 stride=2 pad=1 dilation=2; groupnorm 3; "
    "upsample 2 mode=linear; upsample 3; flatten; linear 8; groupnorm 2 eps=0.1; linear 4",
    "mirrored": "input 2x9x8; conv 6 kernel=2; gelu; conv 16 pad=1 bias=no; maxpool 2; batchnorm; "
    "gelu name=a; conv 16 pad=1; add a; flatten; mirror; linear 9; tanh; linear 4",
    # The first are blended, and the second written out.
    "ramps": "input 3; ramps 48 bins=16; linear 20 name=a; ramps 9 bins=3 from=input; linear 20; "
    "add a; silu; concat input; linear 4",
    "moved_pixels": "input 3x7x6; conv 8 kernel=1; prelu; pad 1x0x2x1; shuffle 2; scale; "
    "conv 4 groups=2; crop 1x0x1x1; rearrange 6x4x4 axes=3x2x4x4 order=1x3x0x2; maxpool 2; "
    "prelu shared=yes; logsoftmax; scale shared=yes bias=no; linear 4",
    "moved_steps": "input 6x3; linear 6; pad 2x1; scale; shuffle 3; prelu; crop 1x2; logsoftmax; "
    "rearrange 4x3x3; conv 2; rearrange 2; scale; prelu; linear 4",
    "normalised": "input 9; linear 20 bias=no; batchnorm; relu; linear 4",
    "flattened": "input 2x5x4; conv 3 bias=no; flatten name=list; batchnorm; tanh; add list; "
    "linear 4",
    # Nor has the keys' bias, so attention's linear has none.
    "gpt": "input 9; embedding 12 tokens=7 name=wte; positions steps=11; repeat 2 name=h; "
    "layernorm bias=no eps=1 name=ln; linear 36 bias=no; attention 3 causal=yes; linear 12; "
    "add start name=attended; rmsnorm; linear 20; gelu; linear 12; add attended; end; layernorm; "
    "linear 7 tie=wte",
    "vit": "input 2x6x4; conv 8 kernel=2 stride=2; layernorm eps=0.01; sequence; classtoken; "
    "positions name=in; linear 24 bias=no; attention 2; add in; pick first; layernorm; linear 4",
    "recurrent": "input 7x3; lstm 5 bidirectional=yes; gru 6 bidirectional=yes; lstm 17; gru 4; "
    "pick last; linear 4",
    "forecast": "input 18; linear 18; sequence steps=6 name=rows; slice 1 3; tanh name=past; "
    "pick last name=level; sub level from=past; transpose; linear 4; transpose; relevel level "
    "name=own; transpose from=rows; slice 2 6; transpose; linear 2; sub own; flatten; linear 4",
    "tagger": "input 6; embedding 5 tokens=9; gru 7 name=a; lstm 3; concat a; linear 4; softmax",
    "temporal": "input 23x3; conv 6 kernel=4 dilation=2 pad=causal bias=no; batchnorm; silu; "
    "maxpool 3 stride=2 pad=1 ceil=yes; conv 6 groups=3 stride=2 pad=same; tanh name=steps; "
    "avgpool global; linear 6; sigmoid; mul steps; avgpool 2; softmax; flatten; linear 4",
    "tied": "input 2x3x2; conv 3 kernel=1; flatten name=list; linear 18 name=a; tanh; "
    "linear 18 tie=a; tanh; linear 18 tie=a bias=no; add list; linear 4",
    "shared": f"input 5; {SHARED}",
    "shared_in_pictures": "input 2x6x6; conv 16 pad=1 bias=no frozen=yes; "
    "batchnorm frozen=weight,bias; relu; conv 16 pad=1 bias=no name=c; batchnorm name=n; "
    "prelu name=p; conv 16 pad=1 bias=no reuse=c; batchnorm reuse=n; prelu reuse=p; "
    "conv 16 pad=1 bias=no; batchnorm frozen=weight,bias; relu; conv 8 frozen=weight; "
    "groupnorm 2 frozen=bias; linear 4 frozen=weight",
}
OPTIMIZERS = {
    "sgd": {"optimizer": "sgd", "lr": 0.05},
    "momentum": {"optimizer": "sgd", "lr": 0.02, "momentum": 0.9, "weight_decay": 0.05},
    "nesterov": {"optimizer": "sgd", "lr": 0.02, "momentum": 0.8, "nesterov": True},
    "adam": {"optimizer": "adam", "lr": 0.003, "weight_decay": 0.05},
    "adamw": {"optimizer": "adamw", "lr": 0.003, "weight_decay": 0.5},
}
MLP = "input 9; linear 12; tanh; linear 4"


@pytest.fixture(params=DEVICES)
def compare(request, xarxa, tmp_path):
    torch.set_num_threads(1)

    def run(description, *, regression=False, extra=(), **recipe):
        length = {} if "steps" in recipe else {"epochs": 2}
        recipe = {**length, "batch": 8, "schedule": "constant", **recipe}
        torch.manual_seed(0)
        network = pytorch.Network(description)
        for values in network.parameters():  # PyTorch's own start lets deep gradients vanish
            values.data.mul_(2)
        start = {name: values.numpy().copy() for name, values in network.state_dict().items()}
        x = torch.randn(21, *network.input_shape)
        if network.tokens:
            x = torch.randint(network.tokens, x.shape)
        places = (21, network.output_steps) if network.output_steps else (21,)
        outputs = network.output_size // math.prod(places[1:])
        y = torch.arange(math.prod(places)).reshape(places) % max(outputs, 2)
        if regression:
            y = torch.rand(*places, outputs)
        np.savez(tmp_path / "data.npz", x_train=x.numpy(), y_train=y.numpy())
        np.save(tmp_path / "x.npy", x.numpy())

        device = ["--device", request.param]
        options = [
            f"--{key.replace('_', '-')}" + ("" if value is True else f"={value}")
            for key, value in recipe.items()
        ]
        result = xarxa.json(
            *("train", "--data", tmp_path / "data.npz", "--net", description, "--val", 0),
            *("--weights", write_tensors(tmp_path / "start.safetensors", start)),
            *("--normalize", "none", "--no-shuffle", "--out", tmp_path / "run"),
            *(*device, *options, *extra),
        )
        loss = pytorch.train(network.double(), x.double(), y, **recipe)
        assert result["train_loss"] == pytest.approx(loss, rel=2e-5)
        assert_moved_alike(start, read_tensors(tmp_path / "run/model.safetensors"), network)

        scores = tmp_path / "scores.npy"
        xarxa("predict", tmp_path / "run", tmp_path / "x.npy", "--raw", "--out", scores, *device)
        expected = network.eval()(x.double()).detach().numpy()
        np.testing.assert_allclose(np.load(scores), expected, rtol=1e-4, atol=1e-4, equal_nan=False)

    return run


def assert_moved_alike(start, ours, network):
    """Each tensor's error is under a thousandth of the way that it moved, or a float's rounding."""
    theirs = {name: values.numpy() for name, values in network.state_dict().items()}
    assert ours.keys() == theirs.keys()
    frozen = {name for name, each in network.named_parameters() if not each.requires_grad}
    for name, expected in theirs.items():
        assert ours[name].shape == expected.shape
        moved = np.linalg.norm(expected - start[name])
        rounding = 2e-7 * np.linalg.norm(expected)
        is_of_ramps = name.rpartition(".")[2] in ("input", "start", "end", "height", "shift")
        if is_of_ramps or name in frozen:
            assert np.array_equal(ours[name], start[name]), name
            continue
        assert moved > 50 * rounding, f"{name} has hardly moved, so this would test nothing"
        assert np.linalg.norm(ours[name] - expected) <= 1e-3 * moved + rounding, name


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("network", NETWORKS)
def test_weights_agree_after_six_steps(compare, network, optimizer):
    compare(NETWORKS[network], **OPTIMIZERS[optimizer])


MUON = {"optimizer": "muon", "lr": 0.003, "weight_decay": 0.5}


@pytest.mark.parametrize(
    "network", ["mirrored", "convolutions", "normalised", "gpt", "temporal", "tied"]
)
def test_muon_agrees(compare, network):
    compare(NETWORKS[network], **MUON)


@pytest.mark.parametrize(
    "options",
    [
        {"clip": 0.3, "momentum": 0.6, "muon_lr": 0.1, "schedule": "linear"},
        {"momentum": 0, "decay": "matrices", "betas": "0.8,0.9", "extra": ("--micro-batch", 3)},
    ],
    ids=str,
)
def test_muons_options_agree(compare, options):
    compare("input 40; linear 12; tanh; linear 40; tanh; linear 4", **MUON, **options)


def test_the_networks_cover_every_layer(xarxa):
    known = xarxa.fails("info", "input 1; unheard-of").split("the layers are ")[1]
    used = {words.split()[0] for text in NETWORKS.values() for words in text.split(";")}
    assert used == {"input", "repeat", "end", *known.strip().split(", ")}


@pytest.mark.parametrize("regression", [False, True], ids=["classes", "numbers"])
@pytest.mark.parametrize("loss", ["mse", "bce", "mae", "huber"])
def test_losses_agree(compare, loss, regression):
    compare(MLP, regression=regression, loss=loss, **OPTIMIZERS["sgd"])


@pytest.mark.parametrize(
    ("description", "options"),
    [
        (f"{MLP}; softmax", {}),
        (f"{MLP}; softmax", {"loss": "mse"}),
        (f"{MLP}; sigmoid", {"loss": "bce"}),
        ("input 9; linear 1", {"loss": "bce"}),
        ("input 2x4x5; conv 3", {"loss": "mse", "regression": True}),
        ("input 5x3; gru 2", {"loss": "huber", "regression": True}),
        ("input 5x3; linear 4", {"label_smoothing": 0.1}),
    ],
)
def test_last_layers_meet_the_loss_alike(compare, description, options):
    compare(description, **OPTIMIZERS["sgd"], **options)


@pytest.mark.parametrize("optimizer", ["momentum", "adamw"])
@pytest.mark.parametrize(
    "options",
    [
        {"clip": 0.3},
        {"clip": 1000},
        {"label_smoothing": 0.2},
        {"schedule": "cosine", "epochs": 15},
        {"schedule": "step", "epochs": 5},
        {"schedule": "cosine", "steps": 41, "warmup": 0, "final_lr": 0.001},
        {"schedule": "cosine", "steps": 14, "warmup": 4, "final_lr": 0.001},
        {"schedule": "linear", "steps": 22, "extra": ("--micro-batch", 3)},
        {"schedule": "linear", "epochs": 4, "warmup": 3, "final_lr": 0.002},
        {"schedule": "step", "steps": 13, "warmup": 3},
        {"steps": 2, "warmup": 2},
        {"decay": "matrices", "batch": 1},
        {"batch": 1},
        {"batch": 21, "epochs": 4, "clip": 0.3, "extra": ("--micro-batch", 5)},
    ],
    ids=str,
)
def test_recipes_agree(compare, optimizer, options):
    compare(MLP, **OPTIMIZERS[optimizer], **options)


@pytest.mark.parametrize(("optimizer", "betas"), [("adamw", "0.6,0.9"), ("adam", "0,0.5")])
def test_betas_agree(compare, optimizer, betas):
    compare(MLP, **OPTIMIZERS[optimizer], betas=betas)


@pytest.mark.parametrize("clip", [0, 1000], ids=["fused", "apart"])
@pytest.mark.parametrize("network", ["activations", "vgg", "normalised"])
def test_only_matrices_decay(compare, network, clip):
    compare(NETWORKS[network], **OPTIMIZERS["adamw"], decay="matrices", clip=clip)


@pytest.mark.parametrize("network", ["shared", "shared_in_pictures"])
def test_frozen_tensors_count_for_nothing_in_clipping_and_a_reused_layer_once(compare, network):
    compare(NETWORKS[network], **OPTIMIZERS["momentum"], decay="matrices", clip=0.1)


@pytest.mark.parametrize("network", ["gpt", "recurrent", "tied"])
def test_shared_and_recurrent_weights_agree_in_blocks_and_with_matrices_alone_decayed(
    compare, network
):
    options = {"decay": "matrices", "clip": 0.5, "extra": ("--micro-batch", 3)}
    compare(NETWORKS[network], **OPTIMIZERS["adamw"], **options)
