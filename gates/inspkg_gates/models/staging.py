"""Copies a model into a private folder, so that the bytes that are gated are the bytes packed."""

from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from inspkg_gates.models.graph import Graph
from inspkg_packager.base import disk, limits
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.names import is_member_name
from inspkg_packager.package.manifest import MODEL
from inspkg_packager.recipe.file import RecipeFile
from inspkg_packager.recipe.schema import Recipe


@dataclass(frozen=True)
class Candidate:
    """A recipe and its model, laid out in `folder` as a package will hold them."""

    folder: Path
    recipe: Recipe
    model_files: dict[str, str]  # name in the package: SHA-256
    graph: Graph


def stage(source: RecipeFile, folder: Path) -> Candidate:
    model = source.model_path
    files = {MODEL: _copy(model, folder / MODEL, f"{source.path} names it as `model`.")}
    graph = Graph(folder / MODEL, shown_as=model)
    for location in graph.external_files:
        name = f"model/{location}"
        if not is_member_name(name) or name.casefold() in map(str.casefold, files):
            raise BadInput(
                f"{model} keeps weights in {location!r}, which a package cannot hold.",
                "Export it with its weights beside it, under a plain name such as model.onnx.data.",
            )
        files[name] = _copy(model.parent / location, folder / name, f"{model} keeps weights in it.")
    graph.check_repeatable()
    graph.check_finite()
    _check_values(source.recipe, graph)
    return Candidate(folder, replace(source.recipe, model=MODEL), files, graph)


def _copy(source: Path, target: Path, why: str) -> str:
    if not source.is_file():
        raise BadInput(f"{source} does not exist.", why)
    if source.stat().st_size > limits.PACKAGE_BYTES:
        raise BadInput(f"{source} is over the limit of a package, {limits.PACKAGE_BYTES:,} bytes.")
    return disk.copy(source, target)


def _check_values(recipe: Recipe, graph: Graph) -> None:
    last = graph.last_operator(recipe.output.name)
    if getattr(recipe.output, "values", None) == "logits" and last in ("Softmax", "Sigmoid"):
        raise BadInput(
            f"The recipe takes {recipe.output.name} for logits, but the model ends in {last}, "
            "which would then be applied twice.",
            'Set values = "probabilities".',
        )
