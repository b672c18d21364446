"""One package has the common thresholds and each site's own, perhaps with an end date."""

import json
from datetime import datetime, timedelta
from pathlib import Path

import pytest
import time_machine

from inspkg import Inspector
from plant import (
    SITE,
    active,
    ask,
    does,
    fails_with,
    failure,
    release_folder,
    rows,
    save_gray,
    says,
    start_case,
)

OTHER = "ulsan/line3/cam1"
OWN = "--site ulsan/line3"
IN_A_WEEK = datetime.now().astimezone() + timedelta(days=7)
UNTIL = f"--until {IN_A_WEEK.date()}"


@pytest.fixture
def two_sites(running):
    does(f"site add {OTHER} --dir other")
    does(f"apply cap@1 --site {OTHER}")


def refused(line):
    return ask(line, why="for a test", code=1)


def status():
    return {row["site"]: row for row in ask("status")}


def decisions(level):
    """What each of the two stations decides for an image with this brightness."""
    image = save_gray("probe.png", level)
    found = []
    for folder in ("station", "other"):
        with Inspector.from_station(folder) as inspector:
            found.append(inspector.inspect(image).decision)
    return found


def test_each_station_uses_its_own_values_and_rolls_back_alone(two_sites):
    does(f"threshold set cap reject=0.45 {OWN}")
    assert status()[SITE]["notes"] == []
    assert "not yet exported: reject 0.5 -> 0.45" in status()[OTHER]["notes"][0]
    does("export cap")
    assert status()[SITE]["notes"] == []
    assert "cap@2 (reject 0.5 -> 0.45) is not applied" in status()[OTHER]["notes"][0]
    plan = ask("rollout cap@2 --site ulsan --dry-run")["sites"]
    assert [site["thresholds"] for site in plan] == [{"reject": 0.5}, {"reject": 0.45}]
    assert {"key": "sites.ulsan/line3.reject", "a": 0.5, "b": 0.45} in ask("diff cap@1 cap@2")[
        "differences"
    ]

    does("rollout cap@2 --site ulsan")
    assert decisions(120) == ["OK", "NG"]
    assert [row["thresholds"]["reject"] for row in status().values()] == [0.5, 0.45]
    assert [change["site"] for change in ask(f"threshold history --site {SITE}")] == [None]
    assert "reject" not in says(f"history --site {SITE}")
    assert "reject" in says(f"history --site {OTHER}")
    assert "with reject=0.45" in says(f"threshold history --site {OTHER}")
    # A reader that does not know thresholds for sites finds a value that is no number.
    stored = json.loads((release_folder() / "thresholds.json").read_text())
    assert stored == {"reject": 0.5, "sites": {"ulsan/line3": {"reject": 0.45}}}

    does("rollback --station other")
    assert (active(), active("other"), decisions(120)) == ({"cap": 2}, {"cap": 1}, ["OK", "OK"])
    does(f"threshold set cap reject=0.52 --site {SITE}")
    does("export cap")
    does(f"apply cap@3 --site {SITE}")
    assert refused(f"apply cap@3 --site {OTHER}")["type"] == "SettingsRolledBack"
    assert ask("audit")["passed"]


def test_an_escape_that_was_accepted_for_one_site_still_blocks_the_others(two_sites):
    moved = ask(f"threshold set cap reject=0.6 {OWN}", why="older lamp")["moved"]
    assert [each["image"] for each in moved] == ["images/d140.png"]
    assert "golden accept cap --site ulsan/line3 --all --escapes 1" in does("export cap", code=1)
    assert "--site ulsan/line3" in does("golden accept cap --all", code=1)
    assert "ulsan/line3" in does(f"golden accept cap --site {OTHER} --all", code=2)
    assert refused(f"golden accept cap {OWN} --all")["type"] == "EscapesNotAccepted"
    does(f"golden accept cap {OWN} --all --escapes 1")
    assert "pass only there: images/d140.png" in does("export cap --report report.html")
    assert "pass only there: images/d140.png" in Path("report.html").read_text()

    does(f"threshold set cap reject=0.6 --site {SITE}")
    sites = refused("export cap")["sites"]
    assert [len(sites[key]["changed"]) for key in (SITE, "ulsan/line3")] == [1, 0]
    does(f"threshold set cap reject=none --site {SITE}")
    does("threshold set cap reject=0.6")
    assert refused("export cap")["changed"][0]["new_escape"]

    # The consent ends with the site's own values.
    does("threshold set cap reject=0.5")
    does(f"threshold set cap reject=none {OWN}")
    does(f"threshold set cap reject=0.6 {OWN}")
    assert refused("export cap")["sites"]["ulsan/line3"]["changed"][0]["new_escape"]


def test_a_common_change_leaves_the_references_of_a_site_with_its_own_value(two_sites):
    does(f"threshold set cap reject=0.52 {OWN}")
    does(f"threshold set cap review=0.45 --site {SITE}")
    assert "ulsan/line3 keeps its own reject=0.52" in does("threshold set cap reject=0.6")
    says("gate cap", code=1)
    does("golden accept cap --all --escapes 1")
    sites = ask("gate cap", code=1)["sites"]
    assert sites["ulsan/line3"]["changed"] == []
    assert [(c["reference"], c["decision"]) for c in sites[SITE]["changed"]] == [("NG", "REVIEW")]


def test_two_patterns_for_one_site_are_refused(two_sites):
    does("threshold set cap reject=0.45 --site */line2")
    assert refused("threshold set cap reject=0.46 --site ulsan")["type"] == "OverlappingPatterns"
    assert (
        failure("threshold set cap reject=0.46 --site busan", why="typo", code=2) == "UnknownSite"
    )
    does("threshold set cap reject=0.46 --site ulsan/*3*")
    does("export cap")
    does("site add ulsan/line2/cam3 --dir third")
    for command in ("apply cap@2 --site ulsan/line2/cam3", "export cap"):
        assert refused(command)["type"] == "OverlappingPatterns"
    does("threshold set cap reject=none --site ulsan/*3*")
    does("export cap")


def test_a_revocation_follows_the_decisions_at_each_site(two_sites):
    for change, version in (("reject=0.54", 2), (f"reject=0.45 {OWN}", 3)):
        does(f"threshold set cap {change}")
        does("export cap")
        does(f"rollout cap@{version} --site ulsan")
    does("revoke cap@2")
    assert [row["revoked"] for row in status().values()] == [True, False]
    assert [(w["site"], w["package"]) for w in ask("where cap@2") if not w["end"]] == [
        (SITE, "cap@3")
    ]
    does("rollback --package cap@2")
    assert (active(), active("other")) == ({"cap": 1}, {"cap": 3})

    does(f"threshold set cap reject=0.46 {OWN}")
    does("export cap")
    assert refused(f"apply cap@4 --site {SITE}")["type"] == "LikeRevokedAtSite"
    does(f"apply cap@4 --site {SITE} --again")
    assert not status()[SITE]["revoked"]


def test_a_complaint_reopens_an_escape_that_was_accepted_for_a_site(two_sites):
    does(f"threshold set cap reject=0.6 {OWN}")
    says("gate cap", code=1)
    does(f"golden accept cap {OWN} --all --escapes 1")
    Path("complaint.csv").write_text("image,verdict\nimages/d140.png,defective\n")
    does("feedback add cap complaint.csv --to golden")
    assert refused("export cap")["sites"]["ulsan/line3"]["changed"][0]["new_escape"]
    assert refused(f"golden accept cap {OWN} --all --escapes 1")["type"] == "LineDefectsNotNamed"


def test_a_defect_that_only_one_site_catches_is_not_lost_without_consent(two_sites):
    does(f"threshold set cap reject=0.52 {OWN}")
    does("threshold set cap reject=0.6")
    says("gate cap", code=1)
    does("golden accept cap --all --escapes 1")
    lines = Path("golden.csv").read_text().splitlines()
    Path("fewer.csv").write_text("\n".join(line for line in lines if "d140" not in line))
    for command in ("golden set cap fewer.csv", f"threshold set cap reject=none {OWN}"):
        assert refused(command)["type"] == "EscapesNotAccepted"
    does(f"threshold set cap reject=none {OWN} --escapes 1")
    assert "ulsan/line3 no longer has to find 1 defect" in does("export cap")


def test_an_end_date_is_not_lost(two_sites):
    dates = {"reject": str(IN_A_WEEK.date())}
    does(f"threshold set cap reject=0.45 {OWN} {UNTIL}")
    does("export cap")
    for change in ("reject=0.46", "reject=none", "--from cap@2"):
        until = ask(f"threshold set cap {change} {OWN}", why="for a test")["until"]
        assert until == ({} if "none" in change else dates)
    assert "only once" in does(f"threshold set cap reject=0.4 {OWN} --site {SITE}", code=2)


def test_an_overdue_threshold_stops_the_export_but_not_the_line(two_sites):
    assert "future" in does(f"threshold set cap reject=0.45 {OWN} --until 2020-01-01", code=2)
    does(f"threshold set cap reject=0.45 {OWN} {UNTIL}", why="until the lamp is replaced")
    does("export cap")
    does(f"apply cap@2 --site {OTHER}")
    assert "OVERDUE" not in says("status")
    with time_machine.travel(IN_A_WEEK):
        assert decisions(120) == ["OK", "NG"]
        assert "OVERDUE" in status()[OTHER]["notes"][0]
        assert status()[SITE]["notes"] == []
        for command in ("threshold history", "gate cap"):
            assert "OVERDUE" in says(command)
        refusal = fails_with("ThresholdsOverdue", "export cap", why="for a test")
        assert "until the lamp is replaced" in refusal
        does(f"threshold set cap {OWN} --until {(IN_A_WEEK + timedelta(days=1)).date()}")
        does("export cap")
        assert "OVERDUE" not in says("status")
        does(f"threshold set cap reject=none {OWN}")
        assert "still runs reject=0.45, which is OVERDUE" in status()[OTHER]["notes"][0]
        assert ask("audit")["passed"]


def test_two_sites_run_one_real_detector_with_different_thresholds(registry, data):
    name = "pcb-detector"
    golden = rows(data / "cases" / name / "golden.csv")
    caught = [
        n for n, row in enumerate(golden) if row["label"] != "good" and row["decision"] == "NG"
    ]
    weakest = min(caught, key=lambda number: float(golden[number]["score"]))
    good = [n for n, row in enumerate(golden) if row["label"] == "good" and row["decision"] == "OK"]
    strongest = max(caught, key=lambda number: float(golden[number]["score"]))
    case, _ = start_case(data, name, [weakest, strongest, *good[:2]])
    lenient = float(golden[weakest]["score"]) + 0.001
    for site, folder in ((SITE, "station"), (OTHER, "other")):
        does(f"site add {site} --dir {folder}")
    does(f"export {name}")
    does(f"rollout {name}@1 --site ulsan")

    does(f"threshold set {name} reject={lenient} {OWN}")
    does(f"export {name}", code=1)
    does(f"golden accept {name} {OWN} --all --escapes 1")
    does(f"export {name}")
    does(f"rollout {name}@2 --site ulsan")
    image = case / golden[weakest]["image"]
    runs = (ask(f"run --station {folder}", image) for folder in ("station", "other"))
    assert [row["decision"] for (row,) in runs] == ["NG", "OK"]
    does("rollback --station station")
    assert (active(), active("other")) == ({name: 1}, {name: 2})
    does(f"threshold set {name} reject={lenient} --site {SITE}")
    assert refused(f"export {name}")["sites"][SITE]["changed"][0]["new_escape"]


def test_a_day_shows_all_that_ran_with_the_sites_thresholds(two_sites):
    does(f"threshold set cap reject=0.45 {OWN}", why="new lamp")
    does(f"threshold set cap reject=0.52 --site {SITE}", why="another line")
    does("export cap")
    does(f"apply cap@2 --site {OTHER}")
    does("rollback --station other")
    today = datetime.now().astimezone().date()
    ran = [
        (r["version"], r["thresholds"]["reject"], bool(r["until"]))
        for r in ask(f"status {OWN} --at {today}")
    ]
    assert ran == [(1, 0.5, True), (2, 0.45, True), (1, 0.5, False)]
    does(f"site remove {SITE}")
    assert [bool(row["until"]) for row in ask(f"status --site {SITE} --at {today}")] == [True]
    explained = says(f"explain --site {OTHER} --on {today}")
    assert "reject 0.5 -> 0.45" in explained
    assert "another line" not in explained


def test_a_prefix_is_never_corrected_to_another_line(two_sites):
    advice = ask(f"apply cap@1 {OWN}", why="for a test", code=2)["next_step"]
    assert advice == f"Give the full name of one site: {OTHER}."


def test_a_package_and_a_replay_need_the_site(two_sites):
    image = save_gray("probe.png", 120)
    for folder in ("station", "other"):
        says(f"run --station {folder} --log {folder}-logs", image)
    says("run --package cap@1 --log no-site", image)
    does(f"threshold set cap reject=0.45 {OWN}")
    does("export cap")
    assert failure("run --package cap@2", image, code=2) == "SiteNotGiven"
    assert ask(f"run --package cap@2 --site {OTHER}", image)[0]["decision"] == "NG"
    with Inspector.from_package("cap-2.inspkg", "key.pem", site=SITE) as inspector:
        assert inspector.inspect(image).decision == "OK"

    assert ask("replay cap@2 station-logs")["changed"] == []
    (changed,) = ask("replay cap@2 station-logs other-logs")["changed"]
    assert (changed["was"], changed["now"]) == ("OK", "NG")
    assert failure("replay cap@2 no-site", code=2) == "SiteNotGiven"
    assert failure(f"replay cap@2 no-site {OWN}", code=2) == "UnknownSite"
    assert len(ask(f"replay cap@2 no-site --site {OTHER}")["changed"]) == 1
