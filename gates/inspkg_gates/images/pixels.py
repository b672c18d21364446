"""Pixels as the pipeline holds them: height x width x channels, with one channel for gray."""

from typing import Any

from numpy.typing import NDArray

from inspkg_packager.base.errors import BadInput

Array = NDArray[Any]


class NoResult(BadInput):
    """This image has no valid score, so its decision is ERROR."""
