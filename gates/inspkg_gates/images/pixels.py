"""The array type for pixels: height x width x channels, with one channel for gray."""

from typing import Any

from numpy.typing import NDArray

from inspkg_gates.errors import NoResult

__all__ = ["Array", "NoResult"]

Array = NDArray[Any]
