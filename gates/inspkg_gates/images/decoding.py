"""Decodes an image to exactly the pixel values in its file, or says why it cannot."""

import io
import zlib
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np
from PIL import ExifTags, Image, ImageFile, TiffImagePlugin, UnidentifiedImageError

from inspkg_gates.errors import NoResult
from inspkg_gates.images.files import image_stream
from inspkg_gates.images.jpeg import decode_jpeg, has_all_scans
from inspkg_gates.images.opening import load_color, open_image
from inspkg_gates.images.pixels import Array, strips
from inspkg_packager.base import lfs, limits
from inspkg_packager.recipe.inputs import ImageSpec

Color = Literal["rgb", "bgr", "gray"]

_MODES = ("1", "L", "LA", "P", "PA", "RGB", "RGBA", "I;16", "I;16B", "I;16L")
_TIFF_JPEG = (6, 7)  # values of the compression tag
_TIFF_DEFLATE = (8, 32946)
_TIFF_WHITE_IS_ZERO = 0
_TIFF_SEPARATE_PLANES = 2
_PNG_BIT_DEPTH_AT = 24  # the offset in the file
_START_BYTES = 64
_CHUNK_BYTES = 2**14  # of compressed data, which may become a thousand times larger
_DAMAGED = "The image file is damaged or incomplete"
# For each EXIF orientation: swap the axes, then the direction of rows and of columns.
_UPRIGHT = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


def decode_image(source: bytes | Path, spec: ImageSpec) -> Array:
    """Return the pixels of a file, in the recipe's color."""
    return in_color(decode_frame(source, spec), spec)


def decode_frame(source: bytes | Path, spec: ImageSpec) -> Array:
    """Return the pixels of a file as the camera gave them: gray or RGB."""
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else image_stream(source) as file:
            pixels = _decode(file, spec)
    except NoResult:
        raise
    except UnidentifiedImageError as error:
        raise NoResult(
            "The file is not a PNG, JPEG, BMP or TIFF image, or the file is damaged."
        ) from error
    except Exception as error:  # A decoder may raise any error for a damaged file.
        raise NoResult(f"{_DAMAGED} ({error}).") from error
    return _within_bits(pixels, spec)


def adopt_frame(array: Array, color: Color | None, spec: ImageSpec) -> Array:
    """Return a camera's array as gray or RGB, after the same checks as for a file."""
    if not isinstance(array, np.ndarray):  # A camera that timed out often gives None.
        raise NoResult(
            f"No image was received. The program gave {type(array).__name__}, not a path, bytes "
            "or a NumPy array.",
            "Check the camera and its connection.",
        )
    pixels = array[..., None] if array.ndim == 2 else array
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3) or not pixels.size:
        raise NoResult(
            f"The image array has the shape {array.shape}. The shape must be height x width, or "
            "height x width x channels with 1 or 3 channels."
        )
    if pixels.dtype not in (np.uint8, np.uint16):
        raise NoResult(f"The image array has the type {pixels.dtype}. It must be uint8 or uint16.")
    if pixels.shape[2] == 3 and color not in ("rgb", "bgr"):
        raise NoResult(
            f"The channel order of the color image is not known ({color=}).",
            'The program must give color="rgb" or color="bgr".',
        )
    _check_size(*pixels.shape[:2])
    _check_depth(8 * pixels.itemsize, spec)
    return _within_bits(pixels[..., ::-1] if color == "bgr" else pixels, spec)


def _decode(file: BinaryIO, spec: ImageSpec) -> Array:
    if ImageFile.LOAD_TRUNCATED_IMAGES:
        raise NoResult(
            "Damaged images cannot be detected, because this program has switched on "
            "LOAD_TRUNCATED_IMAGES in Pillow.",
            "An engineer must switch this setting off.",
        )
    if lfs.is_pointer(_bytes_of(file, 0, _START_BYTES)):
        raise NoResult(f"The file {lfs.CAUSE}", lfs.NEXT_STEP)
    image = open_image(file)
    _check_size(*image.size)
    if image.mode not in _MODES:
        raise NoResult(
            f"The pixel format of the image is {image.mode}, which is not supported.",
            "Save the images as gray, RGB or palette images.",
        )
    depth = _stored_depth(image, file)
    _check_depth(depth, spec)
    if image.format == "JPEG":
        return _oriented(_jpeg_pixels(image, _bytes_of(file)), image, spec)
    if getattr(image, "n_frames", 1) > 1:
        raise NoResult(
            "The file contains several pages or frames.", "Save each image in its own file."
        )
    if image.format == "PNG":
        open_image(file).verify()  # Decoding alone skips the checksums.
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        _check_tiff_data(image.tag_v2, file)
    pixels = _deep_pixels(image, file, spec) if depth > 8 else _shallow_pixels(image, spec)
    # Both Pillow and OpenCV turn a TIFF upright as they read it.
    return pixels if image.format == "TIFF" else _oriented(pixels, image, spec)


def _jpeg_pixels(image: Image.Image, data: bytes) -> Array:
    if image.info.get("progressive") and not has_all_scans(data, len(image.getbands())):
        raise NoResult(f"{_DAMAGED}.")
    return decode_jpeg(data, "GRAY" if image.mode == "L" else "RGB")


def _check_tiff_data(tags: TiffImagePlugin.ImageFileDirectory_v2, file: BinaryIO) -> None:
    """Check compressed data, because libtiff stops at the last pixel and ignores checksums."""
    compression = tags.get(TiffImagePlugin.COMPRESSION)
    if compression in _TIFF_JPEG:
        raise NoResult(
            "The TIFF file uses JPEG compression. inspkg cannot detect damage in such a file.",
            "Save the images without JPEG compression, or as PNG.",
        )
    if compression in _TIFF_DEFLATE:
        starts = tags.get(TiffImagePlugin.STRIPOFFSETS) or tags[TiffImagePlugin.TILEOFFSETS]
        sizes = tags.get(TiffImagePlugin.STRIPBYTECOUNTS) or tags[TiffImagePlugin.TILEBYTECOUNTS]
        for start, size in zip(starts, sizes, strict=True):
            if not _is_whole_stream(file, start, size):
                raise NoResult(f"{_DAMAGED}.")


def _is_whole_stream(file: BinaryIO, start: int, size: int) -> bool:
    """Return whether compressed data ends with its right checksum. The pixels are not kept."""
    stream = zlib.decompressobj()
    unpacked = 0
    for offset in range(0, size, _CHUNK_BYTES):
        unpacked += len(
            stream.decompress(_bytes_of(file, start + offset, min(size - offset, _CHUNK_BYTES)))
        )
        if stream.eof or unpacked > limits.IMAGE_BYTES or file.tell() <= start + offset:
            break
    return stream.eof


def _bytes_of(file: BinaryIO, start: int = 0, size: int = -1) -> bytes:
    file.seek(start)
    return file.read(size)


def _stored_depth(image: Image.Image, file: BinaryIO) -> int:
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return max(8, *image.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, (1,)))
    return max(8, *_bytes_of(file, _PNG_BIT_DEPTH_AT, 1)) if image.format == "PNG" else 8


def _shallow_pixels(image: ImageFile.ImageFile, spec: ImageSpec) -> Array:
    if image.mode in ("RGB", "RGBA") and "transparency" not in image.info:
        pixels, is_opaque = load_color(image)
        _check_opaque(is_opaque, spec)
        return pixels
    image.load()
    if image.has_transparency_data:
        _check_opaque(image.convert("RGBA").getchannel("A").getextrema()[0] == 255, spec)
        image.info.pop("transparency", None)  # Pillow warns when a conversion loses it.
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return np.atleast_3d(np.asarray(image if image.mode == mode else image.convert(mode)))


def _deep_pixels(image: Image.Image, file: BinaryIO, spec: ImageSpec) -> Array:
    image.load()
    tags = getattr(image, "tag_v2", {})
    if tags.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == _TIFF_WHITE_IS_ZERO:
        raise NoResult(
            "The TIFF file stores white as zero. Some programs read such a file as a negative.",
            "Save the images with black as zero, or as PNG.",
        )
    if image.mode.startswith("I;16"):
        gray = np.asarray(image).astype(np.uint16)
        transparent = image.info.get("transparency")
        _check_opaque(transparent is None or transparent not in gray, spec)
        return gray[..., None]
    if tags.get(TiffImagePlugin.PLANAR_CONFIGURATION) == _TIFF_SEPARATE_PLANES:
        raise NoResult(
            "The TIFF file stores each 16-bit color channel separately, which is not supported.",
            "Save the images with interleaved channels, or as PNG.",
        )
    # Pillow keeps only the high 8 bits of 16-bit color.
    import cv2  # noqa: PLC0415 (slow to load)

    bgra = cv2.imdecode(np.frombuffer(_bytes_of(file), np.uint8), cv2.IMREAD_UNCHANGED)
    if bgra is None or bgra.dtype != np.uint16:
        raise NoResult("The 16-bit color image could not be read.")
    _check_opaque(bool((bgra[..., 3:] == 65535).all()), spec)
    return bgra[..., 2::-1]


def _oriented(pixels: Array, image: Image.Image, spec: ImageSpec) -> Array:
    if spec.exif == "ignore":
        return pixels
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    if orientation not in _UPRIGHT:
        return pixels
    if spec.exif == "refuse":
        raise NoResult(
            f"The image is stored rotated or mirrored (EXIF orientation {orientation}).",
            'An engineer must set exif under [image] in the recipe: "apply" if training read the '
            'images with OpenCV, or "ignore" if it used Pillow.',
        )
    swap, rows, columns = _UPRIGHT[orientation]
    return (pixels.swapaxes(0, 1) if swap else pixels)[::rows, ::columns]


def _within_bits(pixels: Array, spec: ImageSpec) -> Array:
    if 8 < spec.bits < 16 and (brightest := int(pixels.max())) >> spec.bits:
        raise NoResult(
            f"The image has a pixel value of {brightest}, which is too high for {spec.bits} bits. "
            f"The bit alignment may be wrong, with the {spec.bits} bits at the top of 16.",
            "Check the pixel format of the camera.",
        )
    return pixels


def in_color(pixels: Array, spec: ImageSpec) -> Array:
    """Convert a gray or RGB frame to the recipe's color. Gray stays one channel."""
    if pixels.shape[2] == 1 or spec.color == "rgb":
        return pixels
    if spec.color == "bgr":
        return pixels[..., ::-1]
    gray = np.empty_like(pixels[..., :1], order="C")
    for rows in strips(pixels):
        if pixels.dtype == np.uint8:
            gray[rows, :, 0] = Image.fromarray(pixels[rows]).convert("L")
        else:
            gray[rows] = (pixels[rows] @ np.array([[0.299], [0.587], [0.114]], np.float32)).round()
    return gray


def _check_size(width: int, height: int) -> None:
    if width * height > limits.IMAGE_PIXELS:
        raise NoResult(f"The image is too large. The limit is {limits.IMAGE_PIXELS:,} pixels.")


def _check_depth(stored: int, spec: ImageSpec) -> None:
    # A 16-bit file may have 9 to 16 significant bits, as a Mono12 camera's does.
    if stored != spec.bits and not (stored == 16 and spec.bits > 8):
        raise NoResult(
            f"The image is {stored}-bit, but the recipe says bits = {spec.bits}.",
            "Check the pixel format of the camera.",
        )


def _check_opaque(opaque: bool, spec: ImageSpec) -> None:
    if not opaque and spec.alpha == "refuse":
        raise NoResult(
            "The image has transparent pixels, which have no defined color.",
            "Save the images without transparency. If the alpha channel only marks a region, an "
            'engineer can set alpha = "ignore" under [image] in the recipe.',
        )
