"""What a station accepts, when the registry is not there to stop it."""

from datetime import UTC, datetime
from pathlib import Path

import pytest
from msgspec.structs import replace

from inspkg import Refused, Workspace
from inspkg.workflows.lookup import open_package
from inspkg_gates.self_test import self_test
from inspkg_packager.keys import PrivateKey
from inspkg_packager.people import Grant, Person
from inspkg_packager.signed import Signed
from inspkg_packager.station import folder
from inspkg_packager.station.install import install
from inspkg_packager.station.records import Witness
from inspkg_registry.entries import Ordered
from plant import SITE, active, ask, does, enroll, release

STATION = Path("station")


@pytest.fixture
def order(updated):
    """A sound order for cap@3, not yet delivered."""
    release(0.53, apply=False)
    workspace = Workspace.open()
    last = workspace.ledger.latest(Ordered).event.order
    return replace(last, counter=3, heard=3, release=open_package(workspace, "cap@3")[0].release)


def deliver(order, key=None, file="cap-3.inspkg", grants=()):
    signed = Signed.by(key or Workspace.open().key, order)
    install(STATION, signed, list(grants), Path(file), self_test)


def test_a_sound_order_counts_once(order):
    deliver(order)
    assert active() == {"cap": 3}
    with pytest.raises(Refused, match="already had this order"):
        deliver(order)


def self_enrolled(order):
    key = PrivateKey.generate()
    grant = Grant(order.registry, 1, Person("intruder", "admin", key.public.pem))
    deliver(order, key, grants=[Signed.by(key, grant)])


THREATS = {
    "other site": (lambda o: deliver(replace(o, site="elsewhere")), "another station"),
    "other registry": (lambda o: deliver(replace(o, registry="0" * 64)), "another station"),
    "old counter": (lambda o: deliver(replace(o, counter=2)), "already had"),
    "swapped package": (lambda o: deliver(o, file="cap-1.inspkg"), "not the package"),
    "stranger": (lambda o: deliver(o, PrivateKey.generate()), "not enrolled"),
    "self-enrolled": (self_enrolled, "not enrolled"),
    "other kind": (lambda o: deliver(Witness(o.registry, o.station, "x")), "not valid"),
}


@pytest.mark.parametrize(("attempt", "message"), THREATS.values(), ids=THREATS)
def test_the_station_refuses(order, attempt, message):
    with pytest.raises(Refused, match=message):
        attempt(order)
    assert active() == {"cap": 2}


def test_an_order_made_before_a_rollback_does_not_undo_it(order):
    does("rollback --station station")
    with pytest.raises(Refused, match="rolled back after this order"):
        deliver(replace(order, again=True))
    assert active() == {"cap": 1}


def test_a_station_learns_of_people_enrolled_after_it(running):
    colleague = enroll("colleague")
    does("export cap", home=colleague)
    does(f"apply cap@2 --site {SITE}", home=enroll("operator", "operator"))
    assert active() == {"cap": 2}


def test_a_station_whose_clock_says_1970_installs_and_rolls_back(running, monkeypatch):
    class DeadBattery(datetime):
        @classmethod
        def now(cls, _):
            return datetime(1970, 1, 2, tzinfo=UTC)

    monkeypatch.setattr(folder, "datetime", DeadBattery)
    release(0.52)
    does("rollback --station station")
    assert active() == {"cap": 1}
    assert ask("status --at 1999-01-01") == []
    assert "clock said 1970" in ask("history")[-1]["what"]
