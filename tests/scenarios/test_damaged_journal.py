"""A damaged journal stops neither the line nor a rollback."""

import os
from pathlib import Path

import numpy as np
import pytest
from msgspec import Raw

from agents import add_agent, agent, folder_of, states
from inspkg import Inspector
from inspkg_packager.base.disk import remove_folder
from inspkg_packager.base.documents import encode
from inspkg_packager.protocol.records import Record
from inspkg_packager.signing.signed import Signed
from inspkg_packager.station.errors import JournalLost
from inspkg_packager.station.folder import Station
from plant import (
    SITE,
    active,
    ask,
    bring_receipts,
    does,
    edit,
    enroll,
    kinds,
    order_file,
    release,
    says,
)

HERE = "--station station"
BORDERLINE = np.full((12, 16), 130, np.uint8)  # NG at 0.5, OK at 0.52
HARMS = {
    "missing": Path.unlink,
    "empty": lambda path: path.write_bytes(b""),
    "zeros": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "edited": lambda path: edit(path, '"account":"', '"account":"x'),
}

pytestmark = pytest.mark.backends()


def record(number, station="station"):
    return Path(station, "journal", f"{number:06}.json")


def inspecting_version():
    with Inspector.from_station("station") as inspector:
        return inspector.inspect(BORDERLINE).version


@pytest.fixture
def five_records(running):
    """Enrolled, applied, learned of a colleague, checked, and applied that colleague's cap@2."""
    colleague = enroll("colleague")
    says(f"station check {HERE}")
    does("threshold set cap reject=0.52")
    does("export cap", home=colleague)
    does(f"apply cap@2 --site {SITE}")


@pytest.mark.parametrize(
    ("number", "harm"),
    [
        *((n, harm) for n in range(1, 6) for harm in ("missing", "empty")),
        (2, "edited"),
        (5, "zeros"),
    ],
)
def test_the_line_and_a_rollback_continue_and_the_registry_restores_it(five_records, number, harm):
    whole = record(number).read_bytes()
    HARMS[harm](record(number))
    assert inspecting_version() == 2
    does(f"rollback {HERE}")
    assert (inspecting_version(), active()) == (1, {"cap": 1})
    assert kinds(HERE)[-2:] == ["check-failed", "rollback"]
    assert ask("status")[0]["version"] == 1
    assert record(number).read_bytes() == whole
    assert ask("audit")["passed"]
    refusal = ask(f"apply cap@2 --site {SITE}", why="for a test", code=1)
    assert refusal["type"] == "RolledBackBefore"
    assert "--again" in refusal["next_step"]
    assert ask(f"station check {HERE}")["passed"]


@pytest.mark.parametrize("harm", ["missing", "empty"])
def test_a_rollback_whose_only_record_is_lost_is_still_valid(updated, harm):
    does(f"rollback {HERE}")
    HARMS[harm](record(4))
    assert inspecting_version() == 1
    says(f"station check {HERE}", code=1)
    says(f"station check {HERE}")
    (row,) = ask("status")
    assert (row["version"], active()) == (1, {"cap": 1})
    (window,) = ask("where cap@2")
    assert window["end"] and not window["certain"]
    refusal = ask(f"apply cap@2 --site {SITE}", why="for a test", code=1)
    assert refusal["type"] == "RolledBackBefore"
    assert "--again" in refusal["next_step"]
    release(0.53)
    assert ask("audit")["passed"]


def test_with_the_pointer_gone_too_it_refuses_until_the_registry_helps(updated):
    does(f"rollback --site {SITE}")
    for path in (record(4), Path("station/active.json")):
        path.write_bytes(b"")
    with pytest.raises(JournalLost):
        inspecting_version()
    says("status")
    assert (inspecting_version(), active()) == (1, {"cap": 1})


def test_an_open_inspector_sees_a_rollback_behind_a_missing_record(updated):
    with Inspector.from_station("station") as inspector:
        says(f"station check {HERE}")
        does(f"rollback {HERE}")
        record(4).unlink()
        assert inspector.inspect(BORDERLINE).decision == "NG"


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot delete a station that is in use")
def test_a_station_that_is_made_again_is_followed(running):
    release(0.52, apply=False)
    with Inspector.from_station("station") as inspector:
        assert inspector.inspect(BORDERLINE).version == 1
        does(f"site remove {SITE}")
        remove_folder(Path("station"))
        does(f"site add {SITE} --dir station")
        does(f"apply cap@2 --site {SITE}")
        assert len(list(Path("station/journal").iterdir())) == 2
        assert inspector.inspect(BORDERLINE).version == 2
        assert ask("status")[0]["running"] == [2]


def test_an_agent_gets_its_records_back(server):
    add_agent(server, SITE)
    does(f"apply cap@1 --site {SITE} --wait 0")
    agent(server, SITE)
    for number in (1, 2):
        path = record(number, folder_of(SITE))
        whole = path.read_bytes()
        path.write_bytes(b"")
        agent(server, SITE)
        assert path.read_bytes() == whole
    assert states() == {SITE: "failed"}
    says(f"station check --station {folder_of(SITE)}")
    agent(server, SITE)
    max(path.parent.glob("*.json")).unlink()
    agent(server, SITE)
    says(f"station check --station {folder_of(SITE)}")
    agent(server, SITE)
    assert states() == {SITE: "ok"}


def test_a_delivery_brings_records_back(offline):
    whole = record(1).read_bytes()
    record(1).unlink()
    bring_receipts()
    release(0.52, apply=False)
    says(f"station install {order_file('cap@2')} {HERE}")
    assert (record(1).read_bytes(), active()) == (whole, {"cap": 2})


def test_a_record_from_a_newer_inspkg_is_not_called_damage(running):
    says(f"station check {HERE}")
    station = Station(Path("station"))

    def rewrite(extra):
        payload = bytes(station.journal.signed[-1].payload)[:-1] + extra + b"}"
        signature = station.key().sign(Record.message(payload))
        signed = Signed(Raw(payload), station.state.station, signature)
        record(3).write_bytes(encode(signed))

    rewrite(b',"extra":{"temperature":21}')
    assert inspecting_version() == 1
    rewrite(b',"novelty":true')
    refusal = ask(f"status {HERE}", code=1)
    assert refusal["type"] == "NeedsNewerInspkg"
    assert "changed" not in refusal["error"] and "damaged" not in refusal["error"]


def test_a_revocation_outlives_its_damaged_record(updated):
    does("revoke cap@1")
    says(f"station check {HERE}")
    for number in (1, 4):
        record(number).write_bytes(b"")
    refusal = ask(f"rollback {HERE}", why="for a test", code=1)
    assert refusal["type"] == "NothingToRollBackTo"
    assert "cap@2" in refusal["error"]


def test_a_station_of_the_first_release_has_no_second_copy_and_still_rolls_back(five_records):
    for path in (record(1), record(3), Path("station/trust.json")):
        path.unlink()
    assert inspecting_version() == 2
    does(f"rollback {HERE}")
    assert active() == {"cap": 1}


def test_a_lost_rollback_ends_the_standby_too(updated):
    release(0.53, apply=False)
    does(f"apply cap@3 --site {SITE} --standby")
    does(f"rollback {HERE}")
    record(5).write_bytes(b"")
    does(f"changeover cap {HERE}")
    assert active() == {"cap": 1}


def test_an_edited_pointer_cannot_pass_as_a_lost_record_to_start_a_blocked_release(updated):
    pointer = Path("station/active.json")
    rolled_back = pointer.read_text()
    does(f"rollback {HERE}")
    pointer.write_text(rolled_back.replace('"record": 3', '"record": 9'))
    assert inspecting_version() == 1
    says("audit", code=1)
    assert active() == {"cap": 1}


def test_a_pointer_with_only_a_wrong_number_stops_nothing(updated):
    edit("station/active.json", '"record": 3', '"record":   30')
    assert inspecting_version() == 2
    does(f"rollback {HERE}")
    assert active() == {"cap": 1}
