"""Writes golden.csv for a model from anomalib. Such a model gives no boxes."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import anomalib.models
from anomalib.data import PredictDataset
from anomalib.engine import Engine
from golden_table import images_in, write_golden

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("kind", help="the model's class, such as Patchcore")
parser.add_argument("checkpoint", help="model.ckpt. Loading runs its code, so use only your own")
parser.add_argument("images", type=Path, help="a folder with good/ and folders of defects")
parser.add_argument("--reject", type=float, default=0.5)
options = parser.parse_args()

kind = getattr(anomalib.models, options.kind)
model = kind.load_from_checkpoint(options.checkpoint, weights_only=False, visualizer=False)
images = images_in(options.images)
with TemporaryDirectory() as results:
    # Unlike a call of the model itself, `predict` resizes in the same way as training.
    engine = Engine(default_root_dir=results, logger=False)
    batches = engine.predict(model, dataset=PredictDataset(options.images))
scores = {Path(item.image_path).resolve(): float(item.pred_score) for b in batches for item in b}
write_golden({image: scores[image.resolve()] for image in images}, options.reject)
