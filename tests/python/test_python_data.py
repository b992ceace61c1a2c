"""Every form that data may take gives what its plainest form does."""

import datetime
import mmap
from collections import namedtuple
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

import xarxa
from xarxa._arrays import as_numbers

QUICK = {"net": "linear 8; relu; linear outputs", "epochs": 2, "threads": 1}
WHOLE = np.random.default_rng(4).integers(0, 100, (70, 6))
LABELS = WHOLE[:, :3].argmax(1)


def weights(model):
    return [each.tobytes() for each in model.state_dict().values()]


def unaligned(x):
    room = np.zeros(x.size * 4 + 1, np.uint8)[1:].view(np.float32).reshape(x.shape)
    room[...] = x
    return room


def read_only(x):
    return np.frombuffer(x.astype(np.float32).tobytes(), np.float32).reshape(x.shape)


TYPES = ["u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f8", "g", ">f4", ">i8", "O"]
FORMS = {name: lambda x, name=name: x.astype(name) for name in TYPES} | {
    "Fortran": lambda x: np.asfortranarray(x, np.float32),
    "strided": lambda x: x.astype(np.float32).repeat(2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1].astype(np.float32)[::-1],
    "unaligned": unaligned,
    "read-only": read_only,
    "masked": np.ma.array,
    "lists": np.ndarray.tolist,
    "rows": list,
    "memoryview": lambda x: memoryview(x.copy()),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_array_of_any_type_and_layout_gives_the_same_bits(form):
    plain = WHOLE.astype(np.float32)
    model = xarxa.train(plain, LABELS, **QUICK)
    assert weights(xarxa.train(FORMS[form](WHOLE), LABELS, **QUICK)) == weights(model)
    for count in (70, 5):  # more than a batch, and then the short way
        expected = model.predict(plain[:count])
        assert np.array_equal(model.predict(FORMS[form](WHOLE[:count])), expected)


def test_the_short_way_gives_the_long_ways_bits():
    pictures = np.random.default_rng(5).integers(0, 256, (20, 3, 6, 6), np.uint8)
    model = xarxa.train(pictures, np.arange(20) % 2, **QUICK | {"net": "conv 2; linear outputs"})
    first = model.predict(pictures)  # which has no predictor yet
    assert np.array_equal(model.predict(pictures), first)
    assert np.array_equal(model.predict(pictures.transpose(0, 2, 3, 1)), first)
    assert np.array_equal(model.predict(pictures[0]), model.predict(pictures[:1].tolist()))
    assert model.predict(pictures[:0]).shape == (0, 2)


@pytest.mark.parametrize("kind", [np.float32, np.uint8])
def test_an_array_that_is_laid_out_well_is_not_copied(tmp_path, kind):
    np.save(tmp_path / "x.npy", WHOLE.astype(kind))
    for x in (WHOLE.astype(kind)[10:], np.load(tmp_path / "x.npy", mmap_mode="r")):
        assert np.shares_memory(as_numbers(x, "x"), x)
        assert len(xarxa.train(x, LABELS[: len(x)], **QUICK).history) == 2


@pytest.mark.parametrize(
    "change",
    [np.random.default_rng(0).shuffle, lambda x: x[3:4, 2:3].fill(101), lambda x: x.fill(np.nan)],
)
def test_an_array_that_changes_during_training_is_an_error(trained, points, change):
    x, before = points[0].repeat(8, axis=0), weights(trained)
    with pytest.raises(xarxa.InputError, match=r"x was changed during training.*x\.copy\(\)"):
        trained.train(x, points[1].repeat(8), epochs=3, callback=lambda _: change(x))
    assert weights(trained) == before


def test_an_array_cannot_be_freed_during_training():
    held = [WHOLE.astype(np.float32)]
    expected = weights(xarxa.train(held[0], LABELS, **QUICK))
    with pytest.raises(ValueError, match="cannot resize"):
        xarxa.train(
            held[0][:], LABELS, **QUICK, callback=lambda _: held[0].resize(1, refcheck=False)
        )
    model = xarxa.train(held.pop(), LABELS, **QUICK, callback=lambda _: np.ones(WHOLE.size, "f4"))
    assert weights(model) == expected

    mapped = mmap.mmap(-1, WHOLE.size * 4)
    x = np.ndarray(WHOLE.shape, np.float32, mapped)
    x[...] = WHOLE
    with pytest.raises(BufferError):
        xarxa.train(x, LABELS, **QUICK, callback=lambda _: mapped.close())
    del x


def test_words_are_classes_and_are_matched_by_name():
    words = np.array(["pear", "apple", "ñora"])[LABELS]
    model = xarxa.train(WHOLE, words, **QUICK)
    assert model.classes == ["apple", "pear", "ñora"]
    assert weights(model) == weights(xarxa.train(WHOLE, np.array([1, 0, 2])[LABELS], **QUICK))
    chosen = words != "apple"
    right = np.mean(model.classify(WHOLE[chosen]) == words[chosen])
    assert model.evaluate(WHOLE[chosen], words[chosen].tolist())["accuracy"] == pytest.approx(right)
    model.train(WHOLE[chosen], words[chosen], epochs=30, lr=0.05)
    assert model.classes == ["apple", "pear", "ñora"]
    assert np.mean(model.classify(WHOLE[chosen]) == words[chosen]) > 0.8
    with pytest.raises(xarxa.InputError, match=r"'peer' is not among.*did you mean 'pear'"):
        model.evaluate(WHOLE[:2], ["apple", "peer"])


def test_fewer_words_than_a_model_has_unnamed_classes_are_refused(trained, points):
    with pytest.raises(xarxa.InputError, match="2 classes, but the model has 3"):
        trained.train(points[0], np.where(points[1] == 0, "b", "c"))


@pytest.mark.parametrize("gap", [None, float("nan")])
def test_samples_without_a_word_are_left_out(gap):
    words = ["a", "b", gap, "b", "a"] * 14
    model = xarxa.train(WHOLE, words, **QUICK)
    assert model.classes == ["a", "b"]
    assert "x: left out 14 samples whose target is missing" in model.notes


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ([False, True], {}),
        ([0, 1], {}),
        ([-1, 1], {"task": "classify"}),
        ([0.5, 1.5], {"task": "classify"}),
    ],
)
def test_classes_come_back_as_they_were_given(labels, options):
    y = np.array(labels)[(LABELS > 0).astype(int)]
    for x in (WHOLE, dict(zip("abcdef", WHOLE.T, strict=True))):
        model = xarxa.train(x, y, **QUICK | options | {"epochs": 40, "lr": 0.05})
        assert model.classes == labels
        assert np.mean(model.classify(x) == y) > 0.8


def test_validation_and_weights_may_be_in_memory(tmp_path):
    parts = {
        "x_train": WHOLE[:50],
        "y_train": LABELS[:50],
        "x_val": WHOLE[50:],
        "y_val": LABELS[50:],
    }
    np.savez(tmp_path / "parts.npz", **parts)
    model = xarxa.train(WHOLE[:50], LABELS[:50], val=(WHOLE[50:], LABELS[50:]), **QUICK)
    expected = xarxa.train(tmp_path / "parts.npz", **QUICK)
    assert model.history[-1]["val_loss"] == expected.history[-1]["val_loss"]

    table, amounts = dict(zip("abcdef", WHOLE.T, strict=True)), np.arange(70) % 3 + 1
    named = xarxa.train(table | {"y": LABELS, "w": amounts}, sample_weights="w", **QUICK)
    assert weights(xarxa.train(table, LABELS, sample_weights=amounts, **QUICK)) == weights(named)
    assert weights(xarxa.train(table, LABELS, **QUICK)) != weights(named)
    model = xarxa.train(table, LABELS, val=(table, LABELS), **QUICK)
    assert model.history[-1]["val_loss"] == pytest.approx(model.evaluate(table, LABELS)["loss"])

    hits = model.classify(table) == LABELS
    figures = model.evaluate(table, LABELS, sample_weights=amounts)
    assert figures["accuracy"] == pytest.approx(np.average(hits, weights=amounts))
    model = xarxa.train(WHOLE, LABELS, **QUICK)
    hits = model.classify(WHOLE) == LABELS
    figures = model.evaluate(WHOLE, LABELS, sample_weights=amounts)
    assert figures["accuracy"] == pytest.approx(np.average(hits, weights=amounts))


def test_sequences_of_several_lengths_may_be_a_list():
    lengths, options = (
        np.arange(70) % 6 + 1,
        QUICK | {"net": "embedding 4 tokens=100; gru 4; linear outputs"},
    )
    x, y = (
        [row[:length] for row, length in zip(each, lengths, strict=True)]
        for each in (WHOLE, WHOLE % 3)
    )
    model = xarxa.train(x, y, **options)
    assert weights(model) == weights(xarxa.train(WHOLE, WHOLE % 3, lengths=lengths, **options))
    assert [cell is None for cell in model.classify(x)[1]] == [False] * 2 + [True] * 4
    assert model.predict(np.hstack([WHOLE, WHOLE])).shape == (70, 12, 3)


def records_of(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def test_a_table_may_be_lists_records_a_structured_array_or_one_row(sales):
    model = xarxa.train(sales, target="price", **QUICK)
    lists = {name: column.tolist() for name, column in sales.items()}
    assert isinstance(lists["sold"][0], datetime.date)
    structured = np.rec.fromarrays(list(sales.values()), names=list(sales))
    for table in (lists, records_of(lists), records_of(sales), structured):
        assert weights(xarxa.train(table, target="price", **QUICK)) == weights(model)
    inputs = {name: column for name, column in sales.items() if name != "price"}
    assert weights(xarxa.train(inputs, sales["price"], **QUICK)) == weights(model)
    assert model.evaluate(inputs, sales["price"]) == model.evaluate(sales)

    rows = model.predict(sales, batch=1)
    for index in (0, 7, 11, 13):  # three of which lack a cell
        row = records_of(lists)[index] | {"remarks": None}
        assert np.array_equal(model.predict(row), rows[index : index + 1])
    reordered = dict(reversed(inputs.items())) | {"history": [[1, 2]] * 120}
    assert np.array_equal(model.predict(reordered), model.predict(sales))


def test_the_last_column_is_the_callers_own_last(sales):
    inputs = {name: sales[name] for name in ("size", "garden", "town")}
    model = xarxa.train(inputs, sales["price"], ignore=[-1], sample_weights=np.ones(120), **QUICK)
    assert model.predict({"size": 80, "garden": True}).shape == (1, 1)


def test_labels_that_are_floats_get_a_warning():
    with pytest.warns(xarxa.XarxaWarning, match='for classes, give `task="classify"`'):
        assert xarxa.train(WHOLE, LABELS.astype(float), **QUICK).classes is None


def test_a_column_of_paths_is_a_list_of_pictures(tmp_path):
    paths = [tmp_path / f"{index}.png" for index in range(10)]
    for index, path in enumerate(paths):
        Image.new("L", (8, 8), 200 * (index % 2) + index).save(path)
    model = xarxa.train({"file": paths}, ["dark", "light"] * 5, **QUICK | {"epochs": 20})
    assert model.classify(paths[:2]).tolist() == ["dark", "light"]


def test_booleans_fit_a_column_that_was_0_and_1(sales):
    model = xarxa.train(sales | {"garden": sales["garden"].astype(int)}, target="price", **QUICK)
    expected = model.predict(sales | {"garden": sales["garden"].astype(int)})
    assert np.array_equal(model.predict(sales), expected)
    assert np.array_equal(
        model.predict(sales | {"garden": sales["garden"].astype(object)}), expected
    )


def test_identifiers_beyond_a_doubles_digits_stay_apart():
    table = {"shop": 2**60 + np.arange(60) % 3, "label": np.arange(60) % 3}
    model = xarxa.train(table, categorical="shop", **QUICK | {"epochs": 30, "lr": 0.05})
    assert model.evaluate(table)["accuracy"] == 1


def test_booleans_come_back_as_booleans(points):
    x, y = points[0], points[1] > 0
    numbered = xarxa.train(x, y.astype(int), **QUICK)
    for labels in (y, y.tolist()):
        model = xarxa.train(x, labels, **QUICK)
        assert model.classify(x).dtype == bool
        assert np.array_equal(model.predict(x), numbered.predict(x))
        assert model.evaluate(x, y)["accuracy"] == numbered.evaluate(x, y)["accuracy"]
    assert xarxa.train(x, y.astype(int), val=(x, y), **QUICK).classes == [0, 1]
    assert xarxa.train(x, y, task="regress", **QUICK).classes is None


def test_numbers_of_any_class_are_taken(trained):
    row = [Decimal("0.5"), Fraction(1, 4), 10**20, True, 2]
    assert np.array_equal(trained.predict([row]), trained.predict([[0.5, 0.25, 1e20, 1, 2]]))


def test_an_iterator_of_names_is_read_whole(sales):
    listed, iterated = (
        xarxa.train(sales, target="price", ignore=kind(["town", "sold"]), **QUICK)
        for kind in (list, iter)
    )
    assert np.array_equal(iterated.predict(sales), listed.predict(sales))


def test_rows_that_have_names_are_taken_by_them():
    table = np.rec.fromarrays(np.random.default_rng(0).normal(size=(3, 30)), names="a,b,price")
    model, row = xarxa.train(table, target="price", **QUICK), namedtuple("row", "b a")
    rows = [row(each.b, each.a) for each in table[:2]]
    assert np.array_equal(model.predict(rows), model.predict(table[:2]))
    for one in (rows[0], table[0]):
        assert np.array_equal(model.predict(one), model.predict(table[:1]))


def test_pillow_images_are_trained_on_by_their_colours():
    pixels = np.random.default_rng(6).integers(0, 256, (20, 6, 6, 3), np.uint8)
    images, y = [Image.fromarray(each).convert("P") for each in pixels], np.arange(20) % 2
    colours = np.stack([np.asarray(each.convert("RGB")) for each in images])
    recipe = QUICK | {"net": "conv 2 kernel=3; flatten; linear outputs"}
    model = xarxa.train(images, y, **recipe)
    assert weights(model) == weights(xarxa.train(colours, y, **recipe))
    with pytest.raises(xarxa.InputError, match=r"picture 1 is \(5, 6, 3\).*resize"):
        xarxa.train([images[0], images[1].resize((6, 5))], [0, 1])
    with pytest.raises(xarxa.InputError, match=r"xarxa.Picture\(x\)"):
        model.predict(np.zeros((9, 7, 3), np.uint8))
    with pytest.raises(TypeError, match="give the path of a folder"):
        xarxa.train(["a.png", "b.png"], [0, 1])
