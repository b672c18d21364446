"""Finds masks among the images of a folder by how they look, whatever their names are."""

from collections.abc import Mapping
from enum import Enum, auto

import numpy as np

from inspkg_gates.images.pixels import Array
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import listing

_MOST_MASK_VALUES = 32
_SAMPLE_STEP = 8


class Look(Enum):
    """How much an image is like a mask."""

    PHOTO = auto()
    DARK_PHOTO = auto()  # mostly pure black, as with dark-field lighting
    BLANK = auto()
    MASK = auto()  # mostly pure black, with a few other values


def look_of(pixels: Array) -> Look:
    """Return how much an image is like a mask."""
    some = pixels[::_SAMPLE_STEP, ::_SAMPLE_STEP]
    if some.any(axis=2).mean() >= 0.5:
        return Look.PHOTO
    if len(np.unique(some)) > _MOST_MASK_VALUES:
        return Look.DARK_PHOTO
    return Look.MASK if pixels.any() else Look.BLANK


def refuse_hidden_masks(looks: Mapping[str, Look], good: set[str]) -> None:
    """Refuse images that look like masks, unless the other good images are dark too."""
    masks = [name for name, look in looks.items() if look is Look.MASK]
    usual = {looks[name] for name in good.difference(masks)}
    if masks and usual == {Look.PHOTO}:
        raise BadInput(
            f"These files look like masks, and not like the other images: {listing(masks, 3)}.",
            "Move masks into a folder called masks/. If these files show parts, list the images "
            "in a table.",
        )
