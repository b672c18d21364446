"""Writes golden.csv and golden-boxes.csv. The other scripts in this folder use it."""

import csv
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

Box = Mapping[str, str | float]
"""class_name, confidence, and either x1, y1, x2, y2 or cx, cy, width, height, angle."""

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")


def images_in(folder: Path) -> list[Path]:
    """List the images in good/ and in each folder of defects."""
    if not (folder / "good").is_dir():
        raise SystemExit(f"{folder} must contain good/, and one folder for each kind of defect.")
    return sorted(path for path in folder.glob("*/*") if path.suffix.lower() in SUFFIXES)


def write_golden(
    scores: Mapping[Path, float], reject: float, boxes: Mapping[Path, Sequence[Box]] | None = None
) -> None:
    """Write the tables into the current folder."""
    rows = [
        {
            "image": os.path.relpath(image),
            "label": "good" if image.parent.name == "good" else "defective",
            "defect": "" if image.parent.name == "good" else image.parent.name,
            "decision": "NG" if score >= reject else "OK",
            "score": score,
        }
        for image, score in scores.items()
    ]
    _write(Path("golden.csv"), rows)
    found = (boxes or {}).items()
    rows = [{"image": os.path.relpath(image), **box} for image, own in found for box in own]
    _write(Path("golden-boxes.csv"), rows)


def _write(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    if not rows:
        path.unlink(missing_ok=True)  # The boxes of an earlier model must not stay.
        return
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, list(rows[0]))
        table.writeheader()
        table.writerows(rows)
    print(f"Wrote {len(rows)} rows to {path}.")
