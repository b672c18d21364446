"""The score is the named output, or its maximum if it is a map."""

from collections.abc import Mapping

from inspkg_gates.errors import NoResult
from inspkg_gates.families.reading import Reading
from inspkg_gates.families.shapes import shape_text
from inspkg_gates.images.pixels import Array
from inspkg_gates.images.steps import Geometry
from inspkg_packager.recipe.outputs import Anomaly


def read(spec: Anomaly, outputs: Mapping[str, Array], geometry: Geometry) -> Reading:
    """Read the score and the heat map of an anomaly model."""
    output = outputs[spec.name].squeeze()
    if output.ndim not in (0, 2) or not output.size:
        raise NoResult(
            f"The model's output {spec.name} has the shape {shape_text(outputs[spec.name].shape)}, "
            "which is neither one score nor one map.",
            "If the output has a value for each class, set the recipe's task to classification.",
        )
    heat = outputs[spec.map].squeeze() if spec.map else output
    return Reading(float(output.max()), geometry, heat=heat if heat.ndim == 2 else None)
