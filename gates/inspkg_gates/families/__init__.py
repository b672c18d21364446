"""Turns a model's outputs into a score, with one module for each task. Higher is worse."""

from collections.abc import Mapping

from inspkg_gates.families import anomaly, classification, detection, segmentation
from inspkg_gates.families.reading import Reading
from inspkg_gates.images.pixels import Array
from inspkg_gates.images.steps import Geometry
from inspkg_packager.recipe.outputs import Anomaly, Classification, Detection, Segmentation
from inspkg_packager.recipe.schema import Recipe


def read_outputs(recipe: Recipe, outputs: Mapping[str, Array], geometry: Geometry) -> Reading:
    """Interpret a model's outputs according to the recipe's task."""
    match spec := recipe.output:
        case Anomaly():
            return anomaly.read(spec, outputs, geometry)
        case Classification():
            return classification.read(spec, outputs[spec.name], geometry)
        case Detection():
            return detection.read(spec, outputs[spec.name], geometry)
        case Segmentation():
            return segmentation.read(spec, outputs[spec.name], recipe.input.layout, geometry)
