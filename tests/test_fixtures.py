"""What was stored in format 1 opens, whole."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from inspkg import Inspector
from inspkg_packager.station.folder import Station
from plant import SITE, ask, says


@pytest.fixture(autouse=True)
def format_1(own_folder, monkeypatch):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/format-1", ".", dirs_exist_ok=True)
    monkeypatch.setenv("INSPKG_REGISTRY", "registry")


def test_the_package():
    shown = ask("show cap-2.inspkg --key admin.pem --report report.html")
    assert (shown["format"], shown["version"], shown["gate"]["images"]) == (1, 2, 6)
    with Inspector.from_package("cap-2.inspkg", "admin.pem") as inspector:
        assert inspector.inspect(np.full((8, 8), 126, np.uint8)).decision == "NG"


def test_the_registry():
    audit = ask("audit")
    assert (audit["passed"], audit["head"]) == (
        True,
        ask("audit --ledger ledger.jsonl --key admin.pem")["head"],
    )
    assert len(ask("history")) == audit["entries"]
    assert [c["reason"] for c in ask("threshold history")] == [
        "From training",
        "Version 1",
        "Midway",
        "Stricter",
    ]
    assert [(row["site"], row["version"]) for row in ask("status")] == [(SITE, 2)]
    standing = ask("show cap@3 --report report.html")["standing"]
    assert (standing["approvals"][0]["name"], standing["revoked"]) == ("quality", "Too strict")
    assert [row["set"] for row in ask("dataset list cap")] == ["golden", "training"]
    assert "0.4" in says("diff cap@1 cap@3")


def test_the_station():
    station = Station(Path("station"))
    assert station.pointer.current
    releases = {release for record in station.journal.records for release in record.releases}
    assert sorted(station.verify(release).manifest.version for release in releases) == [1, 2, 3]
    assert [str(release) for release in station.state.restorable("cap")] == ["cap@1"]
    assert ask("receipts", *Path("station/journal").iterdir())[0]["new"] == 0
    with Inspector.from_station("station") as inspector:
        assert inspector.release.version == 2
