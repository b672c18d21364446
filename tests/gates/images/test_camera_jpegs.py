"""JPEGs as USB cameras write them: whole ones are read, and cut or gapped ones are not."""

import io
import re

import numpy as np
import pytest
from PIL import Image

from inspkg_gates.errors import NoResult
from inspkg_gates.images.decoding import decode_image
from inspkg_packager.recipe.inputs import ImageSpec

RGB = ImageSpec("rgb")
END = b"\xff\xd9"
KINDS = {
    "plain": {},
    "full color": {"subsampling": 0},
    "restarts": {"restart_marker_rows": 1, "subsampling": 1},
    "short restarts": {"restart_marker_blocks": 2},
    "progressive": {"progressive": True},
}


def jpeg(seed, mode="RGB", **options):
    """A gray scene, whose last blocks often end with a byte that is really zero."""
    scene = np.random.default_rng(seed).integers(0, 256, (12, 14), np.uint8)
    file = io.BytesIO()
    Image.fromarray(scene).resize((70, 60)).convert(mode).save(file, "JPEG", **options)
    return file.getvalue()


def scan_at(data):
    start = data.index(b"\xff\xda") + 2
    return start + int.from_bytes(data[start : start + 2])


def padded(data, count):
    """Add zeros before each restart marker, and before the end marker."""
    start = scan_at(data)
    scan = re.sub(rb"\xff[\xd0-\xd7\xd9]", lambda marker: bytes(count) + marker[0], data[start:])
    return data[:start] + scan


def odd_scan_header(data):
    return data[: scan_at(data) - 3] + bytes(3) + data[scan_at(data) :]


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("options", KINDS.values(), ids=KINDS)
def test_padding_does_not_change_the_pixels(options, mode):
    for seed in range(30):
        clean = jpeg(seed, mode, **options)
        assert np.array_equal(
            decode_image(padded(clean, 1 + seed**2), RGB), decode_image(clean, RGB)
        )


def test_an_odd_header_and_padding_everywhere_do_not_change_the_pixels():
    clean = jpeg(0)
    odd = odd_scan_header(clean)
    everywhere = padded(odd, 50).replace(b"\xff\xc4", b"\0\0\0\xff\xc4", 1) + bytes(500)
    for data in (odd, everywhere):
        assert np.array_equal(decode_image(data, RGB), decode_image(clean, RGB))


@pytest.mark.parametrize("options", KINDS.values(), ids=KINDS)
def test_a_cut_or_a_gap_is_an_error_whatever_fills_it(options):
    clean = jpeg(1, **options)
    for cut in range(scan_at(clean) + 5, len(clean) - 12, 37):
        for ending in (END, bytes(len(clean) - cut - 2) + END, bytes(4000) + END, bytes(4000)):
            for data in (clean[:cut] + ending, odd_scan_header(clean[:cut] + ending)):
                with pytest.raises(NoResult, match="damaged"):
                    decode_image(data, RGB)
    gapped = clean[: scan_at(clean) + 20] + clean[scan_at(clean) + 320 :]
    with pytest.raises(NoResult, match="damaged"):
        decode_image(padded(gapped, 4000), RGB)


def test_other_bytes_before_the_end_are_damage():
    with pytest.raises(NoResult, match="extraneous"):
        decode_image(jpeg(2)[:-2] + b"\x17" * 40 + END, RGB)


def test_a_lost_packet_that_left_zeros_is_an_error():
    clean = jpeg(3, quality=95)
    for start in range(scan_at(clean) + 5, len(clean) - 100, 7):
        with pytest.raises(NoResult, match="damaged"):
            decode_image(clean[:start] + bytes(64) + clean[start + 64 :], RGB)
    flat = io.BytesIO()  # With tables of its own, a flat picture really is a run of zeros.
    Image.new("RGB", (400, 400), (9, 9, 9)).save(flat, "JPEG", optimize=True)
    assert decode_image(flat.getvalue(), RGB).max() == 9
