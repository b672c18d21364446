"""Writes a set as folders, for a training tool."""

import re
from pathlib import Path, PurePosixPath

from inspkg.measure import datasets
from inspkg.measure.datasets import Dataset
from inspkg.workspace.packages import current_recipe
from inspkg.workspace.workspace import Workspace
from inspkg_gates.datasets.samples import Sample
from inspkg_gates.datasets.truth import yolo_text
from inspkg_gates.tables.vocabulary import PLAIN
from inspkg_packager.base import disk
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.names import is_member_name
from inspkg_packager.base.sheets import Sheet, csv_bytes
from inspkg_packager.base.text import suggestion
from inspkg_packager.recipe.outputs import Detection

_COLUMNS = ("image", "label", "part", "view", "defect", "mask")


def export_dataset(workspace: Workspace, name: str | Path, set_name: str, folder: Path) -> Dataset:
    """images/good and a folder for each defect, masks/ and YOLO labels/ alike, and set.csv."""
    recipe = current_recipe(workspace, name)
    sets = {data.name: data for data in datasets.all_datasets(workspace, recipe.name)}
    if (data := sets.get(set_name)) is None:
        raise BadInput(f"{recipe.name} has no set {set_name}.", suggestion(set_name, sets))
    if folder.exists() and any(folder.iterdir()):
        raise BadInput(f"{folder} is not empty.", "Name a new folder.")
    samples, rows, taken = data.content.samples, [], set[str]()
    for sample in workspace.progress(samples, "Writing images", len(samples)):
        place = _place(sample, taken)
        disk.write(folder / "images" / place, data.read(sample.sha256))
        mask = sample.mask and f"masks/{place.with_suffix('.png')}"
        if mask and sample.mask:
            disk.write(folder / mask, data.read(sample.mask))
        if sample.boxes is not None and isinstance(recipe.output, Detection):
            text = yolo_text(sample.boxes, recipe.output.classes)
            disk.write(folder / "labels" / place.with_suffix(".txt"), text.encode())
        rows.append(
            (f"images/{place}", sample.label, sample.part, sample.view, sample.defect, mask)
        )
    disk.write(folder / "set.csv", csv_bytes(Sheet(set_name, _COLUMNS, rows)))
    return data


def _place(sample: Sample, taken: set[str]) -> PurePosixPath:
    """A name that is safe on Windows, and that no label would be read from by mistake."""
    kind = re.sub(r"[^\w-]+", "_", sample.defect or "").strip("_")[:60]
    if not is_member_name(kind) or any(map(PLAIN.words.find, re.findall(r"[^\W\d_]+", kind))):
        kind = "defective"
    folder, file = "good" if sample.label == "good" else kind, PurePosixPath(sample.image)
    place = PurePosixPath(folder, file.name)
    if not is_member_name(file.name) or str(place.with_suffix("")).casefold() in taken:
        suffix = file.suffix if is_member_name(f"a{file.suffix}") else ""
        place = PurePosixPath(folder, sample.sha256[:16] + suffix)
    taken.add(str(place.with_suffix("")).casefold())
    return place
