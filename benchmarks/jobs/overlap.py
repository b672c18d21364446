"""Times the search for near-duplicates between two sets whose parts all look alike."""

import time
from collections.abc import Iterator

import numpy as np

from inspkg_gates.datasets.overlap import overlap_of
from inspkg_gates.datasets.samples import Sample, SampleSet
from inspkg_packager.recipe.thresholds import Decision
from plants import Inputs
from table import Row

COPIES = 50


def large_sets(_: Inputs) -> Iterator[Row]:
    sets = _two_sets(20_000)
    began = time.perf_counter()
    found = overlap_of(*sets).near_duplicates
    seconds = time.perf_counter() - began
    assert len(found) == COPIES
    yield Row("near-duplicates in two sets of 20,000 images", seconds, "a limit", 30, at_most=1)


def _two_sets(size: int) -> tuple[SampleSet, bytes, SampleSet, bytes]:
    random = np.random.default_rng(0)
    part = random.uniform(40, 200, 1024)
    ours, theirs = (random.normal(part, 3, (size, 1024)) for _ in range(2))
    theirs[:COPIES] = random.normal(ours[-COPIES:], 0.5)

    def named(prefix: str) -> SampleSet:
        names = (f"{prefix}{number}" for number in range(size))
        return SampleSet(tuple(Sample(name, name, "good", Decision.OK) for name in names), "")

    def thumbnails(shades: np.ndarray) -> bytes:
        return (256 * shades).astype("<u2").tobytes()

    return named("a"), thumbnails(ours), named("b"), thumbnails(theirs)
