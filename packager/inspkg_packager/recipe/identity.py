"""Computes the hashes that say whether two packages, or two pipelines, make the same decisions.

Stations and registries store these hashes, so a package must always give the same hashes. They are
computed from a recipe's stored JSON and from the lists below, never from the classes that read it.
A name may be added to a list only together with the new key that it names.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from inspkg_packager.base.documents import fingerprint
from inspkg_packager.recipe.finding_limits import is_finding_limit

StoredRecipe = Mapping[str, Any]

# Keys of [output] that change decisions like a threshold, and are recorded like a threshold.
SCORE_KEYS = ("min_confidence", "nms_iou", "min_pixels")

# Keys of [frames], with the names under which they are recorded. They also act like thresholds.
FRAME_KEYS = ("frames.size", "frames.color", "frames.levels")

# Every other table counts, so a table that is added later is part of the pipeline.
# `model_crop` follows from the model's files, which have their own hashes.
_OUTSIDE_THE_PIPELINE = ("name", "model", "gate", "metadata", "frames", "model_crop")

# This text is part of stored hashes. It must never change.
_FORMAT_2_RULE = "class thresholds by the rule of format 2"


def pipeline_of(recipe: StoredRecipe) -> dict[str, Any]:
    """Return all settings that turn an image into a score, except the model and SCORE_KEYS."""
    tables = {name: table for name, table in recipe.items() if name not in _OUTSIDE_THE_PIPELINE}
    output = {key: value for key, value in recipe["output"].items() if key not in SCORE_KEYS}
    return tables | {"output": output}


def score_keys_of(recipe: StoredRecipe) -> dict[str, float]:
    """Return the SCORE_KEYS that this recipe's task has, with their values."""
    return {key: recipe["output"][key] for key in SCORE_KEYS if key in recipe["output"]}


def frame_keys_of(recipe: StoredRecipe) -> dict[str, float]:
    """Return the FRAME_KEYS that are "any". The ledger stores numbers, so each value is 1."""
    table = recipe.get("frames", {})
    return {key: 1.0 for key in FRAME_KEYS if table.get(key.removeprefix("frames.")) == "any"}


def behavior_of(
    package_format: int,
    model_files: Mapping[str, str],
    recipe: StoredRecipe,
    thresholds: Mapping[str, float],
    site_thresholds: Mapping[str, Mapping[str, float]] | None = None,
) -> str:
    """Return a hash that is equal for packages that make the same decisions, in any format."""
    if site_thresholds:
        common = behavior_of(package_format, model_files, recipe, thresholds)
        by_pattern = {
            pattern: behavior_of(package_format, model_files, recipe, {**thresholds, **own})
            for pattern, own in site_thresholds.items()
        }
        differing = {pattern: own for pattern, own in by_pattern.items() if own != common}
        return fingerprint(common, differing) if differing else common
    finding_limits = {name: value for name, value in thresholds.items() if is_finding_limit(name)}
    thresholds = {name: value for name, value in thresholds.items() if name not in finding_limits}
    if package_format > 1:
        thresholds = _simplest(thresholds, _defect_classes(recipe["output"]))
    parts: list[object] = [model_files, pipeline_of(recipe), score_keys_of(recipe), thresholds]
    has_class_thresholds = any("." in name for name in thresholds)
    if package_format > 1 and has_class_thresholds and _can_split_score(recipe["output"]):
        parts.append(_FORMAT_2_RULE)
    if frame_keys := frame_keys_of(recipe):
        parts.append(frame_keys)
    if finding_limits:
        parts.append(finding_limits)
    return fingerprint(*parts)


def _simplest(thresholds: Mapping[str, float], classes: Sequence[str]) -> dict[str, float]:
    """Return the same limits, without class thresholds that only repeat another threshold."""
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


def _can_split_score(output: Mapping[str, Any]) -> bool:
    """Return whether a defect's score can be split between classes.

    The rule of format 1 could pass such a defect, so the two formats then decide differently.
    """
    return bool(output["task"] != "detection") and len(_defect_classes(output)) > 1
