"""Stations on network shares, whose locks may not work and whose calls may hang."""

import os
import socket
import threading
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import time_machine

import inspkg
from agents import get, states
from inspkg.fleet import folders
from inspkg_gates.engine import self_test
from inspkg_packager.base import disk, locks
from inspkg_packager.station import folder, switching
from inspkg_packager.station.errors import SwitchedBySomeoneElse
from plant import SITE, active, ask, does, failure, kinds, release, says

pytestmark = pytest.mark.backends()
without_s3 = pytest.mark.backends("default", only=True)  # S3 refuses a PC whose clock is wrong.


@pytest.fixture
def no_lock(monkeypatch):
    """As with Samba, where a client's lock and a local one are both granted."""
    monkeypatch.setattr(folder, "locked", lambda *_: nullcontext())


def once_before(monkeypatch, module, name, interloper):
    original = getattr(module, name)

    def interrupted(*arguments):
        monkeypatch.setattr(module, name, original)
        interloper()
        return original(*arguments)

    monkeypatch.setattr(module, name, interrupted)


def roll_back():
    inspkg.rollback_station("station", reason="escapes")


@pytest.mark.parametrize("has_hard_links", [True, False])
def test_an_apply_never_overwrites_a_rollback(updated, no_lock, monkeypatch, has_hard_links):
    def unsupported(*_):
        raise PermissionError(1, "Operation not permitted")

    if not has_hard_links:
        monkeypatch.setattr(Path, "hardlink_to", unsupported)
    release(0.53, apply=False)
    once_before(monkeypatch, self_test, "self_test", roll_back)
    refusal = ask(f"apply cap@3 --site {SITE}", why="for a test", code=1)
    assert refusal["type"] == "OrderOutdated"
    assert "rolled back" in refusal["error"]
    assert (active(), kinds()[-2:]) == ({"cap": 1}, ["rollback", "apply-refused"])
    assert ask("audit")["passed"]


def test_the_slower_command_continues_if_it_is_still_valid(updated, no_lock, monkeypatch):
    check = lambda: says("station check --station station")  # noqa: E731
    once_before(monkeypatch, switching, "verified_rollback_plan", check)
    roll_back()
    assert (active(), kinds()[-2:]) == ({"cap": 1}, ["check", "rollback"])


def test_two_rollbacks_at_once_go_back_one_step(updated, no_lock, monkeypatch):
    release(0.53)
    once_before(monkeypatch, disk, "write_new", roll_back)
    with pytest.raises(SwitchedBySomeoneElse):
        roll_back()
    assert active() == {"cap": 2}


def test_a_slow_apply_does_not_leave_its_pointer_over_a_later_rollback(
    updated, no_lock, monkeypatch
):
    release(0.53, apply=False)
    once_before(monkeypatch, folder, "write_pointer", roll_back)
    does(f"apply cap@3 --site {SITE}")
    assert active() == {"cap": 2}


def test_a_lock_names_its_owner_and_stops_no_rollback(updated, monkeypatch, caplog):
    monkeypatch.setattr(locks, "WAIT_SECONDS", 0.05)
    monkeypatch.setattr(folder, "_URGENT_SECONDS", 0.05)
    owner = f"{socket.gethostname()} (process {os.getpid()}, apply)"
    with locks.locked(Path("station/.lock"), "apply"):
        refusal = ask("station prune --station station", code=3)
        assert refusal["type"] == "LockHeld"
        assert owner in refusal["error"]
        roll_back()
    assert owner in caplog.text
    assert active() == {"cap": 1}


@pytest.fixture
def stalled(exported, monkeypatch):
    """Two sites run cap@2, and then the first one's share hangs. Gives the calls that hang."""
    release(0.52, apply=False)
    for name in ("a-stalled", "healthy"):
        does(f"site add {name} --dir {name}")
        for version in (1, 2):
            does(f"apply cap@{version} --site {name}")
    glob, lifted, calls = Path.glob, threading.Event(), []

    def hanging(path, *arguments, **options):
        if "a-stalled" in path.parts:
            calls.append(path)
            lifted.wait()
            raise OSError("Host is down")
        return glob(path, *arguments, **options)

    monkeypatch.setattr(Path, "glob", hanging)
    monkeypatch.setattr(inspkg.Workspace, "folder_timeout", 1.0)
    yield calls
    lifted.set()


def test_a_stalled_share_delays_no_other_site(stalled, monkeypatch):
    def only_once_the_other_is_back(visit):
        return (
            99.0 if "a-stalled" in visit.folder.parts and active("healthy") == {"cap": 1} else 0.0
        )

    monkeypatch.setattr(
        folders._Visit, "seconds_without_answer", property(only_once_the_other_is_back)
    )
    steps = ask("rollback --package cap@2", why="cracks", code=1)["sites"]
    assert [step["outcome"] for step in steps] == ["failed", "done"]
    assert "does not answer" in steps[0]["note"]


def test_a_stalled_share_is_waited_for_once(stalled):
    assert states() == {"a-stalled": "silent", "healthy": "ok"}
    assert "a-stalled" in ask("audit")["unchecked"][0]
    for line in ("apply cap@1", "rollback"):
        assert failure(f"{line} --site a-stalled", why="for a test", code=3) == "Stalled"
    assert len(stalled) == 1


def test_the_console_answers_while_a_share_hangs(stalled, server):
    token = ask("viewer add wall", why="for a test")["token"]
    for page in ("", "/history", "/packages", "/sites/healthy"):
        assert get(server + page, token, timeout=60).status == 200
    assert len(stalled) <= 2  # the first page, and the audit that runs beside it


@without_s3
@pytest.mark.parametrize("ahead", [timedelta(hours=9), timedelta(minutes=3), timedelta(hours=-9)])
@pytest.mark.parametrize("asked_after", [timedelta(), timedelta(days=3)])
def test_where_takes_the_wide_side_when_the_engineers_clock_is_wrong(running, ahead, asked_after):
    release(0.52, apply=False)
    with time_machine.travel(datetime.now(UTC) + ahead):
        does(f"apply cap@2 --site {SITE}")
    running_then = datetime.now(UTC)
    roll_back()
    with time_machine.travel(datetime.now(UTC) + asked_after):
        (window,) = ask("where cap@2")
        assert window["start"] < running_then.isoformat() < window["end"]
        assert not window["certain"] and "clocks" in window["notes"][0]
        assert "cap@2" in says(f"status --at {running_then.isoformat()}")


@without_s3
def test_a_wrong_clock_stays_uncertain_when_nothing_else_happens_for_a_day(running):
    release(0.52, apply=False)
    with time_machine.travel(datetime.now(UTC) + timedelta(hours=9)):
        does(f"apply cap@2 --site {SITE}")
    running_then = datetime.now(UTC)
    with time_machine.travel(running_then + timedelta(days=1)):
        (window,) = ask("where cap@2")
        assert window["start"] < running_then.isoformat() and not window["certain"]
        assert "cap@2" in says(f"status --at {running_then.isoformat()}")


@pytest.mark.backends("sqlite+s3", only=True)
def test_a_store_that_refuses_a_wrong_clock_does_not_block_a_rollback(updated):
    with time_machine.travel(datetime.now(UTC) + timedelta(hours=9)):
        does(f"rollback --site {SITE}")
    assert active() == {"cap": 1}
