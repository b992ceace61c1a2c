"""Masks are found, and read as their classes, however people have saved them."""

import numpy as np
import pytest
from PIL import Image, ImageFilter

from support.masks import POINTWISE, count_classes, draw_classes, paint, save, write_pairs

COLOURS = np.array([[0, 0, 0], [0, 128, 0], [200, 30, 30]], np.uint8)
SIZES = [(24, 32), (40, 17), (9, 50), (24, 32), (33, 33), (16, 16)]
LEARN = ["--lr", 0.05, "--batch", 4, "--val", 0, "--size", 16]


def with_palette(labels, colours=COLOURS):
    image = Image.fromarray(labels).convert("P")
    image.putpalette(np.asarray(colours, np.uint8).tobytes())
    return image


def shuffled_palette(labels):
    order = np.roll(np.arange(3), int(labels.sum()) % 3)
    return with_palette(np.argsort(order)[labels].astype(np.uint8), COLOURS[order])


def on_nothing(labels, alpha=255):
    return np.dstack([0 * labels] * 3 + [alpha * labels])


# The classes, the file's ending, how it is made, and the names that the classes get.
CONVENTIONS = {
    "0 and 255": (2, "png", lambda y: 255 * y, ["0", "255"]),
    "0 and 1": (2, "png", lambda y: y, ["0", "1"]),
    "1 bit": (2, "png", lambda y: y > 0, ["0", "255"]),
    "grey as RGB": (2, "bmp", lambda y: np.dstack([255 * y] * 3), ["0", "255"]),
    "alpha": (2, "png", on_nothing, ["transparent", "#000000"]),
    "numbers": (3, "tif", lambda y: y, ["0", "1", "2"]),
    "from 1": (3, "png", lambda y: y + 1, ["1", "2", "3"]),
    "greys": (3, "pgm", lambda y: np.uint8([0, 128, 255])[y], ["0", "128", "255"]),
    "16 bits": (3, "png", lambda y: np.uint16([0, 1, 700])[y], ["0", "1", "700"]),
    "palette": (3, "png", with_palette, ["0", "1", "2"]),
    "black palette": (3, "png", lambda y: with_palette(y, 0 * COLOURS), ["0", "1", "2"]),
    "GIF": (3, "gif", with_palette, ["0", "1", "2"]),
    "own palettes": (3, "png", shuffled_palette, ["#000000", "#008000", "#c81e1e"]),
    "colours": (3, "png", lambda y: COLOURS[y], ["#000000", "#008000", "#c81e1e"]),
}


@pytest.mark.parametrize("name", CONVENTIONS)
def test_masks_come_back_in_their_own_convention(xarxa, train, tmp_path, name):
    classes, ending, encode, names = CONVENTIONS[name]
    folder = tmp_path / "set"
    drawn = write_pairs(folder, SIZES, classes, encode=encode, mask="masks/{}." + ending)
    facts = xarxa.json("info", folder)
    assert (facts["names"], facts["class_counts"]) == (names, count_classes(drawn, classes))
    train(folder, *LEARN, net=POINTWISE, epochs=40)
    xarxa("predict", tmp_path / "run", folder, "--out", f"{tmp_path}/out/", "--threads", 1)
    for i in range(len(drawn)):
        own, made = (
            Image.open(path) for path in (folder / f"masks/{i}.{ending}", tmp_path / f"out/{i}.png")
        )
        if name in ("1 bit", "grey as RGB", "own palettes"):
            own = own.convert(made.mode)
        assert made.mode == own.mode
        assert np.array_equal(made, own)
        assert own.mode != "P" or np.array_equal(made.convert("RGB"), own.convert("RGB"))


@pytest.mark.parametrize(
    ("picture", "mask"),
    [
        ("images/{}.bmp", "masks/{}.png"),
        ("images/a{}.png", "masks/a{}_mask.png"),
        ("imgs/img_{}.png", "labels/MASK-{}.PNG"),
        ("images/{}.png", "masks/{}.png.png"),
        ("images/{}_training.png", "masks/{}_manual1.png"),
        ("images/city{0}/{0}_leftImg8bit.png", "masks/city{0}/{0}_gtFine_labelIds.png"),
        ("JPEGImages/{}.png", "SegmentationClass/{}.png"),
        ("wrapped/Images/{}.png", "wrapped/Ground Truth/{}.png"),
    ],
)
def test_each_picture_gets_its_own_mask(xarxa, tmp_path, picture, mask):
    sizes = [(8 + i, 9) for i in range(12)]  # a wrong pair would differ in size
    drawn = write_pairs(tmp_path, sizes, picture=picture, mask=mask)
    assert xarxa.json("info", tmp_path)["class_counts"] == count_classes(drawn, 2)


@pytest.mark.parametrize("layout", ["{part}/{kind}", "{kind}/{part}", "{part}_{kind}"])
def test_parts_are_found_and_one_without_masks_is_to_predict_on(xarxa, train, tmp_path, layout):
    for part, count in ("train", 5), ("val", 3):
        picture, mask = (
            layout.format(part=part, kind=kind) + "/{}.png" for kind in ("images", "masks")
        )
        write_pairs(tmp_path / "set", [(8, 8)] * count, picture=picture, mask=mask)
    save(draw_classes(0), tmp_path / "set" / layout.format(part="test", kind="images") / "new.png")
    result = train(tmp_path / "set", net=POINTWISE)
    assert (result["training_samples"], result["validation_samples"]) == (5, 3)
    assert "which has no masks" in result["notes"]
    assert xarxa.json("eval", tmp_path / "run", "--data", tmp_path / "set")["samples"] == 3
    xarxa(
        "predict", tmp_path / "run", tmp_path / "set", "--part", "test", "--out", f"{tmp_path}/out/"
    )
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["new.png"]


@pytest.mark.parametrize(
    ("header", "line", "options"),
    [
        ("", "images/{0}.png,masks/{0}.png", []),
        ("", "images/{0}.png masks/{0}.png", []),
        ("", "masks/{0}.png\timages/{0}.png", []),
        ("id,label,photo,site\n", "{0},masks/{0}.png,images/{0}.png,x", []),
        ("a;b\n", "masks/{0}.png;images/{0}.png", ["--target", "a"]),
    ],
)
def test_a_list_of_pairs_trains_as_its_folder(xarxa, train, tmp_path, header, line, options):
    write_pairs(tmp_path / "set", SIZES)
    path = tmp_path / "set" / "pairs.txt"
    path.write_text(header + "".join(line.format(i) + "\n" for i in range(len(SIZES))))
    expected = train(tmp_path / "set", net=POINTWISE)["val_loss"]
    assert train(path, *options, net=POINTWISE)["val_loss"] == expected
    assert xarxa.json("eval", tmp_path / "run", "--data", path, *options)["samples"] == len(SIZES)
    made = xarxa.json("predict", tmp_path / "run", path, "--out", f"{tmp_path}/out/")["masks"]
    assert [each["input"].split("/")[-2] for each in made] == ["images"] * len(SIZES)


def with_border(encode, mark):
    def run(labels):
        labels = labels.copy()
        labels[0] = mark
        return encode(labels)

    return run


VOC = np.zeros((256, 3), np.uint8)
VOC[1], VOC[2], VOC[255] = (128, 0, 0), (0, 128, 0), (224, 224, 192)


@pytest.mark.parametrize("encode", [lambda y: y, lambda y: with_palette(y, VOC), lambda y: VOC[y]])
def test_255_beside_class_numbers_is_left_out(xarxa, tmp_path, encode):
    drawn = write_pairs(tmp_path, classes=3, encode=with_border(encode, 255))
    counts = count_classes([labels[1:] for labels in drawn], 3)
    result = xarxa("info", tmp_path)
    assert "are left out, as in Pascal VOC" in result.stderr
    assert sorted(xarxa.json("info", tmp_path)["class_counts"]) == sorted(counts)
    assert sorted(xarxa.json("info", tmp_path, "--missing", "none")["class_counts"]) == sorted(
        [*counts, 6 * 32]
    )


def test_missing_names_the_values_to_leave_out(xarxa, tmp_path):
    drawn = write_pairs(tmp_path, classes=3, encode=lambda y: COLOURS[y])
    facts = xarxa.json("info", tmp_path, "--missing", "#008000")
    assert facts["class_counts"] == count_classes(drawn, 3)[::2]
    assert "not 'green'" in xarxa.fails("info", tmp_path, "--missing", "green", status=2)


def test_masks_of_1_and_masks_of_255_are_one_class(xarxa, tmp_path):
    drawn = write_pairs(tmp_path)
    save(255 * drawn[0], tmp_path / "masks/0.png")
    assert xarxa.json("info", tmp_path)["class_counts"] == count_classes(drawn, 2)


def blur(image):
    return Image.fromarray(image).filter(ImageFilter.GaussianBlur(1))


@pytest.mark.parametrize(
    ("classes", "ending", "encode"),
    [
        (2, "jpg", lambda y: 255 * y),
        (2, "png", lambda y: blur(255 * y)),
        (3, "jpg", lambda y: COLOURS[y]),
        (3, "png", lambda y: blur(COLOURS[y])),
    ],
)
def test_blurred_masks_go_to_their_nearest_class(xarxa, tmp_path, classes, ending, encode):
    drawn = write_pairs(
        tmp_path, [(90, 100)] * 4, classes, encode=encode, cell=21, mask="masks/{}." + ending
    )
    assert "the masks are blurred" in xarxa("info", tmp_path).stderr
    # Only pixels at a corner, or in JPEG's halved colours, may change their class.
    counts = xarxa.json("info", tmp_path)["class_counts"]
    assert sorted(counts) == pytest.approx(sorted(count_classes(drawn, classes)), rel=0.05)


def test_thin_lines_in_a_jpeg_are_a_class(xarxa, tmp_path):
    lines = np.zeros((64, 64), np.uint8)
    lines[np.arange(64), np.arange(64)] = 1
    write_pairs(tmp_path, [(64, 64)] * 2, encode=lambda _: 255 * lines, mask="masks/{}.jpg")
    facts = xarxa.json("info", tmp_path)
    assert (facts["names"], facts["class_counts"][1]) == (["0", "255"], 128)


def test_a_class_of_thin_lines_is_no_blur(xarxa, tmp_path):
    write_pairs(tmp_path, encode=with_border(lambda y: np.uint8([0, 255, 128])[y], 2), cell=8)
    assert xarxa.json("info", tmp_path)["names"] == ["0", "128", "255"]


def test_many_classes_of_thin_lines_are_no_blur(xarxa, tmp_path):
    colours = np.uint8([[0, 0, 0], [128, 0, 0], [0, 128, 0], [0, 0, 128], [0, 128, 128]])
    labels = draw_classes(0, (256, 256), cell=64)
    labels[[10, 20, 30]] = [[2], [3], [4]]
    write_pairs(tmp_path, [labels.shape] * 2, encode=lambda _: colours[labels])
    counts = xarxa.json("info", tmp_path)["class_counts"]
    assert sorted(counts) == sorted(count_classes([labels] * 2, 5))


@pytest.mark.parametrize("ending", ["jpg", "png"])
def test_blurred_classes_of_close_colours_stay_apart(xarxa, tmp_path, ending):
    colours = np.uint8([[0, 60, 100], [0, 80, 100], [153, 153, 153], [190, 153, 153]])
    options = {"encode": lambda y: blur(colours[y]), "mask": "masks/{}." + ending}
    write_pairs(tmp_path, [(150, 200)] * 4, 4, cell=50, **options)
    assert len(xarxa.json("info", tmp_path)["names"]) == 4


def test_a_class_that_blurring_may_have_lost_is_a_warning(xarxa, tmp_path):
    labels = draw_classes(0, (256, 256), cell=64)
    options = {"encode": lambda _: COLOURS[labels], "mask": "masks/{}.jpg"}
    write_pairs(tmp_path, [labels.shape] * 2, encode=lambda y: 200 * y, mask=options["mask"])
    assert "may be lost" not in xarxa("info", tmp_path).stderr
    labels[30:33, 20:200] = 2
    write_pairs(tmp_path, [labels.shape] * 2, **options)
    assert "may be lost" in xarxa("info", tmp_path).stderr


def test_translucent_paint_is_paint(xarxa, tmp_path):
    alphas = iter([100, 255, 40, 128, 127, 100])
    drawn = write_pairs(tmp_path, encode=lambda y: on_nothing(y, next(alphas)))
    assert xarxa.json("info", tmp_path)["class_counts"] == count_classes(drawn, 2)


def test_the_numbers_of_a_pgm_are_not_scaled_by_its_greatest(xarxa, tmp_path):
    drawn = [draw_classes(i, classes=i + 2) for i in range(3)]
    for i, labels in enumerate(drawn):
        save(labels, tmp_path / f"images/{i}.png")
        path = save(labels, tmp_path / f"masks/{i}.pgm")
        path.write_bytes(b"P5 32 24 %d\n" % labels.max() + labels.tobytes())
    assert xarxa.json("info", tmp_path)["class_counts"] == count_classes(drawn, 4)


def noise(shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize(
    ("ending", "encode", "cause"),
    [
        ("jpg", lambda y: 3 * y, "class numbers in JPEG files"),
        ("webp", lambda y: 3 * y, "or other lossy ones"),
        ("png", lambda y: noise(y.shape), "as photos do"),
        ("png", lambda y: noise((*y.shape, 3)), "as photos do"),
        ("png", lambda y: 0 * y, "every pixel of the masks has the value 0"),
        ("png", lambda y: y[1:], "the mask is 32x23, but"),
    ],
)
def test_what_is_no_mask_is_refused(xarxa, tmp_path, ending, encode, cause):
    write_pairs(tmp_path, encode=encode, mask="masks/{}." + ending)
    assert cause in xarxa.fails("info", tmp_path)


def test_more_than_255_classes_are_refused_and_objects_are_a_warning(xarxa, tmp_path):
    def objects(count):
        return np.kron(np.arange(400).reshape(20, 20) % count, np.ones((8, 8))).astype(np.uint16)

    counts = iter([12, 20, 15, 31, 300, 2, 2, 2])
    write_pairs(tmp_path, [(160, 160)] * 4, encode=lambda _: objects(next(counts)))
    assert "may be of objects" in xarxa("info", tmp_path, "--quiet").stderr
    write_pairs(tmp_path, [(160, 160)] * 4, encode=lambda _: objects(next(counts)))
    assert "the limit is 255 classes" in xarxa.fails("info", tmp_path)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.unlink(), "images/2.png: there is no mask for it"),
        (
            lambda path: path.write_bytes(path.read_bytes()[:60]),
            "masks/2.png: the PNG file is truncated",
        ),
        (lambda path: save(draw_classes(0, (12, 16)), path), "masks/2.png: the mask is 16x12"),
    ],
)
def test_a_bad_pair_is_named_or_skipped(xarxa, tmp_path, damage, cause):
    drawn = write_pairs(tmp_path)
    damage(tmp_path / "masks/2.png")
    assert cause in xarxa.fails("info", tmp_path)
    facts = xarxa.json("info", tmp_path, "--skip-bad")
    assert facts["class_counts"] == count_classes(drawn[:2] + drawn[3:], 2)


def test_masks_beyond_one_for_each_picture_are_named(xarxa, tmp_path):
    drawn = write_pairs(tmp_path)
    save(drawn[0], tmp_path / "masks/spare.png")
    assert "1 mask of no picture" in xarxa("info", tmp_path, "--quiet").stderr
    save(drawn[0], tmp_path / "masks/0.bmp")
    assert "are masks of the same picture" in xarxa.fails("info", tmp_path)


def test_a_value_that_the_model_has_not_met_is_named(xarxa, train, tmp_path):
    drawn = write_pairs(tmp_path / "set")
    train(tmp_path / "set", net=POINTWISE)
    drawn[1][5, 7] = 9
    save(drawn[1], tmp_path / "set/masks/1.png")
    command = ["eval", tmp_path / "run", "--data", tmp_path / "set"]
    assert "1.png: the pixel at x=7, y=5 has the value 9" in xarxa.fails(*command)
    assert xarxa.json(*command, "--missing", 9)["places"] == 6 * 24 * 32 - 1


@pytest.mark.parametrize("as_stored", [False, True])
def test_masks_lie_on_photos_that_exif_turns(xarxa, train, tmp_path, as_stored):
    drawn = write_pairs(tmp_path / "set")
    for i, (orientation, turns) in enumerate([(6, 1), (8, 3), (3, 2)]):
        exif = Image.Exif()
        exif[0x112] = orientation
        save(np.rot90(paint(drawn[i]), turns), tmp_path / f"set/images/{i}.png", exif=exif)
        save(np.rot90(drawn[i], turns * as_stored), tmp_path / f"set/masks/{i}.png")
    train(tmp_path / "set", *LEARN, net=POINTWISE, epochs=20)
    assert xarxa.json("eval", tmp_path / "run", "--data", tmp_path / "set")["iou"] == 1
    xarxa("predict", tmp_path / "run", tmp_path / "set/images/0.png", "--out", tmp_path / "a.png")
    assert np.array_equal(Image.open(tmp_path / "a.png"), drawn[0])


@pytest.mark.parametrize(
    ("change_x", "change_y", "classes"),
    [
        (lambda x: x[:, None], lambda y: y[:, None], 3),
        (lambda x: np.stack([x] * 5, -1), lambda y: y[..., None], 3),
        (lambda x: x / 255, lambda y: y > 0, 2),
        (lambda x: x, lambda y: 255 * y, 2),
        (lambda x: x, lambda y: y.astype(np.float32), 2),
        (lambda x: x, lambda y: y.astype(np.float64), 3),
        (lambda x: x, lambda y: np.uint8([0, 128, 255])[y], 3),
        (lambda x: x, lambda y: np.eye(3, dtype=np.float32)[y], 3),
        (lambda x: x, lambda y: np.eye(3, dtype=bool)[y].transpose(0, 3, 1, 2), 3),
    ],
)
def test_arrays_hold_masks_in_any_layout(xarxa, train, tmp_path, change_x, change_y, classes):
    y = np.stack([draw_classes(i, (8, 12), classes, 2) for i in range(8)])
    np.savez(tmp_path / "a.npz", x=change_x(paint(y, classes)), y=change_y(y))
    assert "at each pixel" in train(tmp_path / "a.npz", "--val", 0, net=None)["notes"]
    result = xarxa.json("eval", tmp_path / "run", "--data", tmp_path / "a.npz")
    assert [each["samples"] for each in result["classes"]] == count_classes(y, classes)


def test_floats_are_classes_to_unet_and_quantities_to_a_description(train, tmp_path):
    y = np.stack([draw_classes(i, (7, 9), 2, 2) for i in range(4)])
    np.savez(tmp_path / "a.npz", x=paint(y), y=y.astype(np.float32))
    assert train(tmp_path / "a.npz", net="unet", epochs=1)["val_iou"] >= 0
    assert train(tmp_path / "a.npz", "--force", net="conv 1 pad=1", epochs=1)["val_rmse"] > 0


def test_an_array_may_have_the_values_of_the_training_masks(xarxa, train, tmp_path):
    y = np.stack(write_pairs(tmp_path / "set", classes=3, encode=lambda y: y + 1))
    train(tmp_path / "set", net=POINTWISE, epochs=1)
    np.savez(tmp_path / "a.npz", x=[paint(each, 3) for each in y], y=y + 1)
    of_files, of_array = (
        xarxa.json("eval", tmp_path / "run", "--data", tmp_path / name) for name in ("set", "a.npz")
    )
    assert of_array["classes"] == of_files["classes"]


def test_a_label_that_is_no_class_is_named(xarxa, tmp_path):
    y = np.stack([draw_classes(i, (8, 12), 3) for i in range(4)]).astype(int)
    y[2, 3, 5] = -1
    np.savez(tmp_path / "a.npz", x=paint(abs(y), 3), y=y)
    assert "x=5, y=3 of sample 2" in xarxa.fails("info", tmp_path / "a.npz")
    assert sum(xarxa.json("info", tmp_path / "a.npz", "--missing=-1")["class_counts"]) == y.size - 1
