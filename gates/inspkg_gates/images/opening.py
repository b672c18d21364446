"""Opens an image with Pillow, without Pillow's own limit on the number of pixels.

That limit is below what a line-scan camera delivers. It is one setting for the whole process, so
inspkg leaves it unchanged. `Image.open` applies the limit, and the class of each format does not.
The caller must check the size of the image before it loads the pixels.
"""

from contextlib import suppress
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.BmpImagePlugin import BmpImageFile
from PIL.ImageFile import ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.TiffImagePlugin import IMAGELENGTH, IMAGEWIDTH, TiffImageFile

from inspkg_gates.images.pixels import LARGE_PIXELS, Array, strips


class _LargeTiffFile(TiffImageFile):
    """Pillow applies its limit again when it allocates memory for a TIFF, so we allocate it."""

    def load_prepare(self) -> None:
        """Allocate the pixels in their stored size, which is the size before any rotation."""
        if self._im is None:
            stored_size = (self.tag_v2[IMAGEWIDTH], self.tag_v2[IMAGELENGTH])
            self.im = Image.new(self.mode, stored_size, color=None).im
        super().load_prepare()


def open_image(file: BinaryIO) -> ImageFile:
    """Read the header of a PNG, JPEG, BMP or TIFF file. The pixels are loaded later."""
    for file_type in (PngImageFile, JpegImageFile, BmpImageFile, _LargeTiffFile):
        with suppress(SyntaxError):  # Pillow's error for a file of another format
            file.seek(0)
            return file_type(file)
    raise UnidentifiedImageError


def load_color(image: ImageFile) -> tuple[Array, bool]:
    """Load an RGB or RGBA image. Return its RGB pixels, and whether they are all opaque.

    Pillow keeps four bytes for each pixel, and would copy them twice on the way to NumPy. So a
    large image is decoded straight into an array, which is then packed in the same memory.
    """
    width, height = image.size
    is_turned = image.format == "TIFF" and image.getexif().get(ExifTags.Base.Orientation, 1) != 1
    if width * height <= LARGE_PIXELS or is_turned:
        pixels = np.asarray(image)
        return np.ascontiguousarray(pixels[..., :3]), bool((pixels[..., 3:] == 255).all())
    memory = np.zeros((height, width, 4), np.uint8)
    image.im = Image.frombuffer("RGBX", image.size, memory, "raw", "RGBX", 0, 1).im
    image.load()
    is_opaque = image.mode == "RGB" or bool(memory[..., 3].min() == 255)
    image.im = Image.new(image.mode, (0, 0)).im  # Pillow must not point to the memory any more.
    packed = memory.reshape(-1)[: height * width * 3].reshape(height, width, 3)
    for rows in strips(memory):
        packed[rows] = memory[rows, :, :3].copy()
    del packed
    memory.resize((height, width, 3), refcheck=False)
    return memory, is_opaque
