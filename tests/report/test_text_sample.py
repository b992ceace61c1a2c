"""The page of a run on text shows some that its model wrote."""

import json

from support.texts import LSTM, write_text

MARKUP = "</script><b>&amp;<!-- é\n"


def test_the_sample_is_the_kept_models_and_stays_text(xarxa, browse, tmp_path):
    words = "--context", 24, "--net", LSTM, "--steps", 150, "--batch", 4, "--lr", 0.05
    run = tmp_path / "run"
    xarxa("train", "--data", write_text(tmp_path / "a.txt", 40 * MARKUP), *words, "--out", run)
    sample = json.loads((run / "run.json").read_text())["sample"]
    assert MARKUP in sample
    assert sample == xarxa("generate", run, "--temperature", 0.8).stdout
    page = browse(run / "report.html").check()
    assert sample.strip() in map(str.strip, page.texts)
    assert "script" not in page.elements
