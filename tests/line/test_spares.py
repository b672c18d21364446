"""A line program keeps the packages loaded that a rollback or a changeover would start."""

import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest

from inspkg import Inspector
from inspkg.line.inspecting import spares
from inspkg_packager.station.files import journal
from inspkg_packager.station.snapshot import StationSnapshot
from plant import SITE, append, does, release, release_folder, second_product

BORDERLINE = np.full((12, 16), 130, np.uint8)  # NG at 0.5, OK at 0.52


@pytest.fixture
def loads(running, monkeypatch):
    """Lists each package that is loaded and self-tested."""
    loaded = []

    class Listed(spares.LoadedRelease):
        def __init__(self, package, *args):
            super().__init__(package, *args)
            loaded.append(str(package.release))

    monkeypatch.setattr(spares, "LoadedRelease", Listed)
    monkeypatch.setattr(spares, "_DELAY_SECONDS", 0)
    return loaded


def wait_for_spares(inspector, count):
    deadline = time.monotonic() + 30
    while len(inspector._source._spares._ready) < count:
        assert time.monotonic() < deadline
        time.sleep(0.005)


def seen(inspector):
    result = inspector.inspect(BORDERLINE)
    return f"{result.inspection}@{result.version} {result.decision}"


def test_a_rollback_and_a_changeover_load_nothing(loads):
    release(0.52)
    second_product("--standby")
    with Inspector.from_station("station") as inspector:
        wait_for_spares(inspector, 2)
        assert (seen(inspector), loads) == ("cap@2 OK", ["cap@2", "cap@1", "lid@1"])
        does("rollback --station station")
        assert seen(inspector) == "cap@1 NG"
        does("changeover lid --station station")
        assert seen(inspector) == "lid@1 NG"
        does("changeover cap --station station")
        assert seen(inspector) == "cap@1 NG"
        assert len(loads) == 3


@pytest.mark.parametrize("name", ["model/model.onnx", "thresholds.json"])
def test_a_spare_that_was_changed_on_the_disk_is_not_used(loads, name):
    changed = release_folder() / name
    release(0.52)
    with Inspector.from_station("station") as inspector:
        wait_for_spares(inspector, 1)
        does("rollback --station station")
        append(changed, " ")
        assert f"{name} was changed" in inspector.inspect(BORDERLINE).error


def test_a_damaged_spare_does_not_disturb_the_running_package(loads, caplog):
    append(release_folder() / "thresholds.json", " ")
    release(0.52)
    second_product("--standby")
    with Inspector.from_station("station") as inspector:
        wait_for_spares(inspector, 1)
        assert seen(inspector) == "cap@2 OK"
    assert "cap@1 is not ready for a quick switch" in caplog.text


def test_the_rollback_target_comes_first_within_the_memory_limit(loads):
    release(0.52)
    second_product("--standby")
    one_model = sum(file.stat().st_size for file in Path().glob("model.onnx*")) / 10**6
    with Inspector.from_station("station", spare_mb=1.5 * one_model) as inspector:
        wait_for_spares(inspector, 1)
        inspector._source._spares._loader.submit(int).result()
        assert loads == ["cap@2", "cap@1"]
        does("changeover lid --station station")
        assert (seen(inspector), loads[2]) == ("lid@1 NG", "lid@1")


def test_with_no_room_for_spares_a_rollback_loads_its_package(loads):
    with Inspector.from_station("station", spare_mb=0) as inspector:
        release(0.52)
        assert seen(inspector) == "cap@2 OK"
        does("rollback --station station")
        assert seen(inspector) == "cap@1 NG"
    assert loads == ["cap@1", "cap@2", "cap@1"]


def known(station):
    read = station.journal
    return station.state, station.roster.revoked, read.records, read.damaged, read.newest


def test_following_reads_only_new_records_and_knows_what_a_full_reading_knows(running, monkeypatch):
    station = StationSnapshot(Path("station"))
    steps = (
        lambda: release(0.52),
        lambda: second_product("--standby"),
        lambda: does("rollback --station station"),
        lambda: does("revoke cap@2"),
        lambda: does(f"changeover lid --site {SITE}"),
    )
    for step in steps:
        old, before = station, known(station)
        step()
        with monkeypatch.context() as patch:
            read = []
            patch.setattr(journal, "_read", lambda p, r=journal._read, s=read: s.append(p) or r(p))
            station = old.followed()
        assert 0 < len(read) == station.journal.newest - old.journal.newest
        assert known(station) == known(StationSnapshot(Path("station")))
        assert known(old) == before  # A thread may still use it.


@pytest.mark.parametrize("harm", [os.remove, lambda path: path.write_text("")])
@pytest.mark.parametrize("from_the_end", [1, 2, 3])
def test_following_a_damaged_journal_knows_what_a_full_reading_knows(running, harm, from_the_end):
    station = StationSnapshot(Path("station"))
    release(0.52)
    does("rollback --station station")
    harm(sorted(Path("station/journal").glob("*.json"))[-from_the_end])
    assert known(station.followed()) == known(StationSnapshot(Path("station")))


def test_a_record_that_arrives_whole_later_is_read(running):
    """A copy or a restore may write the files of a journal in any order."""
    release(0.52)
    copy = Path(shutil.copytree("station", "copy"))
    second_product("--standby")
    does("rollback --station station")
    (copy / "journal" / max(Path("station/journal").glob("*.json")).name).touch()
    with Inspector.from_station(copy) as inspector:
        assert seen(inspector) == "cap@2 OK"
        shutil.copytree("station/journal", copy / "journal", dirs_exist_ok=True)
        assert seen(inspector) == "cap@1 NG"
