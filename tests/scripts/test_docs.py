"""The manual keeps up with the command, and its links lead somewhere."""

import re

from support.command import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page):
    return re.sub("```.*?```", "", page.read_text(), flags=re.S)


def anchors(page):
    headings = re.findall("^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_to_files_and_headings_that_exist():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    paths = [page.relative_to(ROOT) for page in PAGES[1:]]
    assert [path for path in paths if f"({path})" not in prose(PAGES[0])] == []


def test_every_command_and_option_is_documented(xarxa):
    names = xarxa.command_names()
    overview = (ROOT / "docs/commands.md").read_text()
    assert [name for name in names if f"`{name}`" not in overview] == []
    helps = "".join(xarxa(name, "--help").stdout for name in names)
    documented = re.findall(r"--[\w-]+", "".join(page.read_text() for page in PAGES))
    assert set(re.findall(r"^  (--[\w-]+)", helps, re.M)) - set(documented) == set()


def test_the_examples_of_descriptions_are_valid(xarxa):
    blocks = re.findall(r"```(\w*)\n(.*?)```", (ROOT / "docs/descriptions.md").read_text(), re.S)
    examples = [text for language, text in blocks if not language]
    assert examples
    for text in examples:
        assert xarxa.json("info", "--net", text.replace("outputs", "10"))["parameters"] > 0
