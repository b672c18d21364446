"""Writes the golden tables for a detector from ultralytics, also with masks or rotated boxes."""

import argparse
from pathlib import Path

from golden_table import images_in, write_golden
from ultralytics import RTDETR, YOLO

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="best.pt")
parser.add_argument("images", type=Path, help="a folder with good/ and folders of defects")
parser.add_argument("--imgsz", type=int, nargs="+", required=True, help="as in the export")
parser.add_argument("--dynamic", action="store_true", help="the export had dynamic=True")
parser.add_argument("--rtdetr", action="store_true", help="the model is RT-DETR")
parser.add_argument("--conf", type=float, default=0.05, help="min_confidence in the recipe")
parser.add_argument("--reject", type=float, default=0.25)
options = parser.parse_args()

model = RTDETR(options.model) if options.rtdetr else YOLO(options.model)
boxes = {}
for image in images_in(options.images):
    # An export with a fixed size always gets that size, so the .pt file must get it too.
    (result,) = model.predict(
        image, imgsz=options.imgsz, conf=options.conf, rect=options.dynamic, verbose=False
    )
    is_rotated = result.obb is not None
    keys = ("cx", "cy", "width", "height", "angle") if is_rotated else ("x1", "y1", "x2", "y2")
    boxes[image] = [
        {
            "class_name": result.names[int(label)],
            "confidence": confidence,
            **dict(zip(keys, place, strict=True)),
        }
        for *place, confidence, label in (result.obb if is_rotated else result.boxes).data.tolist()
    ]
scores = {image: max((b["confidence"] for b in own), default=0) for image, own in boxes.items()}
write_golden(scores, options.reject, boxes)
