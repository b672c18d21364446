"""Finds the registry that a person means."""

import os
from pathlib import Path

from inspkg.workspace.errors import RegistryNotFound
from inspkg_registry.storage.address import DATABASE_FILE, Address, is_url, without_password

FOLDER = ".inspkg"

Location = Path | str | None


def new_registry(registry: Location = None) -> Address:
    """Return the address for a new registry: `registry`, else INSPKG_REGISTRY, else ./.inspkg."""
    chosen = registry or os.environ.get("INSPKG_REGISTRY") or FOLDER
    if is_url(chosen):
        return Address.of_url(str(chosen))
    return Address.of_folder(Path(chosen).absolute())


def find_registry(registry: Location = None) -> Address:
    """Find `registry`, else INSPKG_REGISTRY, else the nearest .inspkg in or above this folder."""
    chosen = registry or os.environ.get("INSPKG_REGISTRY")
    if not chosen:
        here = Path.cwd()
        places = [folder / FOLDER for folder in (here, *here.parents)]
    elif is_url(chosen):
        return Address.of_url(str(chosen))
    else:
        places = [Path(chosen), Path(chosen, FOLDER)]
    for place in places:
        if (place / DATABASE_FILE).is_file():
            return Address.of_folder(place.absolute())
    raise RegistryNotFound(without_password(str(chosen)) if chosen else None)
