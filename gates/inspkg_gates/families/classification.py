"""The score is 1 minus the probability of the good classes."""

from inspkg_gates.errors import NoResult
from inspkg_gates.families.reading import Reading, probabilities
from inspkg_gates.images.pixels import Array
from inspkg_gates.images.steps import Geometry
from inspkg_packager.base.text import counted
from inspkg_packager.recipe.outputs import Classification


def read(spec: Classification, output: Array, geometry: Geometry) -> Reading:
    """Read the score and the probability of each defect class."""
    if output.size != len(spec.classes):
        raise NoResult(
            f"The model's output {spec.name} has {counted(output.size, 'value')}, "
            f"but `classes` in the recipe lists {len(spec.classes)}."
        )
    chances = probabilities(output.ravel(), spec.name, spec.values, exclusive=output.size > 1)
    by_class = dict(zip(spec.classes, chances.tolist(), strict=True))
    defects = {name: chance for name, chance in by_class.items() if name not in spec.good}
    good = sum(by_class[name] for name in spec.good)
    score = max(0.0, 1 - good) if spec.good else max(defects.values())
    return Reading(score, geometry, classes=defects)
