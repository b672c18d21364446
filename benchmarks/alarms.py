"""How often `drift` alarms, in seeded simulations.

python benchmarks/alarms.py CASES     the folder that holds tile-anomaly
"""

import csv
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from inspkg_gates.drift.psi import LEAST_LIMIT, Baseline, Shift, scores_of

TRIALS = 5000

Trial = Callable[[np.random.Generator], Shift]


def normal(known: int, moved: float) -> Trial:
    def trial(chance: np.random.Generator) -> Shift:
        baseline = Baseline([scores_of(chance.normal(size=known))])
        return baseline.compare([scores_of(chance.normal(moved, size=500))])

    return trial


def whole_tiles(cases: Path, moved: float) -> Trial:
    with (cases / "tile-anomaly/golden.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["label"] == "good"]
    tiles = np.array([float(r["score"]) for r in sorted(rows, key=lambda r: r["part"])]).reshape(
        24, 6
    )

    def trial(chance: np.random.Generator) -> Shift:
        known, seen = (tiles[chance.integers(24, size=count)].ravel() for count in (24, 84))
        baseline = Baseline([scores_of(known, np.arange(144) // 6)])
        return baseline.compare([scores_of(seen + moved * tiles.std(), np.arange(504) // 6)])

    return trial


if __name__ == "__main__":
    for name, make in {
        "144 normal scores": lambda moved: normal(144, moved),
        "72 normal scores": lambda moved: normal(72, moved),
        "24 tiles of 6 views": lambda moved: whole_tiles(Path(sys.argv[1]), moved),
    }.items():
        for moved in (0, 0.5, 1):
            chance, trial = np.random.default_rng(1), make(moved)
            shifts = [trial(chance) for _ in range(TRIALS)]
            alarms = np.mean([(s.drifted, s.psi > LEAST_LIMIT) for s in shifts], axis=0)
            print(f"{name}, moved by {moved} SD: {alarms[0]:.1%} alarm; {alarms[1]:.1%} pass 0.1")
