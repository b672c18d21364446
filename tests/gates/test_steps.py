"""The steps of a recipe, compared with the libraries that training uses."""

from typing import get_args

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from inspkg_gates.errors import NoResult
from inspkg_gates.images.steps import run_steps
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


@pytest.mark.parametrize("method", get_args(Method))
def test_a_resize_is_its_librarys_own(method):
    library, name = method.upper().replace("-", "_").split("_", 1)
    if library == "PILLOW":
        expected = Image.fromarray(NOISE).resize((20, 30), Image.Resampling[name])
    else:
        expected = cv2.resize(NOISE, (20, 30), interpolation=getattr(cv2, f"INTER_{name}"))
    assert np.array_equal(run_steps(NOISE, (Resize(method, 20, 30),))[0], expected)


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
    assert geometry.unseen == 0.7
