"""Prints the seconds that SAHI needs for an image, with the PyTorch form of a YOLOv8n export.

It needs sahi, ultralytics and onnx, and imports nothing of inspkg. The first time is with the
default settings, and the second is with all cores.
"""

import ast
import os
import sys
import time
from statistics import median

import onnx
import torch
from sahi import AutoDetectionModel
from sahi.predict import get_sliced_prediction
from ultralytics import YOLO
from ultralytics.nn.tasks import DetectionModel

exported = onnx.load(sys.argv[1])
names = ast.literal_eval({entry.key: entry.value for entry in exported.metadata_props}["names"])
yolo = YOLO("yolov8n.yaml")
yolo.model = DetectionModel("yolov8n.yaml", nc=len(names), verbose=False).fuse(verbose=False).eval()
yolo.model.names = names
weights = {t.name: torch.tensor(onnx.numpy_helper.to_array(t)) for t in exported.graph.initializer}
assert not yolo.model.load_state_dict(weights, strict=False).missing_keys
model = AutoDetectionModel.from_pretrained(
    "ultralytics", model=yolo, confidence_threshold=0.25, image_size=480, device="cpu"
)


def seconds() -> float:
    began = time.perf_counter()
    get_sliced_prediction(
        sys.argv[2],
        model,
        slice_height=640,
        slice_width=640,
        perform_standard_pred=False,
        postprocess_type="NMS",
        verbose=0,
    )
    return time.perf_counter() - began


seconds()
by_default = median(seconds() for _ in range(3))
torch.set_num_threads(os.cpu_count())  # By default, ultralytics leaves one core idle.
print(by_default, median(seconds() for _ in range(3)))
