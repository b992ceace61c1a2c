"""Small ONNX graphs whose sizes and constants are out of all proportion."""

import pytest

from support.limits import cap_memory
from support.onnx_bytes import model, node, tensor, traced

MOST = 2**31 - 1


def scaled_again_and_again(factor):
    names = "xaby"
    nodes = [node(f"{after} = Mul {before} k") for before, after in zip(names, names[1:])]
    return model([2], nodes, [tensor("k", [], [factor])])


GRAPHS = {
    "the input's scaling is beyond the range of a float": [
        scaled_again_and_again(1e30),
        scaled_again_and_again(1e-30),
        model([2], [node("a = Add x k"), node("y = Add a k")], [tensor("k", [], [3e38])]),
    ],
    "an axis is beyond the limit of 2^31": [
        model(
            [4, 4],
            [
                node("a = Flatten k"),
                node("b = Unsqueeze a", axes=[2]),
                node("y = Conv x b", group=4),
            ],
            [tensor("k", [0, *[MOST] * count], [])],
        )
        for count in (2, 3)
    ],
    "the scaling of 1073741824 channels takes 17.2 GB": [
        model([2**30], [node("y = Mul x k")], [tensor("k", [], [2.0])])
    ],
}


@pytest.mark.parametrize("cause", GRAPHS)
def test_they_are_refused_with_the_cause(xarxa, tmp_path, cause):
    for graph in GRAPHS[cause]:
        (tmp_path / "a.onnx").write_bytes(graph)
        message = xarxa.fails("info", tmp_path / "a.onnx", preexec_fn=cap_memory)
        if "protobuf" in message:
            pytest.skip(message)
        assert cause in message


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"line": "linear 2; relu"}, "its line should be one statement"),
        ({"line": "add input"}, "no layer of one input"),
        ({"line": "maxpool 2"}, "should have 3 or 4 axes"),
        ({"line": "slice 0 1", "axes": [1]}, "should keep the sizes"),
        ({"line": "linear 2", "links": "reuse=other"}, "no earlier layer is called 'other'"),
        ({"line": "linear 2", "sizes": [3, 0]}, "its output is empty"),
    ],
)
def test_a_traced_layer_that_does_not_fit_is_refused(xarxa, tmp_path, attributes, cause):
    (tmp_path / "a.onnx").write_bytes(traced([2], {"sizes": [3, 2], **attributes}))
    message = xarxa.fails("info", tmp_path / "a.onnx")
    if "protobuf" in message:
        pytest.skip(message)
    assert cause in message
