"""Decoding images: exact pixels, damaged files and limits."""

import io
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageFile, ImageOps

from inspkg_gates.errors import NoResult
from inspkg_gates.images.decoding import adopt_frame, decode_image
from inspkg_gates.images.files import image_stream
from inspkg_gates.truth.masks import decode_mask
from inspkg_packager.recipe.inputs import ImageSpec

RGB = ImageSpec("rgb")
NOISE = np.random.default_rng(0).integers(0, 256, (40, 56, 3), np.uint8)
TRANSPARENT = {"basn4a08.png", "basn4a16.png", "basn6a08.png", "basn6a16.png"}


def encoded(image, kind="PNG", **options):
    buffer = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(
        buffer, kind, **options
    )
    return buffer.getvalue()


def by_opencv(pixels, suffix=".png"):
    return cv2.imencode(suffix, pixels)[1].tobytes()


def test_public_files_give_the_pixels_that_opencv_reads(data):
    paths = sorted((data / "formats").glob("*/*"))
    assert len(paths) == 32
    for path in paths:
        deep = path.suffix == ".tif" or path.stem.endswith("16")
        bits = 12 if path.name.startswith("12") else 16 if deep else 8
        spec = ImageSpec("bgr", bits, exif="apply")
        if path.name in TRANSPARENT:
            with pytest.raises(NoResult, match="transparent"):
                decode_image(path.read_bytes(), spec)
            continue
        expected = cv2.imread(str(path), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH).astype(int)
        if path.name == "12bit.cropped.tif":
            expected >>= 4  # OpenCV shifts packed 12-bit values to the top of 16
        # OpenCV pads 5 and 6 bits with zeros, so its white is 248; ours is 255.
        slack = 7 if path.name == "rgb16-565.bmp" else 0
        assert np.abs(decode_image(path.read_bytes(), spec) - expected).max() <= slack, path.name


@pytest.mark.parametrize("kind", ["PNG", "BMP", "TIFF", "JPEG"])
def test_channels_come_in_the_recipes_order(kind):
    orange = encoded(Image.new("RGB", (8, 8), (250, 120, 10)), kind)
    for color, expected in (("rgb", [250, 120, 10]), ("bgr", [10, 120, 250]), ("gray", [146])):
        assert decode_image(orange, ImageSpec(color))[0, 0].tolist() == pytest.approx(
            expected, abs=2
        )


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_deep_color_keeps_its_low_bits_and_order(suffix):
    bgr = np.full((4, 4, 3), (1, 258, 4095), np.uint16)
    pixels = decode_image(by_opencv(bgr, suffix), ImageSpec("rgb", 12))
    assert pixels[0, 0].tolist() == [4095, 258, 1]


def test_a_palette_and_opaque_alpha_are_read_as_their_colors():
    palette = Image.fromarray(NOISE).quantize(16)
    assert (decode_image(encoded(palette), RGB) == np.asarray(palette.convert("RGB"))).all()
    assert (decode_image(encoded(Image.fromarray(NOISE).convert("RGBA")), RGB) == NOISE).all()


@pytest.mark.parametrize("orientation", range(2, 9))
def test_the_exif_rule(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    data = encoded(NOISE, "JPEG", exif=exif)
    stored = Image.open(io.BytesIO(data))
    with pytest.raises(NoResult, match="EXIF orientation"):
        decode_image(data, RGB)
    assert np.array_equal(decode_image(data, ImageSpec("rgb", exif="ignore")), stored)
    upright = ImageOps.exif_transpose(stored)
    assert np.array_equal(decode_image(data, ImageSpec("rgb", exif="apply")), upright)


@pytest.mark.parametrize("kind", ["PNG", "BMP", "TIFF", "JPEG"])
def test_a_truncated_file_is_an_error(kind):
    data = encoded(NOISE, kind)
    for length in (0, 3, 30, len(data) // 2, len(data) - 10):
        with pytest.raises(NoResult):
            decode_image(data[:length], RGB)


def test_damage_inside_a_compressed_tiff_is_an_error():
    data = bytearray(encoded(NOISE, "TIFF", compression="tiff_adobe_deflate"))
    assert (decode_image(bytes(data), RGB) == NOISE).all()
    data[2000:2100] = bytes(100)
    for damaged in (bytes(data), encoded(NOISE, "TIFF", compression="jpeg")):
        with pytest.raises(NoResult, match="damage"):
            decode_image(damaged, RGB)


def huge_png():
    header = b"IHDR" + struct.pack(">IIBBBBB", 30_000, 30_000, 8, 0, 0, 0, 0)
    data = encoded(Image.new("L", (1, 1)))
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


PAGE = Image.new("L", (4, 4))
DEEP = by_opencv(np.full((4, 4), 4096, np.uint16))
UNUSABLE = {
    "JPEG with a gap": (encoded(NOISE, "JPEG")[:1200] + b"\xff\xd9", 8, "damaged"),
    "deeper file": (DEEP, 8, "is 16-bit"),
    "deeper color": (by_opencv(np.zeros((4, 4, 3), np.uint16)), 8, "is 16-bit"),
    "deeper values": (DEEP, 12, "value of 4096"),
    "shallower file": (encoded(NOISE), 12, "is 8-bit"),
    "pages": (encoded(PAGE, "TIFF", save_all=True, append_images=[PAGE]), 8, "several pages"),
    "CMYK": (encoded(Image.new("CMYK", (4, 4)), "JPEG"), 8, "CMYK"),
    "float": (encoded(Image.new("F", (4, 4)), "TIFF"), 16, "pixel format"),
    "color key": (encoded(PAGE, transparency=0), 8, "transparent"),
    "GIF": (encoded(PAGE, "GIF"), 8, "not a PNG"),
    "too large": (huge_png(), 8, "400,000,000 pixels"),
}


@pytest.mark.parametrize(("data", "bits", "message"), UNUSABLE.values(), ids=UNUSABLE)
def test_an_unusable_image_says_why(data, bits, message):
    with pytest.raises(NoResult, match=message):
        decode_image(data, ImageSpec("rgb", bits))


def test_a_host_program_cannot_switch_the_damage_check_off(monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    with pytest.raises(NoResult):
        decode_image(encoded(NOISE, "BMP")[:-100], RGB)


@pytest.mark.filterwarnings("error")
def test_a_100_megapixel_line_scan_is_read():
    data = encoded(Image.new("L", (4_000, 25_000), 7), compress_level=1)
    assert decode_image(data, RGB).shape == (25_000, 4_000, 1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("kind", "options"),
    [("PNG", {}), ("JPEG", {}), ("BMP", {}), ("TIFF", {}), ("TIFF", {"compression": "tiff_lzw"})],
)
def test_the_pixel_limit_of_the_host_program_is_not_used_or_changed(monkeypatch, kind, options):
    data = encoded(NOISE, kind, **options)
    expected = np.asarray(Image.open(io.BytesIO(data)))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert np.array_equal(decode_image(data, RGB), expected)
    assert decode_mask(data).defect.shape == (40, 56)
    assert Image.MAX_IMAGE_PIXELS == 10


@pytest.mark.parametrize("mode", ["L", "P", "RGB"])
@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_a_rotated_tiff_is_read_as_pillow_reads_it(mode, compression):
    image = Image.fromarray(NOISE).convert(mode)
    data = encoded(image, "TIFF", compression=compression, tiffinfo={274: 6})
    expected = np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))
    assert expected.shape == (56, 40, 3)
    assert (decode_image(data, RGB) == expected).all()


def test_an_array_is_held_to_the_same_rules():
    assert (adopt_frame(NOISE[..., ::-1], "bgr", RGB) == NOISE).all()
    for array, color, message in (
        (NOISE, None, "channel order"),
        (NOISE / 255, "rgb", "float64"),
        (NOISE.astype(np.uint16), "rgb", "16-bit"),
        (NOISE.transpose(2, 0, 1), "rgb", "shape"),
    ):
        with pytest.raises(NoResult, match=message):
            adopt_frame(array, color, RGB)


@pytest.fixture
def everything_is_large(monkeypatch):
    monkeypatch.setattr("inspkg_gates.images.opening.LARGE_PIXELS", 0)
    monkeypatch.setattr("inspkg_gates.images.pixels._STRIP_PIXELS", 300)
    monkeypatch.setattr("inspkg_gates.images.files._MOST_BYTES_AT_ONCE", 0)


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
@pytest.mark.parametrize(
    ("kind", "options"),
    [("PNG", {}), ("BMP", {}), ("TIFF", {}), ("TIFF", {"compression": "tiff_deflate"})],
)
def test_a_large_file_is_decoded_in_place_with_the_same_checks(
    everything_is_large, mode, kind, options
):
    data, file = encoded(Image.fromarray(NOISE).convert(mode), kind, **options), Path("large")
    file.write_bytes(data)
    assert np.array_equal(decode_image(file, RGB), NOISE)
    file.write_bytes(data[: len(data) // 2])
    with pytest.raises(NoResult):
        decode_image(file, RGB)


def test_a_large_image_with_one_transparent_pixel_is_an_error(everything_is_large):
    image = Image.fromarray(NOISE).convert("RGBA")
    image.putpixel((55, 39), (0, 0, 0, 254))
    with pytest.raises(NoResult, match="transparent"):
        decode_image(encoded(image), RGB)


def test_a_large_file_that_changes_while_it_is_read_is_an_error(everything_is_large):
    (file := Path("large")).write_bytes(encoded(NOISE))
    with pytest.raises(NoResult, match="was changed"), image_stream(file):
        file.write_bytes(b"the next frame")
