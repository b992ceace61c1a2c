"""The random networks leave out no layer and no option. The command says which there are."""

from support.networks import SEEDS, random_network


def statements():
    """Each one's kind and keys, and the description that ends with it."""
    for seed in SEEDS:
        lines = random_network(seed)[0].split("; ")
        for index, line in enumerate(lines):
            kind, *words = line.split()
            keys = frozenset(word.split("=")[0] for word in words if "=" in word)
            yield kind, keys, lines[:index], line, lines[index + 1 :]


def test_they_have_every_layer(xarxa):
    known = xarxa.fails("info", "input 1; unheard-of").split("the layers are ")[1]
    used = {kind for kind, *_ in statements()}
    assert used == {"input", "repeat", "end", *known.strip().split(", ")}


def test_they_have_each_option_of_every_layer(xarxa):
    known, used, asked = set(), set(), set()
    for kind, keys, before, line, after in statements():
        used |= {(kind, key) for key in keys}
        if kind in ("input", "repeat", "end") or (kind, keys) in asked:
            continue
        asked.add((kind, keys))  # one option may bring another, or rule it out
        message = xarxa.fails("info", "; ".join([*before, f"{line} unheard-of=1", *after]))
        listed = message.split("; it has ")[1].strip().split(", ")
        assert len(set(listed)) == len(listed), message
        known |= {(kind, key) for key in listed}
    links = {"from", "name"}  # which all layers share
    assert links <= {key for _, key in used}
    assert {(kind, key) for kind, key in known - used if key not in links} == set()
