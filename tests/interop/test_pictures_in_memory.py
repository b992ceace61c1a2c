"""A frame, or a file's bytes, gives through the C API what `xarxa predict` gives for the file."""

import ctypes

import numpy as np
import pytest
from PIL import Image

SIZE, POINTER = ctypes.c_size_t, ctypes.c_void_p


class Picture(ctypes.Structure):
    _fields_ = (
        ("size", SIZE),
        ("pixels", POINTER),
        *((name, SIZE) for name in ("width", "height", "stride")),
        ("format", ctypes.c_char_p),
        ("file", ctypes.c_char_p),
        ("file_size", SIZE),
    )


def noise(shape, dtype=np.uint8, top=256):
    return np.random.default_rng(shape[0]).integers(0, top, shape, dtype)


@pytest.fixture(
    scope="module",
    params=[
        ("conv 2; linear outputs", "--size", 9, "--background", "grey", "--levels", "100,4000"),
        ("conv 2; linear outputs", "--size", 16, "--normalize", "imagenet", "--background", "none"),
        ("input 1x7x12; linear outputs",),
        ("input 108; linear outputs", "--data", "arrays.npz"),
    ],
    ids=["converted", "imagenet", "grey", "flat"],
)
def compare(request, xarxa, tmp_path_factory):
    """Checks that pictures give the command's bits for a file, both alone and prepared."""
    if not (xarxa.path.parent / "libxarxa.so").exists():
        pytest.skip("there is no libxarxa.so beside the command")
    folder = tmp_path_factory.mktemp("pictures")
    for i in range(4):
        (folder / "set" / str(i % 2)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise((10 + i, 14, 3))).save(folder / "set" / str(i % 2) / f"{i}.png")
    run = folder / "run"
    np.savez(folder / "arrays.npz", x=noise((4, 3, 6, 6)), y=[0, 1, 0, 1])
    xarxa(
        "train", "--data", "set", "--epochs", 1, "--out", run, "--net", *request.param, cwd=folder
    )
    library = ctypes.CDLL(str(xarxa.path.parent / "libxarxa.so"))
    model, predictor = POINTER(), POINTER()
    assert library.xarxa_model_load(ctypes.byref(model), bytes(run)) == 0
    assert library.xarxa_predictor_create(ctypes.byref(predictor), model, None) == 0

    def check(path, **members):
        xarxa("predict", run, path, "--out", folder / "out.npy")
        picture = ctypes.byref(Picture(size=ctypes.sizeof(Picture), **members))
        inputs = (ctypes.c_float * library.xarxa_model_input_size(model))()
        alone, prepared = (ctypes.c_float * 2)(), (ctypes.c_float * 2)()
        assert library.xarxa_predict_picture(predictor, alone, picture) == 0
        assert library.xarxa_model_prepare_picture(model, inputs, picture) == 0
        assert library.xarxa_predict(predictor, prepared, inputs, SIZE(1)) == 0
        assert list(alone) == list(prepared) == list(np.load(folder / "out.npy")[0])

    yield check
    library.xarxa_predictor_free(predictor)
    library.xarxa_model_free(model)


def test_frames_of_every_format_with_a_stride(compare, tmp_path):
    formats = {"rgb": [0, 1, 2], "bgr": [2, 1, 0], "rgba": [0, 1, 2, 3], "bgra": [2, 1, 0, 3]}
    frames = {name: noise((23, 41, len(order))) for name, order in formats.items()}
    frames.update(grey=noise((50, 5)), grey16=noise((4, 3), np.uint16, 5000))
    for name, pixels in frames.items():
        Image.fromarray(pixels).save(tmp_path / "a.png")
        padded = np.concatenate([pixels, pixels[:, :2]], 1)
        padded = np.ascontiguousarray(padded[..., formats[name]] if name in formats else padded)
        height, width = pixels.shape[:2]
        members = {"width": width, "height": height, "stride": padded.strides[0]}
        compare(tmp_path / "a.png", pixels=padded.ctypes.data, format=name.encode(), **members)


def test_the_bytes_of_every_kind_of_file(compare, tmp_path):
    picture, turned = Image.fromarray(noise((37, 90, 3))), Image.Exif()
    turned[0x112] = 6
    picture.save(tmp_path / "turned.jpg", exif=turned)
    for ending in "jpg", "png", "ppm", "bmp", "gif", "tif", "webp":
        picture.save(tmp_path / f"a.{ending}")
    for path in sorted(tmp_path.iterdir()):
        compare(path, file=path.read_bytes(), file_size=path.stat().st_size)
