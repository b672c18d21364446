"""Anomaly models. The score is the named output, or its maximum if it is a map.

One score for the whole image cannot leave out a place. So with an ignore mask, the score is the
maximum of the map.
"""

import numpy as np

from inspkg_gates.errors import NoResult
from inspkg_gates.families.common.drafting import SCALE, Draft, ModelFacts, size_keys
from inspkg_gates.families.common.family import Family, Outputs
from inspkg_gates.families.common.shapes import shape_text
from inspkg_gates.findings.heat import HeatMap
from inspkg_gates.findings.reading import Context, Reading
from inspkg_packager.recipe.outputs import Anomaly


def _read(spec: Anomaly, outputs: Outputs, context: Context) -> Reading:
    output = outputs[spec.name].squeeze()
    if output.ndim not in (0, 2) or not output.size:
        raise NoResult(
            f"The model's output {spec.name} has the shape {shape_text(outputs[spec.name].shape)}, "
            "which is neither one score nor one map.",
            "If the output has a value for each class, set the recipe's task to classification.",
        )
    values = outputs[spec.map].squeeze() if spec.map else output
    if values.ndim != 2:
        if context.ignore:
            raise NoResult(
                "The model gives no map, so the ignore mask cannot be applied to its score.",
                "Set `map` under [output] in the recipe, or use `regions` in place of `ignore`.",
            )
        return Reading(float(output.max()))
    geometry = context.geometry.stretched_to(values)
    if context.ignore:
        values = np.where(context.ignore.hides_cells(geometry), values.min(initial=0), values)
        output = values
    heat = HeatMap(values, geometry)
    return Reading(float(output.max()), heat=heat, peak=heat.peak)


def _recognize(model: ModelFacts) -> Draft | None:
    if not {"pred_score", "anomaly_map"} <= model.outputs.keys():
        return None
    width, height = model.built_in_resize or (model.width, model.height)
    if model.width and model.height:
        width = model.width
        height = model.height
    return Draft(
        source="an anomalib export, whose own threshold is 0.5",
        steps=[
            SCALE,
            "# anomalib resizes with antialiasing only in training, so the resize must be here.",
            f'{{ op = "resize", {size_keys(width, height)}, method = "pillow-bilinear" }},',
            "# The mean and deviation are applied inside the model.",
        ],
        output=['task = "anomaly"', 'name = "pred_score"', 'map = "anomaly_map"'],
    )


FAMILY = Family(read=_read, recognize=_recognize)
