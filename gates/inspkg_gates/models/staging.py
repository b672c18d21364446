"""Copies a model into a private folder, so that the gate tests the bytes that are packed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from inspkg_gates.findings.ignore_mask import IgnoreMask
from inspkg_gates.models.built_in_crop import crop_in_graph
from inspkg_gates.models.graph import Graph
from inspkg_gates.models.weights import check_finite
from inspkg_packager.base import disk, limits
from inspkg_packager.base.documents import fingerprint
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.names import is_member_name
from inspkg_packager.package.manifest import IGNORE_MASK, MODEL, as_packaged
from inspkg_packager.recipe.file import RecipeFile
from inspkg_packager.recipe.schema import Recipe


@dataclass(frozen=True)
class Candidate:
    """A recipe and its model, arranged in `folder` in the same way as in a package."""

    folder: Path
    recipe: Recipe
    model_files: dict[str, str]  # name in the package: SHA-256
    graph: Graph


def stage(
    source: RecipeFile, folder: Path, *, is_checked: Callable[[dict[str, str]], bool] | None = None
) -> Candidate:
    """Copy a recipe's model into `folder`, and check the copy.

    `is_checked` receives the SHA-256 of each model file, by its name in the package. It returns
    True if signed evidence already covers exactly these files. The slow checks of the graph are
    then skipped. The checks that depend on the recipe always run.
    """
    model = source.model_path
    files = {MODEL: _copy(model, folder / MODEL, f"{source.path} names this file as `model`.")}
    graph = Graph(folder / MODEL, shown_as=model)
    if source.recipe.ignore:
        mask = source.path_of(source.recipe.ignore)
        why = f"{source.path} names this file as `ignore`."
        files[IGNORE_MASK] = _copy(mask, folder / IGNORE_MASK, why)
        IgnoreMask.read(folder / IGNORE_MASK, shown_as=mask)
    for location in graph.external_files:
        name = f"model/{location}"
        if not is_member_name(name) or name.casefold() in map(str.casefold, files):
            raise BadInput(
                f"{model} keeps weights in {location!r}, and a package cannot contain this path.",
                "Export the model again with its weights in the same folder, under a simple name "
                "such as model.onnx.data.",
            )
        files[name] = _copy(
            model.parent / location, folder / name, f"{model} keeps weights in this file."
        )
    if is_checked is None or not is_checked(files):
        graph.check_data_files()
        graph.check_repeatable()
        check_finite(graph)
    _check_values(source.recipe, graph)
    recipe = replace(as_packaged(source.recipe), model_crop=crop_in_graph(graph, source.recipe))
    return Candidate(folder=folder, recipe=recipe, model_files=files, graph=graph)


def network_of(model_files: Mapping[str, str]) -> str:
    """Return a fingerprint of the files that come from the training tool, without the mask."""
    return fingerprint({name: value for name, value in model_files.items() if name != IGNORE_MASK})


def _copy(source: Path, target: Path, why: str) -> str:
    if not source.is_file():
        raise BadInput(f"{source} does not exist.", why)
    if source.stat().st_size > limits.PACKAGE_BYTES:
        raise BadInput(
            f"{source} is larger than the limit for a package, {limits.PACKAGE_BYTES:,} bytes."
        )
    return disk.copy(source, target)


def _check_values(recipe: Recipe, graph: Graph) -> None:
    last = graph.last_operator(recipe.output.name)
    if getattr(recipe.output, "values", None) == "logits" and last in ("Softmax", "Sigmoid"):
        raise BadInput(
            f"The recipe says that the output {recipe.output.name} contains logits, but the last "
            f"step of the model is {last}. {last} would be applied twice.",
            'Set values = "probabilities" in the recipe.',
        )
