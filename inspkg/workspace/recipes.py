"""Finds the recipe or the inspection that a name refers to."""

from difflib import get_close_matches
from pathlib import Path

from inspkg.workspace.errors import RecipeNotFound
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import suggestion
from inspkg_packager.recipe.file import RecipeFile, read_recipe


def is_recipe_path(name: str | Path) -> bool:
    """Say whether a name is the path of a recipe file, and not the name of an inspection."""
    return str(name).lower().endswith(".toml")


def find_recipe(workspace: Workspace, name: str | Path) -> RecipeFile | None:
    """Read the recipe at a path, or NAME.toml in this folder or next to the registry."""
    if is_recipe_path(name):
        return read_recipe(Path(name))
    folders = [Path()]
    if workspace.address.folder:
        folders.append(workspace.address.folder.parent)
    for folder in folders:
        path = folder / f"{name}.toml"
        if path.is_file():
            source = read_recipe(path)
            if source.recipe.name != Path(name).name:
                raise BadInput(
                    f"{path} says that its name is {source.recipe.name}.",
                    "Use the same name for the file and inside it, or give the path of the recipe.",
                )
            return source
    return None


def recipe_named(workspace: Workspace, name: str | Path) -> RecipeFile:
    """Read a recipe as `find_recipe` does, and refuse if there is none."""
    if source := find_recipe(workspace, name):
        return source
    last = workspace.packages.last_export(str(name))
    similar = get_close_matches(str(name), [path.stem for path in Path().glob("*.toml")])
    raise RecipeNotFound(
        str(name),
        last_export=last.release if last else None,
        similar=similar[0] if similar else None,
    )


def inspection_named(workspace: Workspace, name: str | Path) -> str:
    """Return the name of an inspection that the registry knows, or that has a recipe here."""
    if not is_recipe_path(name) and workspace.inspections.is_known(str(name)):
        return str(name)
    if source := find_recipe(workspace, name):
        return source.recipe.name
    return recorded_inspection(workspace, str(name))


def recorded_inspection(workspace: Workspace, name: str) -> str:
    """Return the name of an inspection that the registry knows. This reads no recipe file."""
    if is_recipe_path(name) or not workspace.inspections.is_known(name):
        known = workspace.inspections.names()
        raise BadInput(f"There is no inspection {name}.", suggestion(name, known))
    return name
