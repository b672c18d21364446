"""What `status` and `where` answer about sites."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from inspkg_packager.station import folder
from plant import (
    SITE,
    ask,
    does,
    release,
    says,
)

pytestmark = pytest.mark.backends()


def versions(options=""):
    return [(row["inspection"], row["version"]) for row in ask(f"status {options}")]


def now():
    return datetime.now(UTC).isoformat()


def test_status_at_a_time(exported):
    does(f"site add {SITE} --dir station")
    times = [now()]
    for act in (
        lambda: does(f"apply cap@1 --site {SITE}"),
        lambda: release(0.52),
        lambda: does("rollback --station station"),
        lambda: does(f"site remove {SITE}"),
    ):
        act()
        times.append(now())
    expected = [[], [("cap", 1)], [("cap", 2)], [("cap", 1)], []]
    assert [versions(f"--at {time}") for time in times] == expected
    assert ask(f"history --site {SITE}")[-1]["kind"] == "site-remove"


def test_status_says_what_has_not_reached_a_site(running):
    assert ask("status")[0]["notes"] == []
    does("threshold set cap reject=0.52")
    assert "not yet exported: reject 0.5 -> 0.52" in says("status")
    does("export cap")
    assert ask("status")[0]["notes"] == ["cap@2 (reject 0.5 -> 0.52) is not applied."]


def test_where_gives_each_window(updated):
    does("rollback --station station")
    first, second = ask("where cap@1")
    (between,) = ask("where cap-2.inspkg")
    assert first["start"] < first["end"] == between["start"] < between["end"] == second["start"]
    assert (second["end"], second["site"], second["certain"]) == (None, SITE, True)
    does("export cap")
    assert ask("where cap@3") == []
    assert "has not run at any site" in says("where cap@3")


def test_where_reaches_to_when_the_line_was_really_switched(running):
    before = Path("station/active.json").read_bytes()
    release(0.52)
    Path("station/active.json").write_bytes(before)
    (old,), (new,) = ask("where cap@1"), ask("where cap@2")
    assert old["end"] > new["start"]
    assert not old["certain"]


@pytest.mark.parametrize("hours", [-500_000, 9, 90_000])
def test_a_wrong_clock_widens_the_window(running, monkeypatch, hours):
    class Wrong(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(hours=hours)

    with monkeypatch.context() as patch:
        patch.setattr(folder, "datetime", Wrong)
        release(0.52)
        running_then = datetime.now(UTC)
        does("rollback --station station")
    (window,) = ask("where cap@2")
    assert window["start"] < running_then.isoformat() < window["end"]
    assert not window["certain"]
    assert "cap@2" in says(f"status --at {running_then.isoformat()}")
    assert ask("where cap@1")[-1]["end"] is None
