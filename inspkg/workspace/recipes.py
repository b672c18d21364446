"""Finds the recipe or the inspection that a name refers to."""

from difflib import get_close_matches
from pathlib import Path

from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import suggestion
from inspkg_packager.recipe.file import RecipeFile, read_recipe


def is_recipe_path(name: str | Path) -> bool:
    return str(name).lower().endswith(".toml")


def find_recipe(workspace: Workspace, name: str | Path) -> RecipeFile | None:
    """NAME is a recipe's path, or stands for NAME.toml here or beside the registry."""
    if is_recipe_path(name):
        return read_recipe(Path(name))
    beside = [workspace.address.folder.parent] if workspace.address.folder else []
    for path in (folder / f"{name}.toml" for folder in (Path(), *beside)):
        if path.is_file():
            source = read_recipe(path)
            if source.recipe.name != Path(name).name:
                raise BadInput(
                    f"{path} says that its name is {source.recipe.name}.",
                    "Make the two agree, or give the recipe's path.",
                )
            return source
    return None


def recipe_named(workspace: Workspace, name: str | Path) -> RecipeFile:
    if source := find_recipe(workspace, name):
        return source
    if last := workspace.packages.last_export(str(name)):
        advice = f"Give its path, or get it back: inspkg show {last.release} --extract DIR"
    elif close := get_close_matches(str(name), [path.stem for path in Path().glob("*.toml")]):
        advice = f"Did you mean {close[0]}?"
    else:
        advice = f"Give its path, or draft one: inspkg new {name} --model FILE"
    raise BadInput(f"There is no recipe {name}.toml here.", advice)


def inspection_named(workspace: Workspace, name: str | Path) -> str:
    """The name of an inspection that the registry knows, or that has a recipe here."""
    if not is_recipe_path(name) and workspace.inspections.is_known(str(name)):
        return str(name)
    if source := find_recipe(workspace, name):
        return source.recipe.name
    return recorded_inspection(workspace, str(name))


def recorded_inspection(workspace: Workspace, name: str) -> str:
    if is_recipe_path(name) or not workspace.inspections.is_known(name):
        known = workspace.inspections.names()
        raise BadInput(f"There is no inspection {name}.", suggestion(name, known))
    return name
