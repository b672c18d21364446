"""Published teaching examples, reproduced through the command line with no registry."""

from pathlib import Path

import pytest
from pytest import approx

from plant import ask, says


@pytest.fixture
def worked(data):
    return lambda line, name: ask(line, "--results", data / "worked" / f"{name}.csv")


def counts(rate):
    return rate["count"], rate["of"]


def test_a_trial_with_a_gray_zone(worked, data):
    found = worked("evaluate", "trial-1000")
    expected = {
        "escapes": (4, 200),
        "false_rejects": (12, 800),
        "reviews": (14, 1000),
        "automatic_yield": (970, 1000),
        "automatic_accuracy": (970, 986),
        "accepted_defective": (4, 784),
    }
    assert {name: counts(found[name]) for name in expected} == expected
    assert found["escapes"]["upper"] == approx(0.04518, abs=5e-6)
    assert found["false_rejects"]["upper"] == approx(0.02419, abs=5e-6)
    text = says("evaluate --results", data / "worked/trial-1000.csv")
    assert "(14 left out) 970 / 986 98.38 %" in " ".join(text.split())


def test_the_part_is_the_headline(worked):
    found = worked("evaluate", "four-views")
    for figures, expected in (
        (found, ("part", (1, 5), (2, 20))),
        (found["per_image"], ("image", (16, 20), (2, 80))),
        (worked("evaluate --unit image", "four-views"), ("image", (16, 20), (2, 80))),
    ):
        assert (
            figures["unit"],
            counts(figures["escapes"]),
            counts(figures["false_rejects"]),
        ) == expected


def test_small_samples(worked):
    thirty = worked("evaluate", "thirty-defects")
    assert thirty["escapes"] == {"count": 0, "of": 30, "rate": 0, "upper": approx(0.095, abs=5e-5)}
    assert thirty["defects_needed"]["with_no_escape"] == 299
    only_good = worked("evaluate", "only-good")
    assert only_good["escapes"] == {"count": 0, "of": 0, "rate": None, "upper": None}
    assert counts(only_good["false_rejects"]) == (1, 100)
    passes = worked("evaluate", "passes-everything")
    assert (counts(passes["escapes"]), passes["precision"]) == ((1, 1), None)


@pytest.mark.parametrize(
    ("line", "false_rejects", "escapes", "precision"),
    [
        ("evaluate --reject 0.455", 6, 15, 0.934),
        ("tune --policy f1", 5, 15, 0.944),
        ("tune --policy no-escapes", 53, 0, 0.654),
        ("tune --policy cost --cost 10", 31, 2, 0.760),
        ("tune --policy cap --cap 0.05", 5, 15, 0.944),
    ],
)
def test_five_policies(worked, line, false_rejects, escapes, precision):
    found = worked(line, "five-policies")
    again = worked(f"evaluate --reject {found.get('threshold', 0.455)}", "five-policies")
    assert again["auroc"] == approx(0.970, abs=5e-4)
    for each in (found, again):
        assert (each["false_rejects"]["count"], each["escapes"]["count"]) == (
            false_rejects,
            escapes,
        )
        assert (each["recall"], each["precision"]) == approx(
            (1 - escapes / 100, precision), abs=5e-4
        )


def test_policies_side_by_side(worked):
    found = {row["policy"]: row for row in worked("tune", "five-policies")}
    assert list(found) == ["f1", "no-escapes", "cap", "cost", "zone"]
    zone = found["zone"]
    assert (zone["review"], zone["threshold"]) == (
        found["no-escapes"]["threshold"],
        found["cap"]["threshold"],
    )
    again = worked(
        f"evaluate --reject {zone['threshold']} --review {zone['review']}", "five-policies"
    )
    assert all(again[rate] == zone[rate] for rate in ("escapes", "false_rejects", "reviews"))


def test_a_day_of_good_parts(worked):
    day = worked("evaluate --volume 10000 --defect-rate 0", "only-good")["projection"]
    assert (day["reinspections"], day["escapes"]) == (100, 0)
    day = worked("evaluate --volume 10000 --defect-rate 1%", "only-good")["projection"]
    assert day["escapes"] is None


@pytest.mark.parametrize(
    ("caught", "missed", "good", "share", "escapes", "judged_ng", "precision"),
    [
        (8, 1, 18, "20%", 2.2, 22.2, 0.8),
        (3, 0, 12, "0.2", 0, 26.7, 0.75),
        (3, 0, 12, "1%", 0, 9.25, 0.108),
    ],
)
def test_from_a_test_to_the_line(caught, missed, good, share, escapes, judged_ng, precision):
    rows = ["NG,NG"] * caught + ["NG,OK"] * missed + ["OK,NG"] + ["OK,OK"] * (good - 1)
    Path("t.csv").write_text("\n".join(["label,decision", *rows]))
    day = ask(f"evaluate --results t.csv --volume 100 --defect-rate {share}")["projection"]
    assert (day["escapes"], day["reinspections"]) == approx((escapes, judged_ng), abs=0.05)
    assert day["precision"] == approx(precision, abs=5e-4)
