"""A segmentation's page shows pictures with their true and their predicted masks."""

import base64
import json

import numpy as np
from PIL import Image

from support.masks import SMALL_UNET, write_pairs


def test_the_masks_are_those_of_the_data_and_of_predict(xarxa, browse, tmp_path):
    write_pairs(tmp_path / "set/train", classes=3)
    drawn = write_pairs(tmp_path / "set/val", [(150, 40), (20, 30)], 3)
    recipe = ["--net", SMALL_UNET, "--size", 16, "--epochs", 3, "--lr", 0.02, "--threads", 1]
    xarxa("train", "--data", tmp_path / "set", *recipe, "--out", tmp_path / "run")
    xarxa("predict", tmp_path / "run", tmp_path / "set", "--out", f"{tmp_path}/out/")
    shown = json.loads((tmp_path / "run/run.json").read_text())["validation"]["masks"]
    assert len(shown) == len(drawn)
    for i, (each, step) in enumerate(zip(shown, (2, 1))):
        actual, predicted = (
            list(base64.b64decode(each[key] + "==")) for key in ("actual", "predicted")
        )
        assert actual == drawn[i][::step, ::step].ravel().tolist()
        assert (
            predicted
            == np.asarray(Image.open(tmp_path / f"out/{i}.png"))[::step, ::step].ravel().tolist()
        )
    page = browse(tmp_path / "run/report.html").check()
    assert page.elements.count("canvas") == 4 * len(drawn)
    assert {"Masks", "Validation IoU", "IoU", "pixels"} <= set(page.texts)
