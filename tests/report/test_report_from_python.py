"""The page of a run that had no folder draws as well as any other."""

import numpy as np

import xarxa


def test_a_models_own_report_is_drawn(browse, points, tmp_path):
    arrays = np.load(points)
    names = np.array(["ant", "<b>bee</b>", "cricket"])[arrays["y_train"]]
    model = xarxa.train(arrays["x_train"], names, epochs=4, folds=2, val=0.2, threads=1)
    (tmp_path / "page.html").write_text(model.report(), encoding="utf-8")
    page = browse(tmp_path / "page.html").check()
    assert "<b>bee</b>" in page.texts
    assert [4, 4] in page.curves.values()
    assert any("fold" in text.lower() for text in page.texts)
