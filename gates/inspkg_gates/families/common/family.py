"""What every family of models provides."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from inspkg_gates.families.common.drafting import Draft, ModelFacts
from inspkg_gates.findings.reading import Context, Reading
from inspkg_gates.images.pixels import Array
from inspkg_packager.recipe.outputs import Output

Outputs = Mapping[str, Array]
"""A model's outputs, by name."""

Mistake = tuple[str, Output]
"""A correction in words, and the [output] table with that correction."""


@dataclass(frozen=True)
class Family:
    """Reads, recognizes and corrects one kind of model. `Any` is the family's [output] table."""

    read: Callable[[Any, Outputs, Context], Reading]
    needs: tuple[str, ...] = ()  # those of a detector's optional keys that must be given
    allows: tuple[str, ...] = ()  # and those that may be given
    recognize: Callable[[ModelFacts], Draft | None] = lambda _: None
    mistakes: Callable[[Any], Iterable[Mistake]] = lambda _: ()
