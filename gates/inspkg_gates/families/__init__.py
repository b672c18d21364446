"""Knows each family of models, with one module for each.

To add a family, write a module that defines `FAMILY`, and add its name to `BoxFormat` in
inspkg_packager/recipe/outputs.py.
"""

from functools import cache
from importlib import import_module
from typing import get_args

from inspkg_gates.families.common.family import Family
from inspkg_packager.recipe.outputs import BoxFormat

NAMES = (*get_args(BoxFormat), "anomaly", "classification", "segmentation")


@cache
def family_named(name: str) -> Family:
    """Return the family of a task, or of a detector's format."""
    family: Family = import_module(f"{__name__}.{name.replace('-', '_')}").FAMILY
    return family
