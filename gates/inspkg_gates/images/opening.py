"""Opens an image with Pillow, without Pillow's own limit on the number of pixels.

That limit is below what a line-scan camera delivers. It is one setting for the whole process, so
inspkg leaves it unchanged. `Image.open` applies the limit, and the class of each format does not.
The caller must check the size of the image before it loads the pixels.
"""

import io
from contextlib import suppress

from PIL import Image, UnidentifiedImageError
from PIL.BmpImagePlugin import BmpImageFile
from PIL.ImageFile import ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.TiffImagePlugin import IMAGELENGTH, IMAGEWIDTH, TiffImageFile


class _LargeTiffFile(TiffImageFile):
    """Pillow applies its limit again when it allocates memory for a TIFF, so we allocate it."""

    def load_prepare(self) -> None:
        """Allocate the pixels in their stored size, which is the size before any rotation."""
        stored_size = (self.tag_v2[IMAGEWIDTH], self.tag_v2[IMAGELENGTH])
        self.im = Image.new(self.mode, stored_size, color=None).im
        super().load_prepare()


def open_image(data: bytes) -> ImageFile:
    """Read the header of a PNG, JPEG, BMP or TIFF file. The pixels are loaded later."""
    for file_type in (PngImageFile, JpegImageFile, BmpImageFile, _LargeTiffFile):
        with suppress(SyntaxError):  # Pillow's error for a file of another format
            return file_type(io.BytesIO(data))
    raise UnidentifiedImageError
