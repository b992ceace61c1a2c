#!/usr/bin/env python3
"""Imports models at their full size, and holds them against ONNX Runtime and PyTorch.

    bench/onnx_models.py torchvision FOLDER [NAME...]   from both exporters; each takes a step
    bench/onnx_models.py pretrained FOLDER PHOTO...     needs timm and transformers

The exported files are kept in FOLDER, and used again.
"""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch

XARXA = os.environ.get("XARXA", str(Path(__file__).parents[1] / "build/xarxa"))
MODELS = ["mobilenet_v3_small", "shufflenet_v2_x0_5", "convnext_tiny", "vit_b_32"]


def xarxa(*words: object) -> None:
    subprocess.run([XARXA, *map(str, words), "--threads", "1", "--quiet"], check=True)


def export(module: torch.nn.Module, path: Path, *, dynamo: bool) -> Path:
    if not path.exists():
        example = (torch.zeros(1, 3, 224, 224),)
        torch.onnx.export(module.eval(), example, str(path), dynamo=dynamo, verbose=False)
    return path


def predict(path: Path, x: Any) -> Any:
    inputs, outputs = path.parent / "x.npy", path.parent / "y.npy"
    np.save(inputs, x)
    xarxa("predict", path, inputs, "--raw", "--out", outputs)
    return np.load(outputs)


def lively(name: str) -> torch.nn.Module:
    """As they start, these give the same outputs for any input."""
    import torchvision

    torch.manual_seed(0)
    module: torch.nn.Module = torchvision.models.get_model(name)
    for key, values in module.named_parameters():
        if key.endswith("layer_scale") or not values.any():
            values.data.normal_(0, 0.1)
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
    if any(isinstance(layer, torch.nn.BatchNorm2d) for layer in module.modules()):
        with torch.no_grad():
            module(torch.randn(4, 3, 224, 224))
    return module


def check_torchvision(folder: Path, names: list[str]) -> bool:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    x, worst = np.random.default_rng(0).normal(size=(2, 3, 224, 224)).astype(np.float32), 0.0
    np.savez(folder / "data.npz", x_train=x, y_train=np.array([0, 999]))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    for name in names or MODELS:
        module = lively(name)
        for exporter in ("tracing", "dynamo"):
            path = export(module, folder / f"{name}.{exporter}.onnx", dynamo=exporter == "dynamo")
            session = onnxruntime.InferenceSession(path, options)
            key = session.get_inputs()[0].name
            expected = np.concatenate([session.run(None, {key: each[None]})[0] for each in x])
            error = np.abs(predict(path, x) - expected).max() / np.abs(expected).max()
            recipe = ["--val", 0, "--epochs", 1, "--optimizer", "sgd", "--lr", 1e-6, "--force"]
            data = ["--data", folder / "data.npz", "--task", "classify"]
            xarxa("train", *data, "--weights", path, *recipe, "--out", folder / "run")
            print(f"{name}, {exporter}: within {error:.1e} of the greatest output; took a step")
            worst = max(worst, error)
    return worst < 2e-4


class Logits(torch.nn.Module):
    """With the scaling that Hugging Face's ViT was trained with, of pixels from 0 to 255."""

    def __init__(self, inner: torch.nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, x: torch.Tensor) -> Any:
        return self.inner(x / 127.5 - 1).logits


def check_pretrained(folder: Path, photos: list[str]) -> bool:
    import timm
    import transformers
    from PIL import Image
    from torchvision import transforms

    def pixels(side: int) -> torch.Tensor:
        steps = [transforms.Resize(side), transforms.CenterCrop(224), transforms.PILToTensor()]
        crop = transforms.Compose(steps)
        return torch.stack([crop(Image.open(each).convert("RGB")) for each in photos]).float()

    scale = transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    mobile = timm.create_model("mobilenetv3_small_100.lamb_in1k", pretrained=True)
    vit = transformers.ViTForImageClassification.from_pretrained(
        "google/vit-base-patch16-224", use_kernels=False
    )
    agree = True
    for name, module, x, words in [
        ("mobilenetv3", mobile, scale(pixels(256) / 255), ["--normalize", "imagenet"]),
        ("vit", Logits(vit), pixels(224), []),
    ]:
        path = export(module, folder / f"pretrained-{name}.onnx", dynamo=False)
        with torch.no_grad():
            theirs = module.eval()(x).argmax(1).tolist()
        xarxa("predict", path, *photos, *words, "--out", folder / "y.npy")
        ours = np.load(folder / "y.npy").argmax(1).tolist()
        print(f"{name}: PyTorch names {theirs}, and xarxa {ours}")
        agree &= ours == theirs
    return agree


if __name__ == "__main__":
    checks = {"torchvision": check_torchvision, "pretrained": check_pretrained}
    if len(sys.argv) < 3 or sys.argv[1] not in checks:
        sys.exit(__doc__)
    torch.set_num_threads(1)
    Path(sys.argv[2]).mkdir(exist_ok=True)
    sys.exit(not checks[sys.argv[1]](Path(sys.argv[2]), sys.argv[3:]))
