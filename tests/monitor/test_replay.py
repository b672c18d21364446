"""What a log proves about another package, and what it does not."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from inspkg.monitor.replay.bounds import SEVERITY, Comparison
from inspkg_packager.package.evidence import Score
from inspkg_packager.package.findings import Finding
from inspkg_packager.package.frames import AcceptedRange, FrameProfile, SizeProfile
from inspkg_packager.package.rule import Rule
from inspkg_packager.recipe.outputs import Classification, Detection
from inspkg_packager.recipe.thresholds import Decision
from plant import SITE, append, ask, does, edit, release, save_gray, says

CLASSES = ("pit", "scratch")
CLASSIFIER = Classification("out", "probabilities", ("good", *CLASSES), good=("good",))
DETECTOR = Detection("out", "yolov8", CLASSES)
THRESHOLDS = [
    {"reject": 0.5},
    {"reject": 0.7, "review": 0.4},
    {"reject": 0.5, "reject.pit": 0.2},
    {"reject": 0.6, "reject.pit": 0.8, "review.scratch": 0.3},
]
LIMITS = [
    {"reject": 0.5, "max_count.pit": 1},
    {"reject": 0.3, "max_count.pit": 1},
    {"reject": 0.5, "min_count.pit": 1},
    {"reject": 0.3, "min_count.pit": 1},
]


def package(output, thresholds, package_format=2, frames=None):
    rule = Rule(thresholds, CLASSES, adds_up=output is CLASSIFIER, package_format=package_format)
    manifest = SimpleNamespace(recipe=SimpleNamespace(output=output), frames=frames or {})
    return SimpleNamespace(rule=rule, manifest=manifest)


def random_score(output, rng):
    if output is CLASSIFIER:
        good, *defects = rng.dirichlet([1, 0.5, 0.5]).tolist()
        return Score(1 - good, dict(zip(CLASSES, defects, strict=True)))
    names = rng.choice(CLASSES, rng.integers(4)).tolist()
    box = {"x1": 0, "y1": 0, "x2": 1, "y2": 1}
    found = [Finding(defect=name, confidence=rng.random(), **box) for name in names]
    classes = {c: max((f.confidence for f in found if f.defect == c), default=0.0) for c in CLASSES}
    return Score(max(classes.values()), classes, findings=tuple(found))


@pytest.mark.parametrize("output", [CLASSIFIER, DETECTOR])
def test_the_real_decision_is_always_within_the_bounds(output):
    rng = np.random.default_rng(0)
    scores = [random_score(output, rng) for _ in range(60)]
    packages = [package(output, each, number) for each in THRESHOLDS for number in (1, 2)]
    packages += [package(output, each) for each in LIMITS if output is DETECTOR]
    exact = []
    for old in packages:
        for new in packages:
            comparison = Comparison(old, new)
            for score in scores:
                best, worst = comparison.bounds(score.value, 0, old.rule.decide(score))
                assert SEVERITY[best] <= SEVERITY[new.rule.decide(score)] <= SEVERITY[worst]
                assert best == worst or (
                    old is not new and new.rule.thresholds not in THRESHOLDS[:2]
                )
                exact.append(best == worst)
    assert 0.5 < np.mean(exact) < 1


def test_a_narrower_frame_check_leaves_only_the_best_case():
    def accepting(most):
        side = AcceptedRange(10, 10, 10, most)
        profile = FrameProfile(images=3, size=SizeProfile(side, side))
        return package(DETECTOR, {"reject": 0.5}, frames={"": profile})

    assert Comparison(accepting(20), accepting(30)).bounds(0.1, 0, Decision.OK) == ("OK", "OK")
    assert Comparison(accepting(30), accepting(20)).bounds(0.1, 0, Decision.OK) == ("OK", "ERROR")


def test_a_log_of_other_software(updated):
    Path("other.csv").write_text(
        "Charge,file,score,result,package\n"
        "L1,a.png,0.51,OK,cap@2\n"
        "L1,b.png,0.50,OK,cap@2\n"  # It may have been 0.498 or 0.502.
        "L1,c.png,0.10,OK,cap@2\n"
        "L2,d.png,0.90,OK,cap@2\n"  # cap@2 cannot have passed this.
        "L2,e.png,0.10,OK,cap@9\n"
        "L2,f.png,,ERROR,cap@2\n"
    )
    Path("dropped.json").write_text('{"2020-01-01": {"logs_deleted": ["2020-01-01.csv"]}}')
    found = ask("replay cap@1 other.csv --column lot=Charge")
    assert [(each["lot"], Path(each["image"]).name) for each in found["changed"]] == [
        ("L1", "a.png")
    ]
    assert [each["unchecked"] for each in found["lots"]] == [1, 3]
    assert len(found["unchecked_because"]) == 4
    assert "2020-01-01.csv" in found["notes"][0]


@pytest.fixture
def with_top_view(prepared):
    """Each part needs the view top. cap@1 has reject=0.5, and cap@2 has reject=0.54."""
    append("cap.toml", "\n[part]\npattern = '(?P<part>\\w+)-(?P<view>\\w+)'\nviews = ['top']\n")
    for path in Path("images").iterdir():
        path.rename(path.with_stem(f"{path.stem}-top"))
    edit("golden.csv", ".png", "-top.png")
    does("golden set cap golden.csv")
    does("export cap")
    does("threshold set cap reject=0.54")
    does("export cap")


def test_an_incomplete_part_stays_an_error(with_top_view):
    for name in ("a-side", "b-top", "c-top"):
        save_gray(f"line/{name}.png", 130)
    says("run --package cap@2 line --log logs --lot 1", code=1)
    found = ask(f"replay cap@1 logs --site {SITE}")
    assert [each["part"] for each in found["changed"]] == ["b", "c"]
    assert found["lots"][0]["now"] == {"NG": 2, "ERROR": 1}


def replayed(text, options="--package cap@1", **expected):
    Path("other.csv").write_text(text)
    return ask(f"replay cap@2 other.csv {options}", **expected)


@pytest.fixture
def stricter(running):
    release(0.442, apply=False)


def test_the_package_of_a_row_is_never_guessed(stricter):
    log = "image,score\na.png,0.4700\n"
    assert replayed(log, "", code=2)["type"] == "RowsWithoutPackage"
    assert len(replayed(log)["changed"]) == 1
    too_early = replayed("time,score\n2020-01-01 08:00,0.47\n", f"--site {SITE}", code=2)
    assert f"does not know what {SITE} ran" in too_early["error"]
    assert "--site" not in str(too_early)


def test_a_log_with_other_headers_says_how_to_name_them(stricter):
    Path("other.csv").write_text("Zeit,Wert\n2026-03-14 08:00,0.47\n")
    assert "--column score=NAME" in says("drift cap other.csv", code=2)
    assert "no column called time" in says("drift cap other.csv --column score=Wert")
    assert "called time" not in says("drift cap other.csv --column score=Wert --column time=Zeit")


@pytest.mark.parametrize("scores", ["0.44", "0.44\n0.0012", "4.4E-01"])
def test_each_score_is_as_exact_as_it_is_written(stricter, scores):
    assert replayed(f"score\n{scores}\n")["unchecked"] == 1


def test_a_zero_is_as_exact_as_the_other_scores(stricter):
    assert replayed("score\n0\n0.0012\n")["unchecked"] == 0
    assert replayed("score\n0\n1\n1\n0.9\n")["unchecked"] == 1


def test_a_part_name_that_is_used_again_hides_no_escape(stricter):
    found = replayed("part,score,decision\nA1,0.9000,NG\nA1,0.4700,OK\n")
    assert (found["changed"], found["unchecked"]) == ([], 1)
    rows = "A1,side,0.1000,OK\nA1,,,ERROR\nA1,top,0.4700,OK\nA1,side,0.1000,OK\n"
    changed = replayed(f"part,view,score,decision\n{rows}")["changed"]
    assert ("OK", "NG") in [(part["was"], part["now"]) for part in changed]


def test_a_cut_last_row_is_named(stricter, caplog):
    Path("other.csv").write_text("image,score,decision\na.png,0.4700,OK\nb.png,0.47")
    assert ask("replay cap@2 other.csv --package cap@1")["parts"] == 1
    assert "row 3 is not complete" in caplog.text


def test_a_workbook_is_not_written_among_the_logs(stricter):
    says("run --package cap@1 images --log logs")
    assert "read it as a log" in says("replay cap@2 logs -o logs/lots.xlsx", code=2)


def test_a_part_that_lacks_a_view_in_the_log_is_not_checked(with_top_view):
    found = replayed("part,view,score,decision\nA,side,0.1000,OK\nB,top,0.1000,OK\n")
    assert (found["parts"], found["unchecked"]) == (2, 1)


@pytest.mark.parametrize("has_decisions", [True, False])
def test_a_long_log_gives_the_sum_of_its_parts(with_top_view, has_decisions):
    """Most parts of a long log are recognized as unchanged, and are not decided again."""
    random = np.random.default_rng(0)
    views = random.choice(["top", "side"], 3000, p=[0.9, 0.1])
    scores = random.uniform(0.3, 0.7, 3000).round(9)
    decisions = np.where(scores >= 0.5, "NG", "OK")
    rows = zip(range(3000), views, scores, decisions, strict=True)
    header = "part,view,score,decision" if has_decisions else "part,view,score,other"
    found = replayed("\n".join([header, *(f"p{n},{v},{s:.9f},{d}" for n, v, s, d in rows)]))
    is_changed = (views == "top") & (scores >= 0.5) & (scores < 0.54)
    assert [part["part"] for part in found["changed"]] == [
        f"p{n}" for n in np.flatnonzero(is_changed)
    ]
    assert found["unchecked"] == sum(views == "side")
    assert found["lots"][0]["now"] == {
        "OK": sum((views == "top") & (scores < 0.54)),
        "NG": sum((views == "top") & (scores >= 0.54)),
    }


def test_a_mistyped_lot_is_refused_with_examples(stricter):
    found = replayed("lot,score\nL17,0.1\nL18,0.1\n", "--package cap@1 --lot 17", code=2)
    assert "They have lots such as L17, L18" in found["error"]
