"""drift, explain and the daily summaries in the registry."""

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
import time_machine
from PIL import Image

from agents import agent, folder_of, get, serving
from inspkg import Inspector
from plant import (
    SITE,
    append,
    ask,
    does,
    fails_with,
    failure,
    release,
    rows,
    save_brightness_model,
    says,
    start_case,
)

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
    assert failure("drift cap now.csv", code=2) == "NoGoldenScores"


def test_a_baseline_needs_neither_the_columns_nor_the_time_format_of_the_log(prepared):
    scores = range(100)
    Path("log.csv").write_text("ID,Wert\n" + "".join(f"14_03_2026,{n}\n" for n in scores))
    Path("ours.csv").write_text("time,score\n" + "".join(f"2026-03-01,{n}\n" for n in scores))
    options = "--column time=ID --column score=Wert --time-format %d_%m_%Y"
    for baseline in ("ours.csv", "log.csv"):
        assert ask(f"drift cap log.csv {options} --baseline {baseline}")["psi"] == 0
    assert "no column ID" in says(f"drift cap ours.csv {options} --baseline log.csv", code=2)


def test_every_file_in_a_log_folder_is_read_or_named(prepared):
    Path("logs").mkdir()
    for name, start in (("a.csv", 0), ("b.txt", 100), ("c.log", 200)):
        Path("logs", name).write_text("score\n" + "".join(f"{start + n}\n" for n in range(100)))
    Path("logs/camera.log").write_text("08:00 The lamp is on.\n")
    Path("logs/old.csv.gz").write_bytes(b"\x1f\x8b")
    found = ask("drift cap logs --baseline logs/a.csv", code=1)
    assert found["periods"][0]["scores"] == 300
    assert "camera.log" in found["notes"][0]
    assert "old.csv.gz" in found["notes"][0]


def test_scores_of_different_models_are_never_pooled(running):
    release(0.52)
    save_brightness_model(Path("model.onnx"), gain=1.01)
    does("export cap --new-model")
    logs = [write_log(f"{n}.csv", [mean], f"cap@{n}") for n, mean in ((1, 0.3), (2, 0.3), (3, 0.8))]
    old, new = ask("drift cap --baseline 1.csv", *logs, code=1)["periods"]
    assert (old["packages"], old["scores"], old["drifted"]) == (["cap@1", "cap@2"], 600, False)
    assert (new["packages"], new["psi"], new["causes"]) == (["cap@3"], None, ["NG"])
    write_log("bare.csv", [0.3])
    assert failure("drift cap bare.csv --baseline 1.csv", code=2) == "RowsWithoutPackage"
    (ran,) = ask(f"drift cap bare.csv --baseline 1.csv --site {SITE}")["periods"]
    assert ran["packages"] == ["cap@2"]


def test_an_import_is_small_and_safe_to_repeat(running, open_page):
    write_log("log.csv", [0.3, 0.3, 0.4], count=3000)
    assert "Give --site" in fails_with("RowsWithoutSite", "summarize cap log.csv", code=2)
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


@pytest.mark.slow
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
    assert "Check the lighting" in says(f"explain --site {SITE} --on {day(8)}")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("drift cap", "summarize"),
        ("drift cap golden.csv --baseline soon", "neither a table nor a period"),
        ("drift cap golden.csv --shifts 25", "06:00,14:00"),
        (f"explain --site {SITE} --on 2001-01-01", "no record"),
    ],
)
def test_mistakes_are_named(running, line, message):
    assert message in says(line, code=2)


def test_old_good_news_does_not_speak_for_days_that_cannot_be_judged(running):
    write_log("log.csv", [0.3])
    append("log.csv", f"{day(3)} 12:00,,,ERROR,\n" * 100 + "2099-01-01 12:00,,0.3,OK,\n" * 40)
    shutil.copyfile("log.csv", "log - Copy.csv")
    found = ask(f"drift cap log.csv --baseline {day(1)}", "log - Copy.csv", code=1)
    assert (found["psi"], found["periods"][0]["scores"]) == (None, 300)
    assert "NOT judged" in found["notes"][0]


def add_day(offset, site=SITE, hour=12, **counts):
    """Append so many rows of each decision to log.csv. The OK scores are alike on every day."""
    if not Path("log.csv").exists():
        Path("log.csv").write_text("time,site,score,decision\n")
    for decision, count in counts.items():
        low, high = {"OK": (0.1, 0.4), "REVIEW": (0.4, 0.5)}.get(decision, (0.6, 0.9))
        for score in np.linspace(low, high, count):
            cell = "" if decision == "ERROR" else f"{score:.4f}"
            append("log.csv", f"{day(offset)} {hour:02}:00,{site},{cell},{decision}\n")


def without_all_clear(line, first_words, code=0):
    """Check the text and the report, and return the JSON."""
    text = says(f"{line} --report page.html", code=code)
    page = Path("page.html").read_text(encoding="utf-8")
    assert first_words in text.splitlines()[0]
    assert "no drift" not in (text + page).lower()
    assert "verdict pass" not in page
    return ask(line, code=code)


@pytest.mark.parametrize("source", ["log.csv", ""], ids=["log", "registry"])
@pytest.mark.parametrize(
    ("counts", "own_baseline", "cause"),
    [
        ({"ERROR": 300}, True, "ERROR"),
        ({"ERROR": 900, "OK": 100}, True, "ERROR"),
        ({"ERROR": 9, "OK": 1}, False, "ERROR"),
        ({"NG": 300}, False, "NG"),
        ({"NG": 10}, True, "NG"),
        ({"REVIEW": 300}, False, "NG or REVIEW"),
    ],
)
def test_a_day_of_errors_or_rejects_is_an_alarm(running, source, counts, own_baseline, cause):
    add_day(0, OK=300)
    add_day(1, **counts)
    says("summarize cap log.csv")
    line = f"drift cap {source}" + (f" --baseline {day(0)}" if own_baseline else "")
    found = without_all_clear(line, "DRIFT", code=1)
    assert (found["verdict"], found["drifted"], found["causes"]) == ("drift", True, [cause])
    explain = f"explain {source} --site {SITE} --on {day(1)} --days 0"
    assert "held" not in says(explain)
    rejects = "rejects rose" if own_baseline else "scores moved"  # 300 scores have a PSI here.
    assert ask(explain)[0]["finding"] == ("errors rose" if cause == "ERROR" else rejects)


@pytest.mark.parametrize(
    "counts",
    [{"ERROR": 1, "OK": 2}, {"NG": 3}, {"NG": 800, "REVIEW": 500, "ERROR": 200, "OK": 8500}],
)
def test_few_results_and_ordinary_rates_are_no_alarm(running, counts):
    add_day(0, **counts)
    assert without_all_clear("drift cap log.csv", "NOT JUDGED")["verdict"] == "not judged"
    says("drift cap log.csv --strict", code=3)


def test_a_good_day_ends_an_outage_of_several_days(running):
    for offset in (0, 1):
        add_day(offset, ERROR=300)
    add_day(2, OK=300)
    assert ask("drift cap log.csv")["alarms"] == []


def test_the_limit_comes_from_the_package_that_gave_the_results(running):
    does("threshold set cap reject=0.2")  # Two of the three good golden images are now NG.
    says("gate cap", code=1)
    does("golden accept cap --all")
    does("export cap")
    add_day(0, NG=60, OK=40)
    assert ask("drift cap log.csv --package cap@1", code=1)["causes"] == ["NG"]
    assert ask("drift cap log.csv --package cap@2")["causes"] == []


def test_errors_are_counted_together_on_a_day_with_two_packages(running):
    does("threshold set cap reject=0.2")
    says("gate cap", code=1)
    does("golden accept cap --all")
    does("export cap")
    lines = [f"{day(0)} 12:00,{SITE},cap@{version},,ERROR\n" for version in (1, 1, 2, 2)]
    Path("log.csv").write_text("time,site,package,score,decision\n" + "".join(lines))
    assert ask("drift cap log.csv", code=1)["causes"] == ["ERROR"]


def test_one_bad_shift_is_an_alarm(running):
    add_day(0, hour=7, ERROR=20)
    add_day(0, hour=15, OK=1000)
    found = ask(f"drift cap log.csv --shifts 6,14,22 --baseline {day(0)}", code=1)
    assert [alarm["shift"] for alarm in found["alarms"]] == ["06:00"]


def test_a_broken_baseline_does_not_excuse_a_broken_line(running):
    add_day(0, ERROR=900, OK=100)
    assert ask(f"drift cap log.csv --baseline {day(0)}", code=1)["causes"] == ["ERROR"]


def test_missing_scores_are_errors_in_a_log_without_decisions(running):
    scores = "score\n" + "".join(f"{n / 100}\n" for n in range(100))
    Path("before.csv").write_text(scores)
    Path("now.csv").write_text(scores + "NaN\n" * 900)
    assert ask("drift cap before.csv --baseline before.csv --strict")["verdict"] == "no drift"
    (alarm,) = ask("drift cap now.csv --baseline before.csv", code=1)["alarms"]
    assert (alarm["high_shares"][0]["count"], alarm["items"]) == (900, 1000)


def test_an_alarm_ends_after_enough_good_results_even_with_no_psi(running):
    add_day(-2, ERROR=100)
    add_day(-1, OK=2)
    assert ask("drift cap log.csv", code=1)["alarms"][0]["day"] == str(day(-2))
    add_day(0, OK=28)
    assert ask("drift cap log.csv")["verdict"] == "not judged"


@pytest.mark.parametrize(
    ("offset", "count", "options", "first_words", "verdict"),
    [
        (0, 5, "", "NOT JUDGED", "not judged"),
        (-4, 300, "", "OLD RESULTS", "old results"),
        (-4, 300, f"--since {day(-1)}", "NOT JUDGED", "not judged"),
        (400, 300, "", "NOT JUDGED", "not judged"),
    ],
)
def test_one_uncertain_site_prevents_the_all_clear(
    running, offset, count, options, first_words, verdict
):
    add_day(0, OK=300)
    shutil.copyfile("log.csv", "baseline.csv")
    line = f"drift cap log.csv --baseline baseline.csv {options}"
    assert f"No drift on {day(0)}." in says(line)
    add_day(offset - 1, site="gumi/cam1", OK=300)
    add_day(offset, site="gumi/cam1", OK=count)
    found = without_all_clear(line, first_words)
    assert (found["verdict"], [d["site"] for d in found["doubts"]]) == (verdict, ["gumi/cam1"])


def test_age_is_counted_from_until(running):
    add_day(-20, OK=300)
    line = f"drift cap log.csv --baseline {day(-20)} --until"
    assert ask(line, day(-17))["verdict"] == "no drift"
    assert ask(line, day(-16))["verdict"] == "old results"


def test_a_running_site_must_send_results_and_a_removed_one_need_not(running):
    does("site add gumi/cam1 --dir other")
    does("apply cap@1 --site gumi/cam1")
    add_day(0, OK=300)
    says("summarize cap log.csv")
    line = "drift cap --baseline log.csv"
    without_all_clear(line, "gumi/cam1")
    add_day(-10, site="gumi/cam1", OK=300)
    says("summarize cap log.csv")
    without_all_clear(line, "OLD RESULTS")
    does("site remove gumi/cam1")
    assert f"No drift on {day(0)}." in says(line)


def test_the_console_shows_errors_and_old_results(running):
    add_day(-10, ERROR=50)
    says("summarize cap log.csv")
    with serving() as url:
        page = get(f"{url}/sites/{SITE}", ask("viewer add screen", why="x1")["token"]).data.decode()
    for text in ("50 of 50 images were ERROR", "NOT judged", "10 days before", "ERROR, in % of"):
        assert text in page


def test_newest_rows_of_an_unknown_package_are_no_all_clear(running):
    write_log("log.csv", [0.3, 0.3])
    options = f"--baseline {day(1)}..{day(1)}"
    assert ask(f"drift cap log.csv {options}")["verdict"] == "no drift"
    append("log.csv", f"{day(3)} 08:30,cap@9,0.9,NG,chip\n")
    assert ask(f"drift cap log.csv {options}")["verdict"] == "not judged"


def test_rows_from_a_clock_that_jumped_ahead_hide_no_alarm(running):
    good = write_log("good.csv", [0.3])
    later = Path(good).read_text().replace(str(day(1)), str(day(20)))
    Path("log.csv").write_text(later + f"{day(0)} 08:30,,,ERROR,\n" * 50)
    assert ask("drift cap log.csv --baseline good.csv", code=1)["causes"] == ["ERROR"]
