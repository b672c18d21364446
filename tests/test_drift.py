"""drift, explain and the summaries on record."""

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
import time_machine
from PIL import Image

from fleet import agent, folder_of, get, serving
from inspkg import Inspector
from plant import SITE, append, ask, does, release, rows, save_brightness_model, says, start_case

TODAY = datetime.now(UTC).astimezone().date()


def day(offset):
    return TODAY + timedelta(offset)


def at_noon(offset):
    return time_machine.travel(datetime.fromisoformat(f"{day(offset)} 12:00").astimezone())


def write_log(path, means, package="", count=300):
    """A day for each mean, from tomorrow on."""
    chance = np.random.default_rng(len(means))
    rows = (
        f"{day(offset)} {n * 24 // count:02}:30,{package},{score:.4f},"
        + ("NG,chip\n" if score > 0.5 else "OK,\n")
        for offset, mean in enumerate(means, 1)
        for n, score in enumerate(chance.normal(mean, 0.1, count))
    )
    Path(path).write_text("time,package,score,decision,defect\n" + "".join(rows))
    return path


def test_the_newest_day_decides_and_too_little_is_said(running):
    write_log("log.csv", [0.3, 0.3, 0.4, 0.3])
    period = f"--baseline {day(1)}..{day(2)}"
    found = ask(f"drift cap log.csv {period}")
    assert [p["direction"] for p in found["periods"]] == [None, None, "up", None]
    assert (found["drifted"], found["psi"]) == (False, found["periods"][-1]["psi"])
    assert "DRIFT" in says(f"drift cap log.csv {period} --until {day(3)}", code=1)
    shifts = ask(f"drift cap log.csv {period} --shifts 6,14:00,22:00 --since {day(4)}")["periods"]
    assert [(p["shift"], p["psi"] is None) for p in shifts] == [
        ("06:00", False),
        ("14:00", False),
        ("22:00", True),
    ]
    thin = ask("drift cap log.csv")
    assert (thin["psi"], thin["drifted"]) == (None, False)
    assert "baseline has 3 scores" in thin["notes"][0]


def test_bare_scores_against_a_table_need_no_package(prepared):
    for name, start in (("before", 0), ("now", 60)):
        Path(f"{name}.csv").write_text("score\n" + "\n".join(map(str, range(start, start + 200))))
    assert ask("drift cap before.csv --baseline before.csv")["psi"] == 0
    assert ask("drift cap now.csv --baseline before.csv", code=1)["drifted"]
    assert "no golden scores" in says("drift cap now.csv", code=2)


def test_scores_of_different_models_are_never_pooled(running):
    release(0.52)
    save_brightness_model(Path("model.onnx"), gain=1.01)
    does("export cap --new-model")
    logs = [write_log(f"{n}.csv", [mean], f"cap@{n}") for n, mean in ((1, 0.3), (2, 0.3), (3, 0.8))]
    old, new = ask("drift cap --baseline 1.csv", *logs)["periods"]
    assert (old["packages"], old["scores"], old["drifted"]) == (["cap@1", "cap@2"], 600, False)
    assert (new["packages"], new["psi"]) == (["cap@3"], None)
    write_log("bare.csv", [0.3])
    assert "different models" in says("drift cap bare.csv --baseline 1.csv", code=2)
    (ran,) = ask(f"drift cap bare.csv --baseline 1.csv --site {SITE}")["periods"]
    assert ran["packages"] == ["cap@2"]


def test_an_import_is_small_and_safe_to_repeat(running, open_page):
    write_log("log.csv", [0.3, 0.3, 0.4], count=3000)
    assert "Give --site" in says("summarize cap log.csv", code=2)
    for expected in (3, 0):
        assert len(ask(f"summarize cap log.csv --site {SITE}")["recorded"]) == expected
    assert "more results" in says(f"summarize cap --site {SITE}", write_log("part.csv", [0.9]))
    assert len(says(f"history --site {SITE} --json")) < Path("log.csv").stat().st_size / 10
    with at_noon(2):
        release(0.52)
        does("rollback --station station", why="<b>too strict</b>")
    says(f"drift cap --baseline {day(1)} --report trends.html", code=1)
    page = open_page("trends.html")
    marks = page.locator("svg").first.locator(".event")
    assert [m.get_attribute("class") for m in marks.all()] == [
        "event threshold-set",
        "event apply",
        "event rollback",
    ]
    assert all(text in page.locator("body").inner_text() for text in ("chip", "<b>too strict</b>"))
    assert ask("audit")["passed"]


def test_an_agent_sends_finished_days_to_the_console(exported):
    station = folder_of(SITE)
    does(f"site add {SITE} --dir {station}")
    does(f"apply cap@1 --site {SITE}")
    does(f"site add {SITE} --agent")
    for offset in (-1, 0):  # Before the server starts, whose clock would travel too.
        with at_noon(offset):
            says(f"run --station {station} images --log {station}/logs")
    with serving() as url:
        for _ in range(2):
            agent(url, SITE)
        page = get(f"{url}/sites/{SITE}", ask("viewer add screen", why="x1")["token"]).data.decode()
    (period,) = ask("drift cap")["periods"]
    assert (period["day"], period["decisions"]) == (str(day(-1)), {"OK": 3, "NG": 3})
    assert [h["kind"] for h in ask("history")].count("summaries") == 1
    assert "NG, in % of images" in page


def test_a_fading_lamp_is_told_from_a_threshold_change(registry, data):
    name = "pcb-detector"
    golden = rows(data / "cases" / name / "golden.csv")
    few = [
        number for number, row in enumerate(golden) if row["label"] == "good" or number % 10 == 0
    ]
    case, _ = start_case(data, name, few)
    good = [
        Image.open(case / row["image"]).convert("L") for row in golden if row["label"] == "good"
    ]
    does(f"export {name}")
    does(f"site add {SITE} --dir station")
    does(f"apply {name}@1 --site {SITE}")
    with Inspector.from_station("station", log="logs") as inspector:
        for offset, light in ((1, 1), (2, 1), (7, 0.9), (8, 0.7)):
            with at_noon(offset):
                if offset == 2:
                    does(f"threshold set {name} reject=0.2", why="after a complaint")
                    does(f"export {name}", code=1)
                    does(f"golden accept {name} --all")
                    does(f"export {name}")
                    does(f"apply {name}@2 --site {SITE}")
                for image in good:
                    inspector.inspect((np.asarray(image) * light).astype(np.uint8))
    found = ask(f"drift {name} logs", code=1)
    assert [p["direction"] for p in found["periods"]] == [None, None, None, "down"]
    says(f"summarize {name} logs")
    shutil.rmtree("logs")

    (changed,), (faded,) = (ask(f"explain --site {SITE} --on {day(offset)}") for offset in (2, 8))
    assert (changed["finding"], changed["ng_rate"] > changed["ng_rate_before"]) == (
        "release changed",
        True,
    )
    thresholds, _golden = changed["changes"][-1]["differences"]
    assert (thresholds["detail"], thresholds["made_by"][0]["reason"]) == (
        "reject 0.25 -> 0.2",
        "after a complaint",
    )
    assert (faded["finding"], faded["changes"]) == ("scores moved", [])
    assert "Look at lights" in says(f"explain --site {SITE} --on {day(8)}")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("drift cap", "summarize"),
        ("drift cap golden.csv --baseline soon", "neither a table nor a period"),
        ("drift cap golden.csv --shifts 25", "06:00,14:00"),
        (f"explain --site {SITE} --on 2001-01-01", "ran nothing"),
    ],
)
def test_slips(running, line, message):
    assert message in says(line, code=2)


def test_old_good_news_does_not_speak_for_days_that_cannot_be_judged(running):
    write_log("log.csv", [0.3])
    append("log.csv", f"{day(3)} 12:00,,,ERROR,\n" * 100 + "2099-01-01 12:00,,0.3,OK,\n" * 40)
    shutil.copyfile("log.csv", "log - Copy.csv")
    found = ask(f"drift cap log.csv --baseline {day(1)}", "log - Copy.csv")
    assert (found["psi"], found["periods"][0]["scores"]) == (None, 300)
    assert "NOT judged" in found["notes"][0]
