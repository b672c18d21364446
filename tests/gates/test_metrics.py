"""Against scikit-learn, SciPy and brute force. Scores are coarse, so that many tie."""

import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from sklearn import metrics

from inspkg import Box, Decision
from inspkg_gates.errors import CannotTune, NoDefectiveItems
from inspkg_gates.metrics import binomial, localization
from inspkg_gates.metrics.curves import Sweep
from inspkg_gates.metrics.figures import figures_of
from inspkg_gates.metrics.items import Item
from inspkg_gates.metrics.tuning import Targets, propose

SCORES = st.integers(0, 12).map(lambda n: n / 12)
LABELS = st.sampled_from(["good", "defective"])
ITEMS = st.lists(
    st.builds(Item, st.just(""), LABELS, st.sampled_from(Decision), SCORES), min_size=1, max_size=40
)
MIXED = ITEMS.filter(lambda items: len({item.label for item in items}) == 2)


def truth_and_scores(items):
    return np.array([i.label == "defective" for i in items]), np.array([i.score for i in items])


@given(count=st.integers(0, 3000), more=st.integers(1, 1_000_000))
def test_upper_limits(count, more):
    assert binomial.upper_limit(count, count + more) == approx(
        stats.beta.ppf(0.95, count + 1, more), rel=1e-8
    )


@given(target=st.floats(1e-4, 0.5), misses=st.integers(0, 20))
def test_the_samples_needed_are_the_fewest_that_do(target, misses):
    passed = binomial.samples_needed(target, misses) - misses
    assert stats.beta.ppf(0.95, misses + 1, passed) <= target
    assert passed == 1 or stats.beta.ppf(0.95, misses + 1, passed - 1) > target


@given(a=st.integers(0, 2000), b=st.integers(0, 60))
def test_the_paired_test(a, b):
    expected = stats.binomtest(a, a + b).pvalue if a + b else 1
    assert binomial.paired_p_value(a, b) == approx(expected, rel=1e-8, abs=1e-200)


@pytest.mark.filterwarnings("ignore")
@given(ITEMS)
def test_figures(items):
    truth, _ = truth_and_scores(items)
    rejected = [item.decision == "NG" for item in items]
    found = figures_of(items, "image")
    expected = metrics.precision_recall_fscore_support(
        truth, rejected, average="binary", zero_division=np.nan
    )
    ours = [
        math.nan if v is None else v for v in (found.precision, found.recall, found.f1, found.kappa)
    ]
    assert ours == approx([*expected[:3], metrics.cohen_kappa_score(truth, rejected)], nan_ok=True)


@given(MIXED)
def test_curves(items):
    truth, scores = truth_and_scores(items)
    sweep = Sweep.of(items)
    false_rate, recall, _ = metrics.roc_curve(truth, scores, drop_intermediate=False)
    assert sweep.auroc == approx(metrics.roc_auc_score(truth, scores))
    assert sweep.false_rejects / sweep.good == approx(false_rate)
    assert sweep.caught / sweep.defective == approx(recall)


@given(MIXED, st.sampled_from(["f1", "no-escapes", "cap", "cost"]), SCORES, st.integers(1, 5))
def test_a_proposal_is_the_best_and_never_dominated(items, policy, allowed, cost):
    truth, scores = truth_and_scores(items)
    defective, good = truth.sum(), (~truth).sum()

    def outcome(threshold):
        return int((scores[truth] < threshold).sum()), int((scores[~truth] >= threshold).sum())

    def loss(escapes, rejects):
        return {
            "f1": -2 * (defective - escapes) / (2 * defective - escapes + rejects),
            "no-escapes": rejects if escapes / defective <= allowed else math.inf,
            "cap": escapes if rejects / good <= allowed else math.inf,
            "cost": cost * escapes + rejects,
        }[policy]

    options = [outcome(threshold) for threshold in (*scores, math.inf)]
    best = min(loss(*option) for option in options)
    try:
        proposal = propose(items, policy, Targets(allowed, allowed, cost), -math.inf)
    except CannotTune:
        assert any(loss(e, r) == best and (e == defective or r == good) for e, r in options)
        assume(False)
    escapes, rejects = chosen = outcome(proposal.threshold)
    assert chosen == (proposal.escapes.count, proposal.false_rejects.count)
    assert loss(*chosen) == best
    assert not any(e <= escapes and r <= rejects for e, r in set(options) - {chosen})
    assert proposal.threshold not in scores


def scored(good, defective=()):
    labeled = [*(("good", s) for s in good), *(("defective", s) for s in defective)]
    return [Item("", label, Decision.OK, score) for label, score in labeled]


def test_good_items_alone_support_only_the_cap():
    items = scored(range(40))
    assert propose(items, "cap", Targets(), -math.inf).threshold == 37.5
    with pytest.raises(NoDefectiveItems):
        propose(items, "f1", Targets(), -math.inf)
    with pytest.raises(CannotTune, match="at least 20 good items"):
        propose(items[:19], "cap", Targets(), -math.inf)


def test_a_threshold_fits_between_neighboring_floats_and_above_min_confidence():
    above = math.nextafter(0.5, 1)
    assert propose(scored([0.5], [above]), "f1", Targets(), -math.inf).threshold == above
    assert 0.05 <= propose(scored([0], [0.06]), "f1", Targets(), 0.05).threshold < 0.06


def test_one_threshold_that_meets_both_targets_needs_no_zone():
    proposal = propose(scored([0.1, 0.2], [0.8]), "zone", Targets(), -math.inf)
    assert (proposal.threshold, proposal.review) == (0.5, None)


def test_boxes_are_matched_once_and_by_class():
    true = [Box("a", 1, 0, 0, 10, 10), Box("b", 1, 50, 50, 60, 60)]
    found = [
        Box("a", 0.6, 0, 0, 10, 10),
        Box("a", 0.9, 2, 0, 12, 10),
        Box("a", 0.9, 50, 50, 60, 60),
    ]
    assert localization.match_boxes(true, found) == localization.Matches(1, 2, [80 / 120], [2])


def test_masks_are_matched_by_patch():
    true, found = np.zeros((2, 20, 20), bool)
    true[:4, :4] = true[10:12, 10:12] = found[:4, 2:6] = found[18:, :2] = True
    assert localization.match_masks(true, found, np.zeros_like(true)) == localization.Matches(
        1, 1, [8 / 24], [2]
    )
