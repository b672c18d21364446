"""The pictures of the operator's page, and the frames that it keeps for them."""

import base64
import io

import numpy as np
import pytest
from PIL import ExifTags, Image

from inspkg.line.service.outcomes import Frame
from inspkg.line.service.page import last_ng
from inspkg.line.service.page.pictures import Wanted, picture_of
from inspkg_packager.recipe.inputs import ImageSpec
from station_service import png

GRAY = np.arange(24, dtype=np.uint8).reshape(4, 6) * 11
COLOR = np.dstack([GRAY, GRAY // 2, GRAY // 3])


def file_of(pixels, image_format, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, image_format, **options)
    return Frame(file.getvalue())


def turned(image_format):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return file_of(GRAY, image_format, exif=exif)


def pixels_in(url):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))))


@pytest.mark.parametrize(
    ("frame", "spec", "expected"),
    [
        (file_of(COLOR, "bmp"), {}, COLOR),
        (Frame(COLOR[..., ::-1], "bgr"), {}, COLOR),
        (Frame(COLOR[..., ::-1].astype("u2") << 8, "bgr"), {"bits": 16}, COLOR),
        (file_of(GRAY.astype("u2") << 4, "tiff"), {"bits": 12}, GRAY),
        (file_of(GRAY.astype("u2") << 4, "png"), {"bits": 16}, GRAY),
        (turned("png"), {"exif": "apply"}, np.rot90(GRAY, -1)),
        (turned("png"), {"exif": "ignore"}, GRAY),
    ],
)
def test_a_picture_shows_the_frame_as_the_model_got_it(frame, spec, expected):
    picture = picture_of(frame, ImageSpec(color="bgr", **spec), Wanted(id=""))
    assert np.array_equal(pixels_in(picture.url), expected)
    assert (picture.height, picture.width) == expected.shape[:2]


def test_a_zoom_shows_single_pixels_of_a_large_frame():
    pixels = np.zeros((1000, 9000), np.uint8)
    pixels[990, 5000] = 255
    spec = ImageSpec(color="gray")
    whole = picture_of(Frame(pixels), spec, Wanted(id="", pixels=900))
    assert pixels_in(whole.url).shape == (100, 900)
    near = picture_of(Frame(pixels), spec, Wanted(id="", zoom=81, x=5000, y=990))
    assert pixels_in(near.url)[990 - near.top, 5000 - near.left] == 255


def test_listed_pictures_outlive_newer_ones_within_the_limits(service, monkeypatch):
    def level_of(part):
        return pixels_in(service.call("GET", f"/page/ng/picture?id={part['id']}")["url"])[0, 0]

    service.inspect(png(199))
    (first,) = service.call("GET", "/page/ng")
    for level in (*range(200, 206), 10):
        service.inspect(png(level))
    assert [level_of(part) for part in service.call("GET", "/page/ng")] == [205, 204, 203, 202]
    assert level_of(first) == 199

    monkeypatch.setattr(last_ng, "MOST_BYTES", len(png(210)))
    service.inspect(png(210))
    service.inspect(png(220, "bmp"))
    assert [level_of(part) for part in service.call("GET", "/page/ng")] == [210]
    assert service.call("GET", "/page/state")["too_large"] == 1
    assert service.call("GET", f"/page/ng/picture?id={first['id']}", 409)["type"] == "NotKept"
