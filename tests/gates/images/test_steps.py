"""The steps of a recipe, compared with the libraries that training uses."""

from typing import get_args

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from inspkg_gates.errors import NoResult
from inspkg_gates.images import steps as recipe_steps
from inspkg_gates.images.geometry import Geometry
from inspkg_packager.base.documents import sha256
from inspkg_packager.recipe.inputs import (
    CenterCrop,
    Crop,
    Letterbox,
    Method,
    Normalize,
    Resize,
    Scale,
)

NOISE = np.random.default_rng(0).integers(0, 256, (37, 53, 3), np.uint8)


def run_steps(pixels, steps):
    return recipe_steps.run_steps(pixels, steps, Geometry.of(pixels))


@pytest.mark.parametrize("method", [m for m in get_args(Method) if not m.startswith("torch")])
def test_a_resize_is_its_librarys_own(method):
    library, name = method.upper().replace("-", "_").split("_", 1)
    if library == "PILLOW":
        expected = Image.fromarray(NOISE).resize((20, 30), Image.Resampling[name])
    else:
        expected = cv2.resize(NOISE, (20, 30), interpolation=getattr(cv2, f"INTER_{name}"))
    assert np.array_equal(run_steps(NOISE, (Resize(method, 20, 30),))[0], expected)


@pytest.mark.parametrize(
    ("method", "size", "digest"),
    [
        ("torch-bilinear", (20, 30), "688c1bbf34dcd9ff"),
        ("torch-bilinear", (80, 11), "430b6e03c47bab4b"),
        ("torch-bicubic", (20, 30), "de3918e317eb5911"),
        ("torch-bicubic", (80, 11), "be7248413f90b045"),
    ],
)
def test_a_torch_resize_has_the_pixels_that_pytorch_gave(method, size, digest):
    """The digests are of torch 2.14.1's `interpolate(..., antialias=True)` on this noise."""
    resized, _ = run_steps(NOISE, (Resize(method, *size),))
    assert sha256(resized.tobytes())[:16] == digest


@pytest.mark.parametrize("method", get_args(Method))
@pytest.mark.parametrize("scaled", [True, False])
def test_a_large_image_is_resized_in_parts_with_the_same_result(method, scaled, monkeypatch):
    steps = (*[Scale(255)] * scaled, Resize(method, 20, 30))
    blue_first = NOISE[..., ::-1]
    whole, _ = run_steps(blue_first, steps)
    monkeypatch.setattr("inspkg_gates.images.pixels.LARGE_PIXELS", 0)
    monkeypatch.setattr("inspkg_gates.images.pixels._STRIP_PIXELS", 300)
    assert run_steps(blue_first, steps)[0] == pytest.approx(whole, abs=1e-5)


@pytest.mark.parametrize(
    ("size", "expected"),
    [((300, 200), (240, 160)), ((200, 600), (85, 256)), ((200, 160), (200, 160))],
)
def test_longest_limits_a_resize_by_the_shorter_side(size, expected):
    step = Resize("pillow-bilinear", shorter=160, longest=256)
    assert run_steps(np.zeros((*size[::-1], 1), np.uint8), (step,))[1].size == expected


def test_a_letterbox_with_a_stride_pads_only_to_its_next_multiple():
    pixels, geometry = run_steps(NOISE, (Letterbox(128, 128, "opencv-linear", 114, stride=32),))
    assert pixels.shape == (96, 128, 3)
    assert geometry.original(0, 3) == (0, 0)


def test_every_method_of_pillow_is_offered():
    assert {f"pillow-{method.name.lower()}" for method in Image.Resampling} <= {*get_args(Method)}


@pytest.mark.parametrize("method", ["pillow-bicubic", "opencv-linear", "opencv-area"])
def test_gray_as_one_channel_equals_gray_as_three(method):
    steps = (Letterbox(32, 32, method, 114), Scale(255), Normalize((0.4, 0.5, 0.6), (1, 2, 3)))
    gray = NOISE[..., :1]
    assert np.array_equal(run_steps(gray, steps)[0], run_steps(gray.repeat(3, 2), steps)[0])


def test_deep_pixels_survive_a_pillow_resize():
    resized, _ = run_steps(np.full((9, 9, 1), 4095, np.uint16), (Resize("pillow-lanczos", 4, 4),))
    assert (resized.dtype, set(resized.flat)) == (np.uint16, {4095})


def test_shorter_and_center_crop_round_as_torchvision_does():
    assert run_steps(NOISE, (Resize("pillow-bilinear", shorter=20),))[0].shape == (20, 28, 3)
    assert np.array_equal(run_steps(NOISE, (CenterCrop(50, 32),))[0], NOISE[2:34, 2:52])


@pytest.mark.parametrize("step", [Crop(50, 0, 4, 4), CenterCrop(54, 4), CenterCrop(4, 38)])
def test_a_crop_outside_the_image_is_an_error(step):
    with pytest.raises(NoResult, match="does not fit"):
        run_steps(NOISE, (step,))


@given(x=st.integers(20, 59), y=st.integers(10, 39), side=st.integers(80, 200))
def test_a_position_maps_back_to_the_original_pixel(x, y, side):
    image = np.zeros((50, 80, 1), np.uint8)
    image[y, x] = 255
    steps = (Crop(20, 10, 40, 30), Letterbox(side, 150, "opencv-nearest-exact", 0))
    pixels, geometry = run_steps(image, steps)
    rows, columns, _ = pixels.nonzero()
    found = geometry.original(columns.mean() + 0.5, rows.mean() + 0.5)
    assert found == pytest.approx((x + 0.5, y + 0.5), abs=0.5)
    assert geometry.seen == pytest.approx((20, 10, 60, 40))
