"""Writes the golden tables for a PyTorch classifier, or for a detector from torchvision."""

import argparse
from pathlib import Path

import torch
from golden_table import images_in, write_golden
from PIL import Image
from torchvision import transforms

# For a classifier, replace these steps with those that your own validation code uses.
CLASSIFIER_STEPS = transforms.Compose(
    [
        transforms.Resize(256),
        transforms.CenterCrop(224),
        transforms.ToTensor(),
        transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
    ]
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="from torch.save(model). Loading runs its code")
parser.add_argument("images", type=Path, help="a folder with good/ and folders of defects")
parser.add_argument("classes", nargs="+", help="in the model's order, without the background")
parser.add_argument("--good", help="for a classifier: the name of the good class")
parser.add_argument("--reject", type=float, default=0.5)
options = parser.parse_args()

torch.set_grad_enabled(False)
model = torch.load(options.model, map_location="cpu", weights_only=False).eval()
scores = {}
boxes = {}
for path in images_in(options.images):
    image = Image.open(path).convert("RGB")
    if options.good:
        chances = model(CLASSIFIER_STEPS(image)[None])[0].softmax(0)
        scores[path] = 1 - chances[options.classes.index(options.good)].item()
        continue
    (found,) = model([transforms.ToTensor()(image)])
    rows = zip(*(found[key].tolist() for key in ("labels", "scores", "boxes")), strict=True)
    boxes[path] = [
        {
            "class_name": options.classes[label - 1],
            "confidence": confidence,
            **dict(zip(("x1", "y1", "x2", "y2"), corners, strict=True)),
        }
        for label, confidence, corners in rows
    ]
    scores[path] = max(found["scores"].tolist(), default=0)
write_golden(scores, options.reject, boxes)
