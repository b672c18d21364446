"""The array type for pixels: height x width x channels, with one channel for gray."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
