"""What a user would otherwise script: an onnxruntime loop, MLflow on SQLite, and model-signing.

It imports nothing of inspkg, and runs in an environment of its own.
"""

import csv
import os
import shutil
import sys
import tomllib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

Recipe = dict[str, Any]


def prepared(path: Path, recipe: Recipe) -> Any:
    import numpy as np
    from PIL import Image

    image = Image.open(path)
    is_gray = image.mode == "L" or recipe["image"]["color"] == "gray"
    pixels = np.atleast_3d(image.convert("L" if is_gray else "RGB"))
    for step in recipe["input"]["steps"]:
        height, width = pixels.shape[:2]
        if step["op"] == "scale":
            pixels = pixels.astype("f4") / np.float32(step["divide"])
        elif step["op"] == "normalize":
            pixels = (pixels - np.array(step["mean"], "f4")) / np.array(step["std"], "f4")
        elif step["op"] == "center-crop":
            top, left = round((height - step["height"]) / 2), round((width - step["width"]) / 2)
            pixels = pixels[top : top + step["height"], left : left + step["width"]]
        else:  # The letterboxed case has square images, so that is a resize too.
            factor = step.get("shorter", 0) / min(width, height)
            size = (
                step.get("width", int(width * factor)),
                step.get("height", int(height * factor)),
            )
            if step["method"] == "opencv-linear":
                import cv2

                pixels = np.atleast_3d(cv2.resize(pixels, size))
            else:
                planes = map(Image.fromarray, np.moveaxis(pixels, 2, 0))
                pixels = np.dstack(
                    [plane.resize(size, Image.Resampling.BILINEAR) for plane in planes]
                )
    shape = (1 if recipe["image"]["color"] == "gray" else 3, *pixels.shape[:2])
    return np.ascontiguousarray(np.broadcast_to(pixels.transpose(2, 0, 1), shape)[None], "f4")


def scorer(recipe: Recipe, *, with_boxes: bool = False) -> Callable[[Path], float]:
    import numpy as np
    import onnxruntime

    if with_boxes:
        import cv2
    session, task = onnxruntime.InferenceSession("model.onnx"), recipe["output"]["task"]

    def score(path: Path) -> float:
        feed = {recipe["input"]["name"]: prepared(path, recipe)}
        (output,) = session.run([recipe["output"]["name"]], feed)
        if task == "classification":
            return float(1 / (1 + np.exp(output[0, 0] - output[0, 1])))
        if task == "detection" and with_boxes:
            rows = output[0].T[output[0, 4:].max(axis=0) >= recipe["output"]["min_confidence"]]
            boxes = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, 2:4]])
            cv2.dnn.NMSBoxesBatched(boxes, rows[:, 4:].max(1), rows[:, 4:].argmax(1), 0, 0.7)
        if task == "segmentation" and with_boxes and output.max() >= 0:
            cv2.connectedComponentsWithStats((output[0, 0] >= 0).astype("u1"))
        highest = output[0, 4:].max() if task == "detection" else output.max()
        return float(1 / (1 + np.exp(-highest)) if task == "segmentation" else highest)

    return score


def registry() -> Any:
    from mlflow import MlflowClient

    return MlflowClient("sqlite:///mlflow.db")


def export(name: str, table: str, reject: str) -> None:
    import model_signing

    score = scorer(tomllib.loads(Path(f"{name}.toml").read_text()))
    with Path(table).open() as file:
        for row in csv.DictReader(file):
            is_ng = score(Path(table).parent / row["image"]) >= float(reject)
            assert is_ng == (row["decision"] == "NG"), row["image"]
    shutil.rmtree(bundle := Path("bundle"), ignore_errors=True)
    bundle.mkdir()
    for path in (Path(f"{name}.toml"), *Path().glob("model.onnx*")):
        shutil.copyfile(path, bundle / path.name)
    (bundle / "thresholds.json").write_text(f'{{"reject": {reject}}}')
    signer = model_signing.signing.Config().use_elliptic_key_signer(private_key=Path("peer.pem"))
    signer.sign(bundle, bundle / "model.sig")
    client = registry()
    run = client.create_run("0")
    client.log_artifacts(run.info.run_id, str(bundle))
    client.create_model_version(name, run.info.artifact_uri, run.info.run_id, {"reject": reject})


def floor(name: str, count: str) -> None:
    """Bare inference on ready tensors, one single-threaded call for each core."""
    import numpy as np
    import onnxruntime

    options, tensors = onnxruntime.SessionOptions(), np.load("tensors.npy", mmap_mode="r")
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession("model.onnx", options)
    feeds = ({session.get_inputs()[0].name: tensors[n % len(tensors)]} for n in range(int(count)))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda feed: len(session.run(None, feed)), feeds))


def setup(name: str) -> None:
    registry().create_registered_model(name)


def rollback(name: str) -> None:
    registry().set_registered_model_alias(name, "line2", "1")


def history(name: str) -> None:
    for version in registry().search_model_versions(f"name = '{name}'"):
        print(version.version, version.creation_timestamp, version.tags)


if __name__ == "__main__":
    jobs: list[Callable[..., None]] = [export, floor, setup, rollback, history]
    next(job for job in jobs if job.__name__ == sys.argv[1])(*sys.argv[2:])
