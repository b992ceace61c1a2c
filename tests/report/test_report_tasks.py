"""Several labels, and an autoencoder, on a run's page."""

import pytest
from report_support import page_facts

from support.tasks import task_recipes, write_tags

MARKUP = "<img src=x onerror=alert(1)>"


def test_a_page_has_each_labels_figures_and_its_name_as_text(xarxa, browse, tmp_path):
    recipe = task_recipes(tmp_path)["labels"]
    write_tags(recipe[1], names=[MARKUP, "dog", "eel"])
    result = xarxa.json("train", *recipe, "--out", tmp_path / "run")
    page = browse(tmp_path / "run" / "report.html").check()
    row, own = page.texts.index(MARKUP), result["labels"][0]
    shares = [f"{100 * own[key]:.2f}%" for key in ("precision", "recall", "f1")]
    assert page.texts[row + 1 : row + 5] == [str(own["samples"]), *shares]
    assert "img" not in page.elements
    assert page.curves["Validation F1"] == [2]


def test_a_page_has_an_autoencoders_errors_and_reconstructions(xarxa, browse, tmp_path):
    result = xarxa.json("train", *task_recipes(tmp_path)["pictures"], "--out", tmp_path / "run")
    facts = page_facts(tmp_path / "run" / "report.html")["runs"][0]["validation"]
    assert facts["worst"][0]["error"] == facts["threshold"] == pytest.approx(result["threshold"])
    page = browse(tmp_path / "run" / "report.html").check()
    assert page.curves["Errors"] == [5, 2]
    assert page.elements.count("canvas") == 5 * 3  # as they are, as they come out, and by error
