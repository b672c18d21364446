"""The [[regions]] and [tiles] tables of a recipe: which parts of a frame go to the model."""

from typing import Annotated

from msgspec import Meta

from inspkg_packager.base.documents import Document
from inspkg_packager.recipe.values import Length, Offset, Share, require


class Region(Document, frozen=True):
    """A named rectangle in the frame's pixels."""

    name: Annotated[str, Meta(min_length=1, max_length=100)]
    x: Offset
    y: Offset
    width: Length
    height: Length


class Tiles(Document, frozen=True):
    """Cuts a frame, or each of its regions, into pieces of one size."""

    width: Length
    height: Length
    overlap: Annotated[float, Meta(ge=0)]  # below 1 it is a share of the tile, otherwise pixels

    def __post_init__(self) -> None:
        require(
            self.overlap < 1 or (self.overlap > 1 and self.overlap.is_integer()),
            "`overlap` must be a share below 1, such as 0.2, or 2 or more whole pixels",
        )
        require(
            self.overlap < min(self.width, self.height), "`overlap` must be smaller than a tile"
        )

    def overlap_pixels(self, side: int) -> int:
        """Return the overlap along one side of a tile. A share is truncated, as in SAHI."""
        return int(self.overlap * side if self.overlap < 1 else self.overlap)


class ModelCrop(Document, frozen=True):
    """The part of its input that a model keeps, in shares of the input's width and height."""

    x1: Share
    y1: Share
    x2: Share
    y2: Share
    padded_back: bool = False  # The model's map covers the whole input again.

    def __post_init__(self) -> None:
        require(self.x1 < self.x2 and self.y1 < self.y2, "the crop is empty")
