"""Sites with no network, whose orders and receipts are carried in files."""

import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from agents import states
from inspkg_packager.base.documents import encode
from inspkg_packager.signing.keys import PrivateKey
from inspkg_packager.signing.signed import Signed
from inspkg_packager.station.folder import Station
from plant import (
    SITE,
    active,
    ask,
    bring_receipts,
    does,
    enroll,
    failure,
    order_file,
    release,
    says,
)

NO_REGISTRY = "--station station --registry nowhere"

pytestmark = pytest.mark.backends()


def install(file):
    return says(f"station install {file} {NO_REGISTRY}", home=Path("../nobody"))


def refusal_of(file):
    """Return the JSON of an installation that must be refused."""
    return ask(f"station install {file} {NO_REGISTRY}", code=1, home=Path("../nobody"))


def test_enroll_apply_and_report_by_file(exported):
    invitation = ask(f"site add {SITE} --offline", why="no network")["invitation"]
    assert states() == {SITE: "invited"}
    assert "pending" in says("status")
    assert failure(f"apply cap@1 --site {SITE}", why="for a test", code=2) == "SiteNotEnrolled"
    says("receipts", ask(f"station enroll {invitation} {NO_REGISTRY}")["receipts"])
    file = order_file("cap@1")
    assert "cap@1 has been pending" in says("status")
    install(file)
    assert (active(), ask("status")) == ({"cap": 1}, [])
    assert not ask("where cap@1")[0]["certain"]
    says("receipts", *Path("stick").glob("*.receipts"))
    (row,) = ask("status")
    assert (row["version"], row["pending"]) == (1, [])
    assert refusal_of(file)["type"] == "OrderAlreadyUsed"
    assert failure(f"rollback --site {SITE}", why="for a test") == "SiteHasNoFolder"
    assert ask("audit")["passed"]


def test_an_invitation_enrolls_one_station(exported):
    invitation = ask(f"site add {SITE} --offline", why="no network")["invitation"]
    first, clone = (ask(f"station enroll {invitation} --station {n}")["receipts"] for n in "ab")
    says("receipts", first)
    assert failure("receipts", clone) == "StationNotEnrolled"


def test_receipts_come_in_any_order_and_gaps_are_named(offline):
    for reject in (0.51, 0.52, 0.53):
        release(reject, apply=False)
    for version in (2, 3, 4):
        install(order_file(f"cap@{version}"))
    does("rollback --station station")
    assert ask("receipts station/journal/000006.json")[0]["gaps"] == ["3 to 5"]
    assert ask("status")[0]["version"] == 3
    assert ask("receipts station/journal/000004.json")[0]["gaps"] == ["3", "5"]
    assert "missing for the journal records 3, 5" in says("status")
    assert {window["certain"] for window in ask("where cap@2")} == {False}
    says("audit")
    assert [(r["new"], r["gaps"]) for r in bring_receipts() + bring_receipts()] == [
        (2, []),
        (0, []),
    ]
    assert ask("status")[0]["version"] == 3
    says("audit")


def test_an_order_that_arrives_late_does_not_undo_a_rollback(offline):
    for reject in (0.51, 0.52):
        release(reject, apply=False)
    install(order_file("cap@2"))
    late = order_file("cap@3")
    does("rollback --station station")
    bring_receipts()
    assert "cap@3 is no longer valid" in says("status")
    refusal = refusal_of(late)
    assert refusal["type"] == "OrderOutdated"
    assert "rolled back" in refusal["error"]
    Path(late).unlink()
    install(order_file("cap@3"))
    assert active() == {"cap": 3}


def test_a_late_receipt_shows_a_revoked_package_running(offline):
    release(0.52, apply=False)
    file = order_file("cap@2")
    does("revoke cap@2")
    install(file)
    assert bring_receipts()[0]["revoked"] == ["cap@2"]
    assert ask("status")[0]["revoked"]


def test_updates_travel_alone_or_with_an_order(offline):
    does("export cap", home=enroll("newcomer"))
    install(order_file("cap@2"))
    does("revoke cap@1")
    note = "has not confirmed that it has the newest"
    assert note in says("status")
    install(ask(f"site update {SITE}")["path"])
    refusal = ask("rollback --station station", why="for a test", code=1)
    assert refusal["type"] == "NothingToRollBackTo"
    assert "cap@2" in refusal["error"]
    bring_receipts()
    assert note not in says("status")


def test_a_cloned_station_is_noticed(offline):
    shutil.copytree("station", "clone")
    for folder in ("station", "clone"):
        says(f"station check --station {folder}")
    bring_receipts()
    assert failure("receipts clone/journal/000003.json") == "JournalForked"


def test_a_receipt_cannot_put_an_order_in_another_name(offline):
    release(0.52, apply=False)
    install(order_file("cap@2"))
    record = Station(Path("station")).journal.records[-1]
    altered = replace(
        record, act=replace(record.act, order=replace(record.act.order, key="0" * 64))
    )
    key = PrivateKey.read(Path("station/keys/station.pem"))
    Path("altered.json").write_bytes(encode(Signed.by(key, altered)))
    refusal = ask("receipts altered.json", code=1)
    assert refusal["type"] == "LedgerBehind"
    assert "order" in refusal["error"]


def test_the_wrong_file_is_named(offline):
    refusal = refusal_of("cap-1.inspkg")
    assert refusal["type"] == "BadDelivery"
    assert "A package alone cannot be installed" in refusal["next_step"]
    assert "another kind" in says("receipts", *Path("stick").glob("*.invitation"), code=1)


def test_where_allows_for_a_rollback_that_has_no_receipt_yet(offline):
    release(0.52, apply=False)
    install(order_file("cap@2"))
    bring_receipts()
    assert [(w["end"] is None, w["certain"]) for w in ask("where cap@1")] == [
        (False, True),
        (True, False),
    ]


def test_an_order_whose_signer_has_left_is_no_longer_valid(offline):
    release(0.52, apply=False)
    file = ask(f"apply cap@2 --site {SITE}", why="x1", home=enroll("leaver"))["path"]
    does("people retire leaver")
    install(ask(f"site update {SITE}")["path"])
    refusal = refusal_of(file)
    assert refusal["type"] == "KeyEnded"
    assert "retired" in refusal["error"]
    bring_receipts()
    assert "is no longer valid: its signer" in says("status")
    assert ask("where cap@2") == []


def test_a_removed_station_can_rejoin(offline):
    does(f"site remove {SITE}")
    invitation = ask(f"site add {SITE} --offline", why="removed by mistake")["invitation"]
    bring_receipts()
    assert ask("status") == []
    says("receipts", ask(f"station enroll {invitation} --station station")["receipts"])
    assert ask("status")[0]["version"] == 1
    says("audit")


def test_an_output_path_is_only_for_a_site_with_no_network(running):
    refusal = ask(f"apply cap@1 --site {SITE} -o drive", why="by mistake", code=2)
    assert refusal["type"] == "NoFileToCarry"
    assert "Leave out -o" in refusal["next_step"]
