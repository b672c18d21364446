"""Finds the registry that a person means."""

import os
from pathlib import Path

from inspkg_packager.base.errors import BadInput
from inspkg_registry.storage.address import DATABASE_FILE, Address, is_url, without_password

FOLDER = ".inspkg"


Location = Path | str | None


def new_registry(registry: Location = None) -> Address:
    chosen = registry or os.environ.get("INSPKG_REGISTRY") or FOLDER
    return (
        Address.of_url(str(chosen))
        if is_url(chosen)
        else Address.of_folder(Path(chosen).absolute())
    )


def find_registry(registry: Location = None) -> Address:
    if chosen := registry or os.environ.get("INSPKG_REGISTRY"):
        if is_url(chosen):
            return Address.of_url(str(chosen))
        places, where = [Path(chosen), Path(chosen, FOLDER)], f"at {without_password(str(chosen))}"
    else:
        here = Path.cwd()
        places, where = [folder / FOLDER for folder in (here, *here.parents)], "here or above"
    for place in places:
        if (place / DATABASE_FILE).is_file():
            return Address.of_folder(place.absolute())
    raise BadInput(
        f"There is no registry {where}.",
        "Make one with `inspkg init`, or name one with --registry. "
        "At a line PC, use --station DIR; to check a package, --key PEM.",
    )
