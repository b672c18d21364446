"""Prints the seconds that ultralytics' `predict` needs for one image, and then each best score.

python with_ultralytics.py MODEL.onnx CONFIDENCE IMAGE...
"""

import sys
import time
from statistics import median

from ultralytics import YOLO

model_file, confidence, *images = sys.argv[1:]
model = YOLO(model_file, task="detect")


def best_score(image: str) -> float:
    (result,) = model.predict(image, conf=float(confidence), device="cpu", verbose=False)
    return max(result.boxes.conf.tolist(), default=0)


def seconds() -> float:
    began = time.perf_counter()
    for image in images:
        best_score(image)
    return (time.perf_counter() - began) / len(images)


scores = [best_score(image) for image in images]
print(median(seconds() for _ in range(3)), *scores)
