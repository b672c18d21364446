"""Writes a set as folders, for a training tool."""

import re
from pathlib import Path, PurePosixPath

from inspkg.measure import datasets
from inspkg.measure.datasets import Dataset
from inspkg.workspace.packages import current_recipe
from inspkg.workspace.workspace import Workspace
from inspkg_gates.datasets.samples import Sample
from inspkg_gates.sources.folders.names import is_kind_of_defect
from inspkg_gates.tables.vocabulary import PLAIN
from inspkg_gates.truth.yolo import yolo_text
from inspkg_packager.base import disk
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.names import is_member_name
from inspkg_packager.base.sheets import Sheet, csv_bytes
from inspkg_packager.base.text import suggestion
from inspkg_packager.recipe.outputs import Detection

_COLUMNS = ("image", "label", "part", "view", "defect", "mask")
_LONGEST_FOLDER_NAME = 60
_HASH_DIGITS = 16


def export_dataset(workspace: Workspace, name: str | Path, set_name: str, folder: Path) -> Dataset:
    """Write a set into an empty folder.

    images/ gets the folder good and one folder for each defect. masks/ and labels/ (YOLO boxes)
    have the same layout, set.csv lists every image, and classes.txt names a detector's classes.
    """
    recipe = current_recipe(workspace, name)
    sets = {data.name: data for data in datasets.all_datasets(workspace, recipe.name)}
    if (data := sets.get(set_name)) is None:
        raise BadInput(f"{recipe.name} has no set {set_name}.", suggestion(set_name, sets))
    if folder.exists() and any(folder.iterdir()):
        raise BadInput(f"{folder} is not empty.", "Name a new folder.")
    samples = data.content.samples
    rows = []
    used_names: set[str] = set()
    for sample in workspace.progress(samples, "Writing images", len(samples)):
        path = _unused_path(sample, used_names)
        disk.write(folder / "images" / path, data.read(sample.sha256))
        mask = None
        if sample.mask:
            mask = f"masks/{path.with_suffix('.png')}"
            disk.write(folder / mask, data.read(sample.mask))
        if sample.boxes is not None and isinstance(recipe.output, Detection):
            text = yolo_text(sample.boxes, recipe.output.classes)
            disk.write(folder / "labels" / path.with_suffix(".txt"), text.encode())
        rows.append((f"images/{path}", sample.label, sample.part, sample.view, sample.defect, mask))
    if isinstance(recipe.output, Detection):
        disk.write(
            folder / "classes.txt", "".join(f"{name}\n" for name in recipe.output.classes).encode()
        )
    disk.write(folder / "set.csv", csv_bytes(Sheet(set_name, _COLUMNS, rows)))
    return data


def _unused_path(sample: Sample, used_names: set[str]) -> PurePosixPath:
    """Choose a path that is valid on Windows, and add it to `used_names`."""
    folder = _folder_for(sample)
    file = PurePosixPath(sample.image)
    path = PurePosixPath(folder, file.name)
    if not is_member_name(file.name) or str(path.with_suffix("")).casefold() in used_names:
        suffix = file.suffix if is_member_name(f"a{file.suffix}") else ""
        path = PurePosixPath(folder, sample.sha256[:_HASH_DIGITS] + suffix)
    used_names.add(str(path.with_suffix("")).casefold())
    return path


def _folder_for(sample: Sample) -> str:
    """Name the folder after the defect, unless a word in that name could be read as a label."""
    if sample.label == "good":
        return "good"
    name = re.sub(r"[^\w-]+", "_", sample.defect or "").strip("_")[:_LONGEST_FOLDER_NAME]
    words = re.findall(r"[^\W\d_]+", name)
    is_clear = is_kind_of_defect(name, PLAIN.words) and not any(map(PLAIN.words.find, words))
    if not (is_member_name(name) and is_clear):
        return "defective"
    return name
