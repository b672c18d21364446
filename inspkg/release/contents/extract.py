"""Writes the recipe and model of a package to a folder, ready to export again."""

from pathlib import Path

from msgspec.structs import replace

from inspkg_packager.base import disk
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import listing
from inspkg_packager.package.verification import Package
from inspkg_packager.recipe.file import recipe_text


def extract_package(package: Package, unpacked: Path, folder: Path) -> Path:
    """Write the recipe and model to `folder`, and return the path of the recipe."""
    recipe = package.manifest.recipe
    path = folder / f"{recipe.name}.toml"
    targets = {name: folder / name.removeprefix("model/") for name in package.model_files}
    if existing := [target for target in (path, *targets.values()) if target.exists()]:
        raise BadInput(
            f"Extracting would overwrite {listing(existing)}.", "Extract to a new folder."
        )
    for name, target in targets.items():
        disk.copy(unpacked / name, target)
    ignore = targets[recipe.ignore].name if recipe.ignore else None
    editable = replace(recipe, model=targets[recipe.model].name, ignore=ignore, model_crop=None)
    disk.write(path, recipe_text(editable))
    return path
