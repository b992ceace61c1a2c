"""A slip gives an exception of a fitting class, which says what to pass, in Python's spelling."""

import numpy as np
import pytest

import xarxa
from xarxa import DeviceError, DivergedError, InputError

X = np.random.default_rng(6).normal(size=(20, 5)).astype(np.float32)
Y = np.arange(20) % 3
TABLE = {"a": X[:, 0], "b": X[:, 1], "price": X[:, 2]}


def spoiled(value, kind=np.float32):
    x = X.astype(kind)
    x[4, 2] = value
    return x


#: The arguments, the keywords, the class and the message.
TRAINING = [
    ((X, Y), {"epoch": 3}, TypeError, r"train\(\) has no option 'epoch'; did you mean 'epochs'"),
    ((X, Y), {"batch_size": 3}, TypeError, "did you mean 'batch'"),
    ((X, Y), {"learningrate": 3}, TypeError, "did you mean 'lr'"),
    ((X, Y), {"raw": True}, TypeError, "no option 'raw'; it has .*weight_decay"),
    ((X, Y), {"lr": 1, "learning_rate": 1}, TypeError, "lr under both of its names"),
    ((X, Y), {"lr": -1}, ValueError, "^`lr` needs a number above 0, not '-1'"),
    ((X, Y), {"lr": float("nan")}, ValueError, "`lr` needs a number above 0"),
    ((X, Y), {"lr": {}}, TypeError, "`lr` should be a number.* not dict"),
    ((X, Y), {"lr": []}, ValueError, "`lr` needs a number"),
    ((X, Y), {"epochs": 2.5}, ValueError, "`epochs` needs a whole number"),
    ((X, Y), {"epochs": 10**30}, ValueError, "`epochs` needs a whole number"),
    ((X, Y), {"epochs": True}, ValueError, "`epochs` needs a whole number"),
    ((X, Y), {"optimizer": "adamm"}, ValueError, "'adamm'.*adam"),
    (
        (X, Y),
        {"nesterov": True, "optimizer": "sgd"},
        ValueError,
        "`nesterov=True` needs `momentum`",
    ),
    ((X, Y), {"optimizer": "sgd\0"}, ValueError, "NUL"),
    ((X, Y), {"device": "cuda:99"}, DeviceError, "."),
    ((X, Y), {"net": ["linear 3"]}, TypeError, "`net` should be a description"),
    ((X, Y), {"net": "lineer 3; relu"}, InputError, "lineer.*linear"),
    ((X, Y), {"net": "linear 2"}, InputError, "end it with 'linear 3'"),
    ((X, Y), {"callback": 3}, TypeError, "`callback` should be a function"),
    ((X, Y), {"weights": np.ones(20)}, TypeError, "`sample_weights`"),
    ((X, Y), {"sample_weights": np.ones(19)}, InputError, "19 `sample_weights`, but x has 20"),
    ((X, Y), {"sample_weights": -np.ones(20)}, InputError, "weight"),
    ((X, Y), {"sample_weights": "w"}, (ValueError, TypeError), "`sample_weights`"),
    ((X, Y), {"lengths": np.ones(20), "net": "linear 3"}, ValueError, "lengths are for sequences"),
    ((X, Y), {"val": (X[:, :4], Y)}, InputError, "x_val: the samples are 4, but those of x are 5"),
    ((X, Y), {"val": X}, ValueError, "give y_val"),
    ((X, Y), {"val": (X,)}, TypeError, r"\(x, y\)"),
    ((X, Y), {"val": 1.5}, ValueError, "^`val` must be a path, or at least 0 and below 1"),
    ((X, Y), {"target": "a"}, ValueError, "are for tables"),
    ((X, X), {"net": "linear 5", "optimizer": "sgd", "lr": 1e9}, DivergedError, "`lr=1e.08`"),
    ((X,), {}, ValueError, 'give y, or give `task="reconstruct"`'),
    ((X, Y[:-1]), {}, InputError, "19 labels or targets, but x has 20"),
    ((X, 1), {}, InputError, "1 labels or targets, but x has 20"),
    ((X, "price"), {}, TypeError, "target='price'"),
    ((X, ["a"] * 20), {}, InputError, "at least two"),
    ((X, [None] * 20), {}, InputError, "missing"),
    ((X, [{}] * 20), {}, TypeError, "y has a cell that is a dict"),
    ((X, np.full(20, np.inf)), {}, InputError, "infinite"),
    ((X, [[1], [1, 2]] * 10), {}, InputError, "the rows of y differ in length"),
    ((spoiled(np.nan), Y), {}, InputError, "x: value 2 of sample 4 .* is NaN"),
    ((spoiled(np.inf), Y), {}, InputError, "x: value 2 of sample 4 .* is infinite"),
    ((spoiled(1e300, float), Y), {}, InputError, "x: value 2 of sample 4"),
    ((spoiled(None, object), Y), {}, InputError, "x: value 2 of sample 4 .* is NaN"),
    ((np.ma.masked_equal(spoiled(7), 7), Y), {}, InputError, "x: value 2 of sample 4 .* is NaN"),
    ((X.astype(complex), Y), {}, TypeError, "real numbers, and its dtype is complex128"),
    ((X.astype(str), Y), {}, TypeError, "a DataFrame, or a dict of columns"),
    ((X[:0], Y[:0]), {}, InputError, "no samples"),
    ((X[:, :0], Y), {}, InputError, "no samples"),
    (([], []), {}, InputError, "no samples"),
    ((X.reshape(20, 5, 1, 1, 1), Y), {}, InputError, "5 axes"),
    ((np.ones((1,) * 9), Y), {}, InputError, "9 axes"),
    (([np.ones((2, 3)), np.ones((3, 2))], [0, 1]), {}, InputError, r"x\[1\] is \(3, 2\)"),
    ((list(np.ma.masked_equal(spoiled(7), 7)), Y), {}, InputError, "value 2 of sample 4 .* NaN"),
    ((spoiled(10**400, object), Y), {}, InputError, "x has a number beyond 1e308"),
    (([[1, 2], 3], [0, 1]), {}, ValueError, "rows are of one size"),
    ((None, Y), {}, TypeError, "a path, an array, a DataFrame or a dict of columns, not NoneType"),
    ((iter(X), Y), {}, TypeError, "x should be an array, not iterator"),
    (("absent.csv",), {}, FileNotFoundError, "absent.csv: cannot"),
    (("shapes", Y), {}, TypeError, "brings its own targets"),
    ((TABLE,), {}, ValueError, "`target=COLUMN`; the columns are a, b, price"),
    ((TABLE,), {"target": "prize"}, InputError, "did you mean 'price'"),
    ((TABLE,), {"target": "`learning_rate`"}, InputError, "no column '`learning_rate`'"),
    ((TABLE,), {"target": 1}, InputError, "no column is called 1; give its name"),
    ((TABLE, Y), {"target": "a"}, TypeError, "not both"),
    ((TABLE, Y[:5]), {}, InputError, "'target' has 5 rows, but 'a' has 20"),
    ((TABLE | {"c": X},), {"target": "a"}, InputError, r"column 'c' .* shape is \(20, 5\)"),
    ((TABLE | {"c": 3},), {"target": "a"}, TypeError, "column 'c' should be a list or an array"),
    ((TABLE | {"c": set(range(20))},), {"target": "a"}, TypeError, "column 'c' should be"),
    ((TABLE | {"c": [object()] * 20},), {"target": "a"}, TypeError, "column 'c' has a cell"),
    ((TABLE | {"c": X[:, 0] * 1j},), {"target": "a"}, TypeError, "column 'c' has a cell"),
    ((TABLE | {"c": ["a\0b"] * 20},), {"target": "a"}, ValueError, "column 'c' has a NUL"),
    ((TABLE | {"c": [b"\xff"] * 20},), {"target": "a"}, InputError, "row 1 .* not UTF-8"),
    ((TABLE | {"c": spoiled(np.inf)[:, 2]},), {"target": "a"}, InputError, "table, row 4 .*'c'"),
    (({},), {}, InputError, "no columns"),
    (({"a": []},), {}, InputError, "no rows"),
]


@pytest.mark.filterwarnings("ignore::xarxa.XarxaWarning", "ignore:Creating an ndarray from ragged")
@pytest.mark.parametrize(("arguments", "keywords", "kind", "message"), TRAINING)
def test_training_refuses(arguments, keywords, kind, message):
    with pytest.raises(kind, match=message) as caught:
        xarxa.train(*arguments, **{"threads": 1} | keywords)
    assert "--" not in str(caught.value)


USING = [
    (lambda m: m.predict(X[:, :4]), InputError, "the samples are 4, but the network's input is 5"),
    (lambda m: m.predict(X[:5, :1]), InputError, r"shape \(5, 1\).*\(samples, 5\)"),
    (lambda m: m.predict(X[:0, :4]), InputError, "no samples"),
    (lambda m: m.predict(spoiled(np.nan)), InputError, "x: value 2 of sample 4 .* is NaN"),
    (lambda m: m.predict(spoiled(1e300, float)), InputError, "x: value 2 of sample 4"),
    (lambda m: m.predict(np.full((2, 5), 3.4e38)), InputError, "sample 0 .* is not finite"),
    (lambda m: m.predict(X.astype(complex)), TypeError, "real numbers"),
    (lambda m: m.predict(None), TypeError, "not NoneType"),
    (lambda m: m.predict(X, epochs=1), TypeError, r"predict\(\) has no option 'epochs'"),
    (lambda m: m.predict(X, raw=1), ValueError, "`raw` needs yes or no"),
    (lambda m: m.predict(X, layer="nine"), ValueError, r"'nine'; model.info\(\) lists"),
    (lambda m: m.predict([[1] * 5, [1]]), ValueError, "give samples of one size"),
    (lambda m: m.generate(["a", "b"]), TypeError, "`prompt` should be one str"),
    (lambda m: m.evaluate(X), ValueError, "there are no targets; give y$"),
    (lambda m: m.stream(), InputError, r"use predict\(\)"),
    (lambda m: m.export("model.c", precision="int8", data=X), TypeError, r"data=\(x, y\)"),
    (lambda m: m.predict(X, threads=[[1]]), TypeError, "`threads` should be"),
    (lambda m: m.predict(b"no picture"), ValueError, "picture"),
    (lambda m: m.predict(xarxa.Picture(np.ones((4, 4, 2), "u1"))), InputError, "HxWx3"),
    (lambda m: m.predict(xarxa.Picture(np.ones((4, 4, 3)))), InputError, "uint8"),
    (lambda m: m.classify(X, raw=True), TypeError, r"are for predict\(\)"),
    (lambda m: m.evaluate(X), ValueError, "give y"),
    (lambda m: m.evaluate(X, Y + 1), InputError, "label 3"),
    (lambda m: m.forecast(X), ValueError, "trained with `window`"),
    (lambda m: m.segment(np.ones((4, 4), "u1")), ValueError, "pixel|segment"),
    (lambda m: m.generate("a"), ValueError, "text"),
    (lambda m: m.generate("a", tokens=-1), ValueError, "`tokens`"),
    (lambda m: m.stream(), ValueError, "sequence"),
    (lambda m: m.train(X[:, :4], Y), InputError, "input is 5"),
    (lambda m: m.train(X, Y, net="linear 3"), TypeError, "weights=model"),
    (lambda m: m.train(X, Y, freeze="nine"), ValueError, "`freeze` 'nine' matches no layer"),
    (lambda m: m.trainer(epochs=3), TypeError, r"trainer\(\) has no option 'epochs'"),
    (lambda m: m.trainer(batch=8).step(X, Y), ValueError, "20 samples.*`batch` allows from 1 to 8"),
    (lambda m: m.trainer().step(X, Y + 1), InputError, "label 3"),
    (lambda m: m.trainer().step(X, Y + 2**32), InputError, "label|classes"),
    (lambda m: m.trainer().step(X, Y[:5]), InputError, "5 labels"),
    (lambda m: m.trainer().step(X, Y + 0.5), InputError, "class"),
    (lambda m: m.trainer().step(X[:0], Y[:0]), ValueError, "0 samples"),
    (lambda m: m.trainer().step(spoiled(np.nan), Y), InputError, "NaN"),
    (lambda m: m.trainer().step(X, Y, lr=-1), ValueError, "not negative"),
    (lambda m: m.trainer().step(X, Y, lr="fast"), TypeError, "`lr` should be a number"),
    (lambda m: m.load_state_dict({}), InputError, "lacks 0.weight, .*strict=False"),
    (lambda m: m.load_state_dict([]), TypeError, "a dict of arrays"),
    (lambda m: m.load_state_dict(m.state_dict() | {"fc": 1}), InputError, "does not, fc"),
    (lambda m: m.load_state_dict({"0.weight": np.ones((5, 8))}, False), InputError, r"\(8, 5\)"),
    (
        lambda m: m.load_state_dict({"0.bias": np.ones(8), "2.bias": [0, np.nan, 0]}, False),
        InputError,
        "value 1 .* '2.bias' is a NaN",
    ),
    (lambda m: m.save(3), TypeError, "a str or a path, not int"),
    (lambda m: m.save("absent/model.safetensors"), FileNotFoundError, "absent/"),
    (lambda m: m.save("model.onnx"), ValueError, r"use export\(\)"),
    (lambda m: m.export("model.pt"), ValueError, ".onnx, .safetensors or .c"),
    (lambda m: m.export("model.c", precision="int8"), ValueError, "`data`"),
    (lambda m: m.export("model.onnx", precision="int4"), ValueError, "int4"),
    (lambda m: xarxa.load("absent"), FileNotFoundError, "absent"),
    (lambda m: xarxa.load(b"rubbish"), InputError, "."),
    (lambda m: xarxa.load(b""), ValueError, "."),
    (lambda m: xarxa.load(m), TypeError, "not Model"),
    (lambda m: xarxa.Model(), ValueError, "give one with `net`"),
    (lambda m: xarxa.Model("input 2; linear 1").report(), ValueError, "train the model"),
    (lambda m: xarxa.Model("input 2; linear 1").classify(X), ValueError, r"use predict\(\)"),
    (lambda m: xarxa.resume(".", lr=1), TypeError, "keeps its recipe"),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("call", "kind", "message"), USING)
def test_a_model_refuses_and_stays_as_it_was(tmp_path, monkeypatch, trained, call, kind, message):
    monkeypatch.chdir(tmp_path)
    before = trained.predict(X)
    with pytest.raises(kind, match=message):
        call(trained)
    assert np.array_equal(trained.predict(X), before)
    assert list(tmp_path.iterdir()) == []


def test_every_use_of_a_closed_model_is_refused(trained):
    trainer, calls = trained.trainer(), {}
    with trained:
        trained.predict(X)
    trained.close()
    calls |= dict.fromkeys(["predict", "classify", "forecast", "segment", "sample_names"], (X,))
    calls |= dict.fromkeys(
        ["trainer", "stream", "generate", "info", "state_dict", "__getstate__"], ()
    )
    calls |= {"train": (X, Y), "evaluate": (X, Y), "save": ("a",), "export": ("a.onnx",)}
    for name, arguments in calls.items():
        with pytest.raises(ValueError, match="the model is closed"):
            getattr(trained, name)(*arguments)
    with pytest.raises(ValueError, match="its model was closed"):
        trainer.step(X, Y)
    assert repr(trained) == "<xarxa.Model, closed>"


@pytest.mark.parametrize(("name", "save"), [("x.npy", np.save), ("x.npz", np.savez)])
def test_only_a_model_without_a_task_is_offered_reconstruction(tmp_path, trained, name, save):
    save(tmp_path / name, X) if save is np.save else save(tmp_path / name, x=X)
    with pytest.raises(InputError, match=r'or give `task="reconstruct"`$'):
        xarxa.train(tmp_path / name)
    with pytest.raises(InputError, match="targets") as caught:
        trained.export(tmp_path / "model.c", precision="int8", data=tmp_path / name)
    assert "`task" not in str(caught.value)


def test_a_parquet_file_is_sent_to_pandas(tmp_path):
    (tmp_path / "sales.parquet").write_bytes(b"PAR1" + bytes(40))
    with pytest.raises(InputError, match=r"pandas.read_parquet\(\)"):
        xarxa.train(tmp_path / "sales.parquet", target="price")
