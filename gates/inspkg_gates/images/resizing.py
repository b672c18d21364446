"""Resizes an image with exactly the arithmetic of Pillow, OpenCV or PyTorch."""

from collections.abc import Callable

import numpy as np
from PIL import Image

from inspkg_gates.images.pixels import Array, is_large, strips
from inspkg_gates.images.torch_resize import resize_like_torch


def resize(pixels: Array, width: int, height: int, method: str) -> Array:
    """Resize height x width x channels with one of the recipe's methods."""
    library, name = method.split("-", 1)
    if library == "torch" and pixels.dtype == np.uint8:
        return resize_like_torch(pixels, width, height, name)
    constant = name.upper().replace("-", "_")
    if library == "opencv":
        return _with_opencv(pixels, width, height, constant)
    return _with_pillow(pixels, width, height, constant)  # For floats, PyTorch does the same.


def resize_converted(
    pixels: Array, convert: Callable[[Array], Array], width: int, height: int, method: str
) -> Array:
    """Convert the pixels to floats, and then resize them.

    Floats need four times the memory. So a large image is converted in strips, and each strip is
    made narrower at once. Every method resizes each direction separately, so the result is equal.
    """
    if not is_large(pixels) or width > pixels.shape[1] or height > pixels.shape[0]:
        return resize(convert(pixels), width, height, method)
    converted = (convert(pixels[rows]) for rows in strips(pixels))
    narrow = np.vstack([resize(strip, width, len(strip), method) for strip in converted])
    return resize(narrow, width, height, method)


def _with_opencv(pixels: Array, width: int, height: int, constant: str) -> Array:
    import cv2  # noqa: PLC0415 (slow to load)

    flag = getattr(cv2, f"INTER_{constant}")

    def resized(source: Array) -> Array:
        whole = np.ascontiguousarray(source)
        return np.atleast_3d(cv2.resize(whole, (width, height), interpolation=flag))

    if is_large(pixels) and not pixels.flags.c_contiguous:  # Copy only one channel at a time.
        return np.dstack([resized(plane) for plane in np.moveaxis(pixels, 2, 0)])
    return resized(pixels)


def _with_pillow(pixels: Array, width: int, height: int, constant: str) -> Array:
    """Resize each channel alone, and 16 bits as floats, because Pillow has no 16-bit color."""
    deep = pixels.dtype == np.uint16
    resample = Image.Resampling[constant]

    def resized(plane: Array) -> Array:
        image = Image.fromarray(plane.astype(np.float32) if deep else plane)
        return np.asarray(image.resize((width, height), resample))

    joined: Array = np.dstack([resized(plane) for plane in np.moveaxis(pixels, 2, 0)])
    return joined.round().clip(0, 65535).astype(np.uint16) if deep else joined
