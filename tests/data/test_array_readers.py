"""IDX, UCI digit bitmaps, CIFAR, NumPy and FANN give the values that were written."""

import gzip
import io
import json
import pickle
import struct
import tarfile
import zipfile

import numpy as np
import pytest

RANDOM = np.random.default_rng(0)
IMAGES = RANDOM.integers(0, 256, (12, 5, 4), dtype=np.uint8)
LABELS = np.arange(12, dtype=np.uint8) % 3


def idx(array, code=8):
    return struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape) + array.tobytes()


def write_idx(folder, pack=bytes, ending=""):
    folder.mkdir(parents=True, exist_ok=True)
    for part, count in (("train", 12), ("t10k", 4)):
        (folder / f"{part}-images-idx3-ubyte{ending}").write_bytes(pack(idx(IMAGES[:count])))
        (folder / f"{part}-labels-idx1-ubyte{ending}").write_bytes(pack(idx(LABELS[:count])))
    return folder


@pytest.mark.parametrize(("pack", "ending"), [(bytes, ""), (gzip.compress, ".gz")])
def test_an_idx_folder_has_a_training_and_a_test_part(xarxa, seen, tmp_path, pack, ending):
    folder = write_idx(tmp_path / "MNIST" / "raw", pack, ending)
    facts = xarxa.json("info", tmp_path / "MNIST")
    assert (facts["training_samples"], facts["validation_samples"]) == (12, 4)
    assert (facts["input"], facts["type"], facts["class_counts"]) == ("1x5x4", "uint8", [4, 4, 4])
    file = folder / f"train-images-idx3-ubyte{ending}"
    assert xarxa.json("info", file)["class_counts"] == [4, 4, 4]
    assert np.array_equal(seen((1, 5, 4), file)[:, 0], IMAGES)
    assert len(seen((1, 5, 4), folder)) == 4


def test_idx_values_are_big_endian(seen, tmp_path):
    values = RANDOM.normal(size=(3, 7)).astype(">f4")
    (tmp_path / "x").write_bytes(idx(values, 0x0D))
    assert np.array_equal(seen((7,), tmp_path / "x"), values)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("train-images-idx3-ubyte", idx(IMAGES)[:-1], "truncated"),
        ("train-images-idx3-ubyte", idx(IMAGES) + b"x", "longer than its header"),
        ("train-images-idx3-ubyte", gzip.compress(idx(IMAGES))[:-40], "truncated"),
        ("train-images-idx3-ubyte", struct.pack(">4I", 0x803, *[2**32 - 1] * 3), "truncated"),
        ("train-labels-idx1-ubyte", idx(LABELS[:11]), "11 labels"),
        ("train-labels-idx1-ubyte", None, "labels are missing"),
    ],
    ids=["short", "long", "short gzip", "huge", "mismatched", "no labels"],
)
def test_a_damaged_idx_file_is_named(xarxa, tmp_path, name, content, cause):
    path = write_idx(tmp_path) / name
    path.unlink()
    if content:
        path.write_bytes(content)
    message = xarxa.fails("info", tmp_path)
    assert name in message
    assert cause in message


def digits_text(bitmaps, header="", end="\n"):
    lines = header.splitlines()
    for label, bitmap in enumerate(bitmaps):
        lines += ["".join(map(str, row)) for row in bitmap] + [f" {label}"]
    return (end.join(lines) + end).encode()


@pytest.mark.parametrize("header", ["", "Digits\nTraining file\n\nentwidth = 32\nntot = 3"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_digit_bitmaps_need_no_header(xarxa, seen, tmp_path, header, end):
    bitmaps = RANDOM.integers(0, 2, (3, 32, 32))
    (tmp_path / "d").write_bytes(digits_text(bitmaps, header, end))
    assert np.array_equal(seen((1, 32, 32), tmp_path / "d")[:, 0], bitmaps)
    assert xarxa.json("info", tmp_path / "d")["class_counts"] == [1] * 3 + [0] * 7


def test_a_wrong_row_of_a_digit_is_reported_with_its_line(xarxa, tmp_path):
    bitmaps = np.zeros((2, 32, 32), int)
    bitmaps[1, 4, 9] = 2
    (tmp_path / "d").write_bytes(digits_text(bitmaps))
    assert "d:38:" in xarxa.fails("info", tmp_path / "d")


def cifar(labels):
    pixels = RANDOM.integers(0, 256, (len(labels), 3072), dtype=np.uint8)
    return np.hstack([np.array(labels, np.uint8), pixels]), pixels.reshape(-1, 3, 32, 32)


def test_cifar_10_joins_its_batches_and_takes_its_names(xarxa, seen, tmp_path):
    records, pixels = cifar([[0], [9], [9]])
    for name in ("data_batch_1.bin", "data_batch_2.bin", "test_batch.bin"):
        (tmp_path / name).write_bytes(records.tobytes())
    (tmp_path / "batches.meta.txt").write_text("\r\n".join("abcdefghij") + "\n\n")
    facts = xarxa.json("info", tmp_path)
    assert facts["class_counts"] == [2] + [0] * 8 + [4]
    assert facts["names"] == list("abcdefghij")
    (tmp_path / "renamed").write_bytes(gzip.compress(records.tobytes()))
    assert np.array_equal(seen((3, 32, 32), tmp_path / "renamed"), pixels)
    (tmp_path / "data_batch_2.bin").write_bytes(records.tobytes()[:-5])
    assert "data_batch_2.bin: the file is truncated" in xarxa.fails("info", tmp_path)


def test_cifar_100_has_fine_and_coarse_labels(xarxa, train, tmp_path):
    path = tmp_path / "train.bin"
    path.write_bytes(cifar([[19, 99], [3, 40], [3, 41]])[0].tobytes())
    assert np.flatnonzero(xarxa.json("info", path)["class_counts"]).tolist() == [40, 41, 99]
    coarse = xarxa.json("info", path, "--labels", "coarse")
    assert np.flatnonzero(coarse["class_counts"]).tolist() == [3, 19]
    train(path, "--labels", "coarse")
    assert xarxa.json("eval", tmp_path / "run", "--data", path)["samples"] == 3


@pytest.mark.parametrize("order", "CF")
def test_every_plain_numpy_type_is_read_in_either_order(seen, tmp_path, order):
    types = ["?", "u1", "i1", "<u2", ">i2", "<i4", ">u4", "<i8", "<u8", "<f2", ">f4", "<f4", ">f8"]
    values = RANDOM.integers(-100, 100, (3, 2, 5, 6))
    arrays = [(abs(values) if "u" in each else values).astype(each, order) for each in types]
    paths = [tmp_path / f"{i}.npy" for i in range(len(types))]
    for path, array in zip(paths, arrays):
        np.save(path, array)
    assert np.array_equal(seen((2, 5, 6), *paths), np.concatenate(arrays))


def test_the_network_decides_where_the_channels_are(seen, tmp_path):
    values = RANDOM.normal(size=(2, 3, 5, 4)).astype("f4")
    np.save(tmp_path / "x.npy", values)
    assert np.array_equal(seen((3, 5, 4), tmp_path / "x.npy"), values)
    assert np.array_equal(seen((4, 3, 5), tmp_path / "x.npy"), values.transpose(0, 3, 1, 2))
    np.save(tmp_path / "x.npy", values[0])
    assert np.array_equal(seen((3, 5, 4), tmp_path / "x.npy"), values[:1])


@pytest.mark.parametrize(
    ("y", "options", "task", "outputs"),
    [
        (LABELS, [], "classify", 3),
        (LABELS[:, None].astype("i8"), [], "classify", 3),
        (np.eye(3, dtype=int)[LABELS], [], "classify", 3),
        (LABELS.astype("f4"), [], "regress", 1),
        (LABELS.astype("f4"), ["--task", "classify"], "classify", 3),
        (LABELS.astype(int) - 5, ["--task", "regress"], "regress", 1),
        (np.ones((12, 2)), [], "regress", 2),
    ],
)
def test_the_type_of_y_or_else_task_decides_the_task(xarxa, tmp_path, y, options, task, outputs):
    np.savez_compressed(tmp_path / "a.npz", x_train=IMAGES, y_train=y)
    facts = xarxa.json("info", tmp_path / "a.npz", *options)
    assert (facts["task"], facts["outputs"]) == (task, outputs)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"images": IMAGES, "labels": LABELS}, "holds images, labels"),
        ({"x_train": IMAGES}, "no array y_train"),
        ({"x_train": IMAGES, "y_train": LABELS[1:]}, "11 labels"),
        ({"x_train": IMAGES, "y_train": LABELS.astype(int) - 1}, "label -1"),
        ({"x_train": IMAGES, "y_train": LABELS.astype(str)}, "not plain numbers"),
        ({"x_train": IMAGES.astype(object), "y_train": LABELS}, "pickled"),
        ({"x_train": np.where(np.eye(12), np.nan, 1), "y_train": LABELS}, "NaN"),
        ({"x_train": IMAGES[:0], "y_train": LABELS[:0]}, "no samples"),
    ],
)
def test_a_wrong_npz_is_refused_with_the_cause(xarxa, tmp_path, arrays, cause):
    np.savez(tmp_path / "a.npz", **arrays)
    assert cause in xarxa.fails("info", tmp_path / "a.npz")


def test_a_changed_byte_in_an_npz_is_noticed(xarxa, tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, x_train=IMAGES, y_train=LABELS)
    path.write_bytes(path.read_bytes().replace(IMAGES[3].tobytes(), IMAGES[4].tobytes()))
    assert "damaged" in xarxa.fails("info", path)


def test_archives_and_pickles_get_their_remedy(xarxa, tmp_path):
    with tarfile.open(tmp_path / "tar", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a"), io.BytesIO())
    for name, member in (("zip", "cats/1.jpg"), ("sheet", "xl/workbook.xml")):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr(member, "x")
    (tmp_path / "pickle").write_bytes(pickle.dumps({"data": 1}))
    remedies = {"tar": "tar xf", "zip": "unzip", "sheet": "as CSV", "pickle": "numpy.savez"}
    for name, remedy in remedies.items():
        assert remedy in xarxa.fails("info", tmp_path / name)


@pytest.mark.parametrize(
    ("outputs", "task", "count"),
    [
        (["0 1", "1 0", "0 1"], "classify", 2),
        (["-1", "1", "-1"], "classify", 2),
        (["0.5", "1", "0"], "regress", 1),
        (["1 1", "1 0", "0 1"], "regress", 2),
    ],
)
def test_fann_outputs_are_classes_only_if_one_hot(xarxa, seen, tmp_path, outputs, task, count):
    lines = [f"{i} -{i}.5e1 \r\n{output} \r\n" for i, output in enumerate(outputs)]
    (tmp_path / "f").write_text(f"3 2 {len(outputs[0].split())}\r\n" + "".join(lines))
    facts = xarxa.json("info", tmp_path / "f")
    assert (facts["format"], facts["task"], facts["outputs"]) == ("fann", task, count)
    assert seen((2,), tmp_path / "f").tolist() == [[0, -5], [1, -15], [2, -25]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("3 2 1\n0 0\n1\n0 1\n0\n", "f:6: the first line announces 3"),
        ("1 2 1\n0 0\n1\n0 1\n0\n", "more follow"),
        ("2 2 1\n0 0\n1\n0 x\n0\n", "f:4: 'x' is not a number"),
        ("99999999999 2 1\n0 0\n1\n", "more numbers than the file has bytes"),
    ],
)
def test_a_wrong_fann_file_is_refused_with_its_line(xarxa, tmp_path, text, cause):
    (tmp_path / "f").write_text(text)
    assert cause in xarxa.fails("info", tmp_path / "f")


@pytest.mark.parametrize(
    ("path", "samples", "shape"),
    [
        ("mnist", 60000, "1x28x28"),
        ("optdigits/optdigits-orig.tra", 1934, "1x32x32"),
        ("cifar10", 10000, "3x32x32"),
        ("cifar100", 500, "3x32x32"),
        ("fann/diabetes.train", 384, "8"),
        ("fann/two-spiral.train", 193, "2"),
    ],
)
def test_the_published_files_are_read_whole(xarxa, test_data, path, samples, shape):
    facts = xarxa.json("info", test_data / path)
    assert (facts["training_samples"], facts["input"]) == (samples, shape)


def test_predict_takes_a_class_list_and_gives_a_layers_own_values(xarxa, train, tmp_path):
    np.savez(tmp_path / "a.npz", x_train=IMAGES, y_train=LABELS)
    np.save(tmp_path / "x.npy", IMAGES)
    result = train(tmp_path / "a.npz", "--normalize", "none", net="linear 4; batchnorm; linear 3")
    size = struct.unpack("<Q", result["model"][:8])[0]
    header = json.loads(result["model"][8 : 8 + size])
    weight, bias = (
        np.frombuffer(result["model"][8 + size :][slice(*header[name]["data_offsets"])], "f4")
        for name in ("0.weight", "0.bias")
    )
    predict = ["predict", tmp_path / "run", tmp_path / "x.npy"]
    xarxa(*predict, "--layer", 0, "--out", tmp_path / "f.npy")
    expected = IMAGES.reshape(12, -1) @ weight.reshape(4, -1).T + bias
    assert np.allclose(np.load(tmp_path / "f.npy"), expected, atol=1e-3)  # sums of about 100
    assert "no layer called 'fc'" in xarxa.fails(*predict, "--layer", "fc", status=2)

    (tmp_path / "names").write_text("n0 zero\nn1 one\nn2 two\n")
    named = xarxa.json(*predict, "--classes", tmp_path / "names")["predictions"]
    numbered = xarxa.json(*predict)["predictions"]
    assert [row["class"][1] for row in named] == [row["class"] for row in numbered]
    (tmp_path / "names").write_text("a\nb\n")
    assert "2 names" in xarxa.fails(*predict, "--classes", tmp_path / "names")


@pytest.mark.parametrize("targets", [LABELS, LABELS.astype("f4")], ids=["classes", "numbers"])
def test_predict_names_a_sample_that_overflows(xarxa, train, tmp_path, targets):
    inputs = IMAGES.reshape(12, -1).astype("f4") / 1e6
    np.savez(tmp_path / "a.npz", x_train=inputs, y_train=targets)
    train(tmp_path / "a.npz")
    inputs[[2, 7]] = 3e38
    np.save(tmp_path / "x.npy", inputs)
    out = tmp_path / "out.npy"
    predict = ["predict", tmp_path / "run", tmp_path / "x.npy", "--out", out]
    message = "x.npy:2: the model's output is not finite, here and for 1 more sample;"
    assert message in xarxa.fails(*predict)
    assert not out.exists()
    assert message in xarxa(*predict, "--raw").stderr
    assert np.flatnonzero(~np.isfinite(np.load(out)).all(axis=1)).tolist() == [2, 7]


@pytest.mark.parametrize("shape", [(1, 6, 6), (6, 6, 3)])
def test_size_may_repeat_an_arrays_own(xarxa, train, tmp_path, shape):
    path = tmp_path / "a.npz"
    np.savez(path, x=np.random.default_rng(0).normal(size=(8, *shape)), y=np.arange(8) % 2)
    assert train(path, "--size", 6)["model"] == train(path)["model"]
    message = xarxa.fails("train", "--data", path, "--size", 8, status=2)
    assert "--size resizes only picture files" in message
    assert "x6x6, in the format npz; leave it out" in message
