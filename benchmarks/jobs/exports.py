"""Times exports, a rollback and the history, beside a script on MLflow."""

import csv
import shutil
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image

from inspkg_packager.base import disk
from inspkg_packager.signing.keys import PrivateKey
from peers import by_hand
from plant import REJECT, SITE, does, start_case
from plants import PEERS, Inputs, new_plant
from table import Row
from timing import Run, command, in_turns, measure

TILES = "tile-anomaly"
Golden = list[dict[str, str]]


def first_exports(inputs: Inputs) -> Iterator[Row]:
    for name, reject in REJECT.items():
        with _case(inputs, name) as (case, golden):
            sides = [
                _first_export(name),
                _peer(inputs, "export", name, case / "golden.csv", reject),
            ]
            if name == TILES:
                sides.append(_floor(inputs, case, golden, len(golden)))
            ours, peer, *floor = in_turns(3, *sides)
        job = f"first export, {name}"
        yield Row(job, ours.seconds, "the peer", peer.seconds, times_as_fast=1)
        if floor:
            yield Row(job, ours.seconds, "the floor", floor[0].seconds, at_most=1.2)
            yield Row("its memory", ours.megabytes, "the peer", peer.megabytes, "MB", at_most=1)


def many_images(inputs: Inputs) -> Iterator[Row]:
    """Each is a golden image with bytes of its own after its end, so that none is reused."""
    with _case(inputs, TILES) as (case, golden):
        with Path("many.csv").open("w", newline="") as file:
            columns = ["image", "label", "decision", "score"]
            table = csv.DictWriter(file, columns, extrasaction="ignore")
            table.writeheader()
            for number in range(2000):
                row = golden[number % len(golden)]
                image = (case / row["image"]).read_bytes()
                Path(f"{number}.jpg").write_bytes(image + b"%d" % number)
                table.writerow(row | {"image": f"{number}.jpg"})
        caught = sum(row["label"] == "defective" and row["decision"] == "NG" for row in golden)
        passed = sum(row["label"] == "good" and row["decision"] == "OK" for row in golden)
        does(f"golden set {TILES} many.csv --escapes {caught} --drop {passed}")
        (few,) = in_turns(1, _peer(inputs, "export", TILES, case / "golden.csv", REJECT[TILES]))
        ours, floor = in_turns(1, _first_export(TILES), _floor(inputs, case, golden, 2000))
    yield Row("first export, 2,000 images", ours.seconds, "the floor", floor.seconds, at_most=1.1)
    yield Row("its memory", ours.megabytes, "the peer with 234", few.megabytes, "MB", at_most=1)


def threshold_changes(inputs: Inputs) -> Iterator[Row]:
    steps = count(1)

    def export() -> Run:
        does(f"threshold set {TILES} reject={0.5 + next(steps) / 1e6}")
        return command(f"export {TILES} --reason benchmark")()

    def rollback() -> Run:
        does(f"apply {TILES}@2 --site {SITE} --again")
        return command("rollback --station station --reason benchmark")()

    with _case(inputs, TILES) as (case, _):
        export()
        plain, peer = in_turns(5, export, _peer(inputs, "export", TILES, case / "golden.csv", 0.5))
        job = "export after a threshold change"
        yield Row(job, plain.seconds, "the peer", peer.seconds, times_as_fast=10)

        does(f"site add {SITE} --dir station")
        does(f"apply {TILES}@1 --site {SITE}")
        ours, peer = in_turns(5, rollback, _peer(inputs, "rollback", TILES))
        job = "rollback at the station"
        yield Row(job, ours.seconds, "the peer", peer.seconds, times_as_fast=19)

        ours, peer = in_turns(5, command("threshold history"), _peer(inputs, "history", TILES))
        yield Row("`threshold history`", ours.seconds, "the peer", peer.seconds, times_as_fast=5)

        (without,) = in_turns(5, export)
        _add_training_set(10_000)
        export()
        (ours,) = in_turns(5, export)
        job = "export after a threshold change, with 10,000 training images"
        yield Row(job, ours.seconds, "without them", without.seconds, at_most=1.1)


@contextmanager
def _case(inputs: Inputs, name: str) -> Iterator[tuple[Path, Golden]]:
    with new_plant():
        PrivateKey.generate().write(Path("peer.pem"))
        _peer(inputs, "setup", name)()
        yield start_case(inputs.data, name)


def _peer(inputs: Inputs, *words: object) -> Callable[[], Run]:
    return lambda: measure(inputs.peer, PEERS / "by_hand.py", *map(str, words))


def _floor(inputs: Inputs, case: Path, golden: Golden, calls: int) -> Callable[[], Run]:
    recipe = tomllib.loads(Path(f"{TILES}.toml").read_text())
    np.save("tensors.npy", [by_hand.prepared(case / row["image"], recipe) for row in golden])
    return _peer(inputs, "floor", TILES, calls)


def _first_export(name: str) -> Callable[[], Run]:
    def run() -> Run:
        with disk.scratch() as fresh:
            for folder in (".inspkg", "home"):
                shutil.copytree(folder, fresh / folder)
            return command(f"export {Path(name).absolute()}.toml --reason benchmark", fresh)()

    return run


def _add_training_set(size: int) -> None:
    random = np.random.default_rng(0)
    Path("training").mkdir()
    names = [f"training/exp0_num_{number}.png" for number in range(size)]
    for name in names:
        Image.fromarray(random.integers(40, 200, (32, 32), np.uint8)).save(name)
    Path("training.csv").write_text("image,label\n" + "".join(f"{name},good\n" for name in names))
    does(f"dataset add {TILES} training training.csv --role training")
