"""Keeps the models open that have drawn the last pictures, because loading one takes time."""

from collections.abc import Callable
from contextlib import ExitStack

from inspkg.measure.drawing import Painter

_MOST_OPEN = 2

OpenPainter = Callable[[ExitStack], Painter]
"""Opens a painter, and adds to the stack whatever must be closed after its use."""


class Painters:
    """A small cache of painters. Only the worker for pictures may use it."""

    def __init__(self) -> None:
        self._open: dict[str, tuple[Painter, ExitStack]] = {}  # the last one used is at the end

    def get(self, key: str, open_painter: OpenPainter) -> Painter:
        """Return the painter with this key, and open it if necessary."""
        if key not in self._open:
            self._close_all_but(_MOST_OPEN - 1)
            with ExitStack() as stack:
                self._open[key] = (open_painter(stack), stack.pop_all())
        self._open[key] = self._open.pop(key)
        return self._open[key][0]

    def close(self) -> None:
        """Release all models, and delete their files."""
        self._close_all_but(0)

    def _close_all_but(self, count: int) -> None:
        while len(self._open) > count:
            stack = self._open.pop(next(iter(self._open)))[1]  # This frees the model first.
            stack.close()
