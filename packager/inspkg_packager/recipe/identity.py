"""The hashes that say whether two packages, or two pipelines, decide alike.

Stations and registries store these hashes, so a package must give the same ones forever. They are
computed from a recipe's stored JSON and from the lists below, never from the classes that read it.
A name may be added to a list only together with the key that it names.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from inspkg_packager.base.documents import fingerprint

StoredRecipe = Mapping[str, Any]

# Keys of [output] that move decisions as a threshold does, and are recorded like one.
SCORE_KEYS = ("min_confidence", "nms_iou", "min_pixels")

# Keys of [frames], under the names that they are recorded with. They act as thresholds too.
FRAME_KEYS = ("frames.size", "frames.color", "frames.levels")

# Every other table counts, so a table that is added later is part of the pipeline.
_OUTSIDE_THE_PIPELINE = ("name", "model", "gate", "metadata", "frames")


def pipeline_of(recipe: StoredRecipe) -> dict[str, Any]:
    """All that leads from an image to a score, but for the model and the score keys."""
    tables = {name: table for name, table in recipe.items() if name not in _OUTSIDE_THE_PIPELINE}
    output = {key: value for key, value in recipe["output"].items() if key not in SCORE_KEYS}
    return tables | {"output": output}


def score_keys_of(recipe: StoredRecipe) -> dict[str, float]:
    """Those of SCORE_KEYS that this recipe's task has."""
    return {key: recipe["output"][key] for key in SCORE_KEYS if key in recipe["output"]}


def frame_keys_of(recipe: StoredRecipe) -> dict[str, float]:
    """Those of FRAME_KEYS that are "any". The record holds numbers, so each has the value 1."""
    table = recipe.get("frames", {})
    return {key: 1.0 for key in FRAME_KEYS if table.get(key.removeprefix("frames.")) == "any"}


def behavior_of(
    package_format: int,
    model_files: Mapping[str, str],
    recipe: StoredRecipe,
    thresholds: Mapping[str, float],
) -> str:
    """A hash that is equal for packages which decide alike, whatever their formats."""
    if package_format > 1:
        thresholds = _plainest(thresholds, _defect_classes(recipe["output"]))
    parts: list[object] = [model_files, pipeline_of(recipe), score_keys_of(recipe), thresholds]
    if package_format > 1 and any("." in name for name in thresholds) and _splits(recipe["output"]):
        parts.append("class thresholds by the rule of format 2")
    if frame_keys := frame_keys_of(recipe):
        parts.append(frame_keys)
    return fingerprint(*parts)


def _plainest(thresholds: Mapping[str, float], classes: Sequence[str]) -> dict[str, float]:
    """The same limits, with no class threshold that only repeats another one."""
    limits = {}
    for name in classes or [""]:
        reject = thresholds.get(f"reject.{name}", thresholds["reject"])
        review = thresholds.get(f"review.{name}", thresholds.get("review", reject))
        limits[name] = (min(review, reject), reject)
    if len(set(limits.values())) == 1:
        review, reject = limits.popitem()[1]
        return {"reject": reject, "review": review} if review < reject else {"reject": reject}
    general = {key: value for key, value in thresholds.items() if "." not in key}
    return {
        key: value
        for key, value in thresholds.items()
        if key in general or value != general.get(key.partition(".")[0])
    }


def _defect_classes(output: Mapping[str, Any]) -> list[str]:
    return [name for name in output.get("classes", ()) if name not in (output.get("good") or ())]


def _splits(output: Mapping[str, Any]) -> bool:
    """Whether a defect's score can be split between classes, which format 1's rule let pass."""
    return bool(output["task"] != "detection") and len(_defect_classes(output)) > 1
