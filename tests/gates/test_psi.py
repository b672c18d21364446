"""The alarm's rates, in seeded simulations, and the p-chart."""

import csv
from math import log

import numpy as np
import pytest
from scipy.stats import chi2

from inspkg_gates.drift.psi import Baseline, scores_of, shortfall
from inspkg_gates.drift.trends import p_chart
from inspkg_packager.protocol.summary import Summary

TRIALS = 400
SHAPES = {
    "normal": lambda z: z,
    "skewed": lambda z: np.exp(z),
    "mostly zero": lambda z: np.maximum(z - 0.3, 0),
    "coarse": lambda z: np.round(z),
}


def shift(baseline, line, parts=None, line_parts=None):
    return Baseline([scores_of(baseline, parts)]).compare([scores_of(line, line_parts)])


def alarm_rate(trial):
    chance = np.random.default_rng(0)
    return np.mean([trial(chance).drifted for _ in range(TRIALS)])


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize(("known", "seen"), [(144, 500), (72, 500), (30, 30), (144, 5000)])
def test_an_unchanged_line_seldom_alarms(shape, known, seen):
    assert (
        alarm_rate(lambda c: shift(shape(c.normal(size=known)), shape(c.normal(size=seen)))) <= 0.05
    )


@pytest.mark.parametrize("moved", [0.5, -0.5])
def test_half_a_standard_deviation_is_found(moved):
    assert alarm_rate(lambda c: shift(c.normal(size=144), c.normal(moved, size=500))) >= 0.9


@pytest.mark.parametrize("line_names_parts", [True, False])
def test_whole_parts_of_a_real_case_seldom_alarm(data, line_names_parts):
    with (data / "cases/tile-anomaly/golden.csv").open() as file:
        good = sorted(
            (r["part"], float(r["score"])) for r in csv.DictReader(file) if r["label"] == "good"
        )
    tiles = np.array([score for _, score in good]).reshape(24, 6)

    def trial(chance):
        known, seen = (tiles[chance.integers(24, size=count)].ravel() for count in (24, 84))
        return shift(
            known, seen, np.arange(144) // 6, np.arange(504) // 6 if line_names_parts else None
        )

    assert alarm_rate(trial) <= 0.05


def test_ties_and_empty_bins_by_hand():
    def by_hand(before, now):
        shares = (
            [(n + 0.5) / (sum(counts) + len(counts) / 2) for n in counts]
            for counts in (before, now)
        )
        return sum((b - a) * log(b / a) for a, b in zip(*shares, strict=True))

    zeros, steps = np.zeros(100), np.arange(100)
    assert shift(zeros, zeros[:60]).psi == 0
    assert shift(zeros, [0] * 80 + [0.3] * 20).psi == pytest.approx(by_hand([100, 0], [80, 20]))
    assert shift(zeros + 1, zeros).psi == pytest.approx(by_hand([0, 100], [100, 0]))
    gone = shift(steps, steps + 1000)
    assert gone.psi == pytest.approx(by_hand([20] * 5, [0] * 4 + [100]))
    assert gone.limit == pytest.approx(chi2.isf(0.01, 4) * 2 / 100, rel=0.01)


@pytest.mark.parametrize(
    ("mean", "spread", "direction"),
    [(1, 1, "up"), (-1, 1, "down"), (0, 3, "wider"), (0, 0.3, "narrower")],
)
def test_the_direction(mean, spread, direction):
    chance = np.random.default_rng(0)
    assert shift(chance.normal(size=1000), chance.normal(mean, spread, 1000)).direction == direction


def test_many_views_of_few_parts_are_too_little():
    assert shortfall([scores_of(np.arange(29))]) == "29 scores, but 30 are needed"
    assert "few parts" in shortfall([scores_of(np.arange(600) // 100, np.arange(600) // 100)])


def test_a_summary_for_the_record_gives_nearly_the_same_psi():
    chance = np.random.default_rng(0)
    baseline, line = Baseline([scores_of(chance.normal(size=144))]), chance.normal(0.5, size=50_000)
    whole = Summary(None, None, None, "image", {}, {}, scores_of(line))
    kept = whole.for_the_record().scores
    assert (len(kept.points), kept.count) == (100, 50_000)
    assert baseline.compare([kept]).psi == pytest.approx(
        baseline.compare([whole.scores]).psi, rel=0.1
    )


def test_the_p_chart():
    (first, *_) = p_chart([(10, 100), (20, 100), (30, 100)])
    assert (first.center, first.lower, first.upper) == pytest.approx((0.2, 0.08, 0.32))
    ordinary = [(count, 100_000) for count in (1000, 1200, 900, 1150, 850, 1100, 950, 1250, 1000)]
    assert [p.is_out for p in p_chart([*ordinary, (2500, 100_000)])] == [False] * 9 + [True]
    assert not any(p.is_out for p in p_chart([(0, 50)] * 6))
