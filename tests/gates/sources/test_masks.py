"""Masks in the encodings of labeling tools and paint programs."""

import io

import numpy as np
import pytest
from PIL import Image, ImageFilter

from inspkg_gates.errors import NoResult
from inspkg_gates.metrics.localization import match_masks
from inspkg_gates.truth.masks import decode_mask

NUMBERS = np.zeros((48, 64), np.uint8)
NUMBERS[8:16, 8:24] = 1
NUMBERS[24:40, 40:48] = 2
WITH_STRIP = NUMBERS.copy()
WITH_STRIP[44:] = 3


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def drawn(*values, numbers=NUMBERS, kind=np.uint8):
    return Image.fromarray(np.array(values, kind)[numbers])


def with_palette(image, colors):
    image.putpalette([value for n in range(256) for value in colors.get(n, (0, 0, 0))])
    return image


WHITE = drawn(0, 255, 255)
COLORED = drawn((0, 0, 0), (10, 70, 30), (250, 0, 200))
CLEAR = {
    "black and white": saved(WHITE),
    "one bit": saved(WHITE.convert("1")),
    "BMP": saved(WHITE, "BMP"),
    "RGB BMP": saved(WHITE.convert("RGB"), "BMP"),
    "GIF": saved(WHITE, "GIF"),
    "JPEG": saved(WHITE, "JPEG", quality=60),
    "JPEG saved as PNG": saved(Image.open(io.BytesIO(saved(WHITE, "JPEG")))),
    "class numbers": saved(drawn(0, 1, 2)),
    "class numbers in RGB": saved(drawn(0, 1, 2).convert("RGB")),
    "gray classes": saved(drawn(0, 60, 255)),
    "16 bits": saved(drawn(0, 300, 65535, kind=np.uint16)),
    "float TIFF": saved(drawn(0, 1, 1, kind=np.float32), "TIFF"),
    "a dark color": saved(COLORED),
    "colors in a JPEG": saved(COLORED, "JPEG", subsampling=0),
    "palette": saved(with_palette(drawn(0, 1, 2), {1: (128, 0, 0), 2: (0, 128, 0)})),
    "palette with white first": saved(with_palette(drawn(1, 0, 0), {0: (255, 255, 255)})),
    "red at 255": saved(with_palette(drawn(0, 255, 255), {255: (255, 0, 0)})),
    "JPEG of high quality": saved(WHITE, "JPEG", quality=95),
    "gray as a palette": saved(WHITE.convert("P")),
    "clear background": saved(drawn((255, 255, 255, 0), (255, 0, 0, 128), (0, 9, 0, 255))),
    "black on a clear layer": saved(drawn((0, 0, 0, 0), (0, 0, 0, 255), (0, 0, 0, 255))),
}
VOC = {1: (128, 0, 0), 2: (0, 128, 0), 255: (224, 224, 192)}
IGNORING = {
    "gray": drawn(0, 1, 2, 255, numbers=WITH_STRIP),
    "palette": with_palette(drawn(0, 1, 2, 255, numbers=WITH_STRIP), VOC),
    "colors": drawn((0, 0, 0), *VOC.values(), numbers=WITH_STRIP),
}


@pytest.mark.parametrize("data", CLEAR.values(), ids=CLEAR)
def test_every_encoding_gives_the_same_defects(data):
    mask = decode_mask(data)
    mask.check_clear()
    assert np.array_equal(mask.defect, NUMBERS > 0)
    assert not mask.ignored.any()


def test_a_stray_pixel_or_many_numbers_lose_no_defect():
    stray = np.array(WHITE)
    stray[0, 0] = 1
    many = np.zeros((48, 64), np.uint8)
    many[5, :41] = range(41)
    for values in (stray, many):
        assert np.array_equal(decode_mask(saved(Image.fromarray(values))).defect, values > 0)


def test_soft_edges_are_divided_at_half():
    mask = decode_mask(saved(WHITE.filter(ImageFilter.GaussianBlur(1))))
    assert np.count_nonzero(mask.defect != (NUMBERS > 0)) <= 8  # the corners


@pytest.mark.parametrize("image", IGNORING.values(), ids=IGNORING)
def test_255_beside_class_numbers_does_not_count(image):
    first = decode_mask(saved(image))
    for mask in (first, decode_mask(first.as_png())):
        assert np.array_equal(mask.defect, NUMBERS > 0)
        assert np.array_equal(mask.ignored, WITH_STRIP == 3)


def test_a_finding_in_an_ignored_place_is_not_extra():
    mask = decode_mask(saved(IGNORING["gray"]))
    matches = match_masks(mask.defect, WITH_STRIP > 0, mask.ignored)
    assert (matches.overlaps, matches.missed, matches.extra) == ([1, 1], 0, 0)


def test_an_inverted_mask_and_a_photo_are_refused():
    photo = Image.fromarray(np.random.default_rng(0).integers(0, 256, (48, 64), np.uint8))
    for image, cause in (
        (drawn(255, 0, 0, 0, numbers=WITH_STRIP).crop((0, 0, 20, 48)), "inverted"),
        (drawn(1, 2, 2), "background"),
        (photo, "photo"),
    ):
        with pytest.raises(NoResult, match=cause):
            decode_mask(saved(image)).check_clear()
