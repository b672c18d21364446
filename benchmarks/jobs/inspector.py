"""Times one image in an `Inspector`, beside a hand-written loop and beside ultralytics."""

import os
import subprocess
import time
import tomllib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import numpy as np
import onnxruntime

from inspkg import Inspector
from peers import by_hand
from plant import REJECT, ask, does, start_case
from plants import PEERS, Inputs, new_plant
from table import Row
from timing import QUIET

DETECTOR = "pcb-detector"
Work = Callable[[Path], object]


def beside_a_loop(inputs: Inputs) -> Iterator[Row]:
    for name in REJECT:
        with _exported(inputs, name) as images, _inspector(name) as ours:
            loop = by_hand.scorer(_recipe(name), with_boxes=True)
            mine, theirs = _in_turns(images, [ours.inspect], [loop])
            yield Row(f"`Inspector`, {name}", mine, "a loop", theirs, "ms", at_most=1.05)
            if name == DETECTOR:
                with _inspector(name) as second:
                    loops = [loop, by_hand.scorer(_recipe(name), with_boxes=True)]
                    mine, theirs = _in_turns(images, [ours.inspect, second.inspect], loops)
                yield Row("the same with two cameras at once", mine, "two loops", theirs, "ms")


def beside_ultralytics(inputs: Inputs) -> Iterator[Row]:
    with _exported(inputs, DETECTOR) as images, _inspector(DETECTOR) as ours:
        recipe = _recipe(DETECTOR)
        confidence = recipe["output"]["min_confidence"]
        session = onnxruntime.InferenceSession("model.onnx")
        feeds = {image: {"images": by_hand.prepared(image, recipe)} for image in images}
        rounds = []
        for _ in range(5):
            seconds, *scores = _ultralytics(inputs, confidence, images)
            bare = _milliseconds([lambda image: session.run(None, feeds[image])], images)
            rounds.append((_milliseconds([ours.inspect], images), bare, 1000 * seconds))
        own_scores = np.array([ours.inspect(image).score for image in images])
        assert np.allclose(np.where(own_scores < confidence, 0, own_scores), scores, atol=1e-4)
    mine, bare, theirs = map(median, zip(*rounds, strict=True))
    other = "ultralytics on the ONNX file"
    yield Row(f"`Inspector`, {DETECTOR}", mine, other, theirs, "ms", times_as_fast=1.2)
    yield Row("bare inference of that model", bare, other, theirs, "ms")
    int8 = _int8_trial(inputs)
    passes = not int8["refusals"]
    verdict = "passes the gate" if passes else f"changes {int8['changed']} of 60 decisions"
    job = f"an int8 copy, which {verdict}, calculated from its gain in `optimize`"
    with_int8 = mine / int8["times_as_fast"]
    yield Row(job, with_int8, other, theirs, "ms", times_as_fast=1.5, counts=passes)


@contextmanager
def _exported(inputs: Inputs, name: str) -> Iterator[list[Path]]:
    with new_plant():
        case, golden = start_case(inputs.data, name)
        does(f"export {name}")
        yield [case / row["image"] for row in golden[:80:4]]


def _inspector(name: str) -> Inspector:
    return Inspector.from_package(f"{name}-1.inspkg", "key.pem")


def _recipe(name: str) -> by_hand.Recipe:
    return tomllib.loads(Path(f"{name}.toml").read_text())


def _in_turns(images: list[Path], *sides: list[Work]) -> list[float]:
    passes = [[_milliseconds(cameras, images) for cameras in sides] for _ in range(15)]
    return [median(side) for side in zip(*passes, strict=True)]


def _milliseconds(cameras: list[Work], images: list[Path]) -> float:
    """Return the time for one image, when each camera has its own thread."""
    time.sleep(0.3)  # The other side's threads may still be spinning.
    with ThreadPoolExecutor(len(cameras)) as pool:
        began = time.perf_counter()
        list(pool.map(lambda work: list(map(work, images)), cameras))
        return 1000 * (time.perf_counter() - began) / len(images)


def _ultralytics(inputs: Inputs, confidence: float, images: list[Path]) -> list[float]:
    words = [inputs.yolo, PEERS / "with_ultralytics.py", "model.onnx", str(confidence), *images]
    printed = subprocess.check_output(words, env=os.environ | QUIET, text=True)
    return [float(number) for number in printed.splitlines()[-1].split()]


def _int8_trial(inputs: Inputs) -> dict:
    """Run `optimize`, with each fourth golden image as the training set."""
    with new_plant():
        case, golden = start_case(inputs.data, DETECTOR, [n for n in range(80) if n % 4])
        rows = "".join(f"{case / row['image']},{row['label']}\n" for row in golden[:80:4])
        Path("training.csv").write_text(f"image,label\n{rows}")
        does(f"dataset add {DETECTOR} training training.csv --role training")
        trials = ask(f"optimize {DETECTOR}")["trials"]
    return next(trial for trial in trials if "int8" in trial["variant"])
