"""Collects the license of everything in the bundle into one folder."""

import shutil
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

_ADDED_TEXTS = Path(__file__).with_name("license_texts")  # texts that a package does not bring
_INTRODUCTION = """\
This bundle contains the programs and libraries below.
The folder with the same name contains the full license of each one.

"""


@dataclass(frozen=True)
class Component:
    """A program or a library from other authors."""

    name: str
    version: str
    license: str
    texts: Mapping[Path, Path]  # its license files, by their names in the bundle


def write(folder: Path, components: Iterable[Component]) -> None:
    """Write a list of the components, and their licenses. Refuse a component with no license."""
    shutil.copytree(_ADDED_TEXTS, folder)
    lines = []
    for component in sorted(components, key=lambda each: each.name):
        own_folder = folder / component.name
        for name, source in component.texts.items():
            (own_folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, own_folder / name)
        if not own_folder.exists():
            sys.exit(f"{component.name} has no license file. Add one to {_ADDED_TEXTS}.")
        lines.append(f"{component.name:<24}{component.version:<20}{component.license}\n")
    text = _INTRODUCTION + "".join(lines)
    (folder / "README.txt").write_text(text, encoding="utf-8", newline="\r\n")
