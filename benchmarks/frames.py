"""What the frame check costs, how often it refuses a real image, and what it catches.

python benchmarks/frames.py CASES     the folder that holds the four real cases
"""

import csv
import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import mean, median
from time import perf_counter
from timeit import repeat

import numpy as np

from inspkg_gates.datasets.samples import Sample
from inspkg_gates.engine.pipeline import Pipeline
from inspkg_gates.frames.check import frame_fault
from inspkg_gates.frames.measure import measure_frame
from inspkg_gates.frames.profile import profiles_of
from inspkg_gates.images.decoding import decode_frame, in_color
from inspkg_gates.images.pixels import Array
from inspkg_packager.package.frames import Profiles
from inspkg_packager.recipe.file import read_recipe
from inspkg_packager.recipe.thresholds import Decision

CASES = ("tile-anomaly", "cell-classifier", "pcb-detector", "tile-segmenter")
SEEDS = 200
FILLS = {"black": 0, "gray": 128, "white": 255}


class Case:
    """A real case, with the measures of its images."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.recipe = read_recipe(folder / f"{folder.name}.toml").recipe
        with (folder / "golden.csv").open() as file:
            self.samples = [_sample(row) for row in csv.DictReader(file)]
        self.files = {s.image: (folder / s.image).read_bytes() for s in self.samples}
        self.frames = {n: decode_frame(data, self.recipe.image) for n, data in self.files.items()}
        self.measures = {name: measure_frame(frame, 8) for name, frame in self.frames.items()}

    def split(self, seed: int, golden_images: int) -> tuple[Profiles, list[Sample]]:
        """The profiles of a random golden set with both labels, and the other images."""
        chance = np.random.default_rng(seed)
        while True:
            shuffled = [self.samples[i] for i in chance.permutation(len(self.samples))]
            golden = shuffled[:golden_images]
            if len({sample.label for sample in golden}) == 2:
                profiles = profiles_of(golden, self.measures, self.recipe.frames)
                return profiles, shuffled[golden_images:]


def _sample(row: dict[str, str]) -> Sample:
    return Sample(
        image=row["image"],
        sha256=row["image"],
        label="good" if row["label"] == "good" else "defective",
        decision=Decision(row["decision"]),
        view=row.get("view"),
    )


def bad_frames(frame: Array, chance: np.random.Generator) -> Iterator[tuple[str, Array]]:
    """Each kind of bad frame, made from a real one."""
    for level in (0, 128, 255):
        yield "black, gray or white", np.full_like(frame, level)
    for level, noise in ((3, 2), (12, 4), (128, 3), (252, 3)):
        noisy = chance.normal(level, noise, frame.shape).clip(0, 255)
        yield "flat, with noise of 2 to 4 levels", noisy.astype(np.uint8)
    yield "flat, with noise of 8 levels", chance.normal(128, 8, frame.shape).astype(np.uint8)
    yield "16 times darker", frame // 16
    yield "1 x 1", frame[:1, :1]
    yield "cut to 40 rows", frame[:40]
    yield "cut to 40 columns", frame[:, :40]
    yield "cut to half its rows", frame[: len(frame) // 2]
    for fill, level in FILLS.items():
        for eighths in (7, 4, 1):
            for banded in _with_band(frame, eighths / 8, level):
                yield f"{eighths}/8 blank, {fill}", banded


def _with_band(frame: Array, share: float, level: int) -> Iterator[Array]:
    """Rows and then columns, at the start, in the middle and at the end."""
    for axis in (0, 1):
        length = frame.shape[axis]
        band = round(share * length)
        for start in (0, (length - band) // 2, length - band):
            banded = frame.copy()
            banded.swapaxes(0, axis)[start : start + band] = level
            yield banded


def show_false_errors(case: Case, golden_images: int) -> None:
    for use_views in (True, False) if case.samples[0].view else (False,):
        counts = []
        for seed in range(SEEDS):
            profiles, others = case.split(seed, golden_images)
            views = [sample.view if use_views else None for sample in others]
            frames = [case.measures[sample.image] for sample in others]
            counts.append(sum(map(bool, map(partial(frame_fault, profiles), frames, views))))
        share = sum(counts) / (SEEDS * (len(case.samples) - golden_images))
        print(
            f"  {golden_images} golden images, view {'named' if use_views else 'not named'}: "
            f"false ERRORs in {np.count_nonzero(counts)} of {SEEDS} sets, {share:.3%} of images"
        )


def show_catches(case: Case) -> None:
    """Bad frames are made from two of the other images for each random half. No view is named."""
    tried: Counter[str] = Counter()
    caught: Counter[str] = Counter()
    for seed in range(SEEDS):
        profiles, others = case.split(seed, len(case.samples) // 2)
        chance = np.random.default_rng(seed)
        for sample in others[:2]:
            for kind, frame in bad_frames(case.frames[sample.image], chance):
                tried[kind] += 1
                caught[kind] += bool(frame_fault(profiles, measure_frame(frame, 8), None))
    for kind, count in tried.items():
        print(f"  caught {caught[kind] / count:7.2%}  {kind}")


def show_cost(case: Case) -> None:
    """Time the check in its place between decoding and the model, where caches are cold."""
    spec = case.recipe.image
    pipeline = Pipeline.load(case.folder, case.recipe)
    profiles = profiles_of(case.samples, case.measures, case.recipe.frames)
    checks = []
    inspections = []
    for data in 3 * list(case.files.values()):
        began = perf_counter()
        frame = decode_frame(data, spec)
        decoded = perf_counter()
        frame_fault(profiles, measure_frame(frame, spec.bits), None)
        checks.append(perf_counter() - decoded)
        pipeline.read(in_color(frame, spec))
        inspections.append(perf_counter() - began)
    for name, average in (("median", median), ("mean", mean)):
        check = average(checks)
        whole = average(inspections)
        print(f"  {name} cost: {check * 1e6:.0f} us of {whole * 1e3:.1f} ms, {check / whole:.2%}")


def show_large_frames() -> None:
    color = np.random.default_rng(0).integers(0, 256, (3648, 5472, 3), np.uint8)
    banded = color.copy()
    banded[:500] = 0
    banded[:, :500] = 0
    for name, frame in (
        ("gray", color[..., :1].copy()),
        ("RGB", color),
        ("BGR", color[..., ::-1]),
        ("BGR with blank bands", banded[..., ::-1]),
    ):
        seconds = median(repeat(partial(measure_frame, frame, 8), number=1, repeat=30))
        print(f"20 megapixels, {name}: {seconds * 1e3:.2f} ms")


def main(cases: Path) -> None:
    for name in CASES:
        print(name)
        case = Case(cases / name)
        show_cost(case)
        if name != "tile-segmenter":  # It has the images of tile-anomaly.
            show_false_errors(case, len(case.samples) // 2)
            show_false_errors(case, 10)
            show_catches(case)
    show_large_frames()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
