"""Times a 20-megapixel panel in tiles, and measures the memory of a 100-megapixel image.

python benchmarks/large_images.py DATA [PYTHON_WITH_SAHI]
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import numpy as np
import onnxruntime
from PIL import Image

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))

from inspkg import Inspector
from plant import append, does, start_case
from plants import PEERS, new_plant
from timing import INSPKG, QUIET, measure

ROUNDS = 7
FILES = {
    "png": {"compress_level": 1},
    "jpg": {"quality": 95},
    "bmp": {},
    "tif": {},
    "deflate.tif": {"compression": "tiff_deflate"},
}


def panel(data: Path, sahi_python: str | None) -> None:
    case, image = data / "families/pcb-panel", data / "families/pcb-panel/20-megapixels.png"
    shutil.copyfile(data / "cases/pcb-detector/model.onnx", "model.onnx")
    shutil.copyfile(Path(__file__).parents[1] / "examples/recipes/pcb-panel.toml", "pcb-panel.toml")
    append("pcb-panel.toml", '[frames]\nsize = "any"\n')
    does("golden set pcb-panel", case / "golden.csv")
    does("threshold set pcb-panel reject=0.9")
    does("export pcb-panel")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession("model.onnx", options)
    feeds = [{"images": np.ones((1, 3, 480, 480), np.float32)}] * 77
    with (
        Inspector.from_package("pcb-panel-1.inspkg", "key.pem") as inspector,
        ThreadPoolExecutor(os.cpu_count()) as pool,
    ):
        assert inspector.inspect(image).decision == "NG"
        sides = (
            lambda: inspector.inspect(image),
            lambda: list(pool.map(lambda feed: session.run(None, feed), feeds)),
        )
        rounds = [[_seconds(side) for side in sides] for _ in range(ROUNDS)]
    ours, bare = (median(side) for side in zip(*rounds, strict=True))
    print(f"panel: inspkg {ours:.2f} s; bare inference {bare:.2f} s; {ours / bare:.2f} times")
    if sahi_python:
        command = [sahi_python, PEERS / "with_sahi.py", "model.onnx", image]
        printed = subprocess.check_output(command, env=os.environ | QUIET, text=True)
        for how, theirs in zip(("by default", "on all cores"), printed.split()[-2:], strict=True):
            print(f"panel: SAHI {how} {float(theirs):.2f} s; ratio {ours / float(theirs):.2f}")


def memory(data: Path) -> None:
    """Noise does not compress, so the files are as large as a file of this size can be."""
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (10_000, 10_000, 3), "u1"))
    for suffix, options in FILES.items():
        noise.save(f"large.{suffix}", **options)
    for name in ("cell-classifier", "tile-anomaly", "pcb-detector", "tile-segmenter"):
        start_case(data, name, only=None)
        append(f"{name}.toml", '\n[frames]\nsize = "any"\ncolor = "any"\nlevels = "any"\n')
        does(f"export {name}")
        run = (*INSPKG, "run", "--package", f"{name}-1.inspkg", "--key", "key.pem")
        for suffix in FILES:
            print(
                f"100 megapixels, {name}, {suffix}: {measure(*run, f'large.{suffix}')}", flush=True
            )


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    with new_plant():
        panel(folder, sys.argv[2] if len(sys.argv) > 2 else None)
    with new_plant():
        memory(folder)
