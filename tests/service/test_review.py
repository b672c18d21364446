"""The queue of REVIEW parts, and the way of its verdicts into a set."""

import shutil
import threading
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

from inspkg.line.service.page.review import collector, folder, open_parts, queue
from inspkg_packager.base import disk
from plant import SITE, ask, does, rows
from services import until
from station_service import give_cap_two_views, png, serving_station

FOLDER = Path("station/review/cap")
TABLE = FOLDER / "feedback.csv"


def run_with_review():
    """The levels from 115 to 137 are REVIEW."""
    does("threshold set cap reject=0.54 review=0.45")
    does("export cap")
    does(f"site add {SITE} --dir station")
    does(f"apply cap@1 --site {SITE}")


@pytest.fixture
def reviewing(prepared, monkeypatch):
    monkeypatch.setattr(collector, "_FLUSH_SECONDS", 0.05)
    run_with_review()


def state(service):
    return service.call("GET", "/page/state")


def wait_for(service, waiting):
    until(lambda: state(service)["waiting"] == waiting)


def judge(service, label, by="Kim"):
    part = until(lambda: service.call("GET", "/page/review")["waiting"])
    service.call("POST", "/page/review/judge", json={"id": part["id"], "label": label, "by": by})
    return part


def judged_in_figures():
    review = ask(f"feedback figures cap {TABLE} station/logs")["by_decision"]["REVIEW"]
    return review["parts"], review["good"]["count"], review["defective"]["count"]


def test_verdicts_survive_a_restart_and_reach_the_golden_set(reviewing, monkeypatch):
    # The queue may read the clock in a later second than the log.
    def described_late(arrivals):
        part, frames = described(arrivals)
        late = [replace(view, time=view.time + timedelta(seconds=1)) for view in part.views]
        return replace(part, views=late), frames

    described = collector.described
    monkeypatch.setattr(collector, "described", described_late)
    bgr = np.random.default_rng(0).integers((100, 110, 120), 140, (12, 16, 3), np.uint8)
    with serving_station() as service:
        service.inspect(bgr.tobytes(), "width=16&height=12&pixels=bgr8&part=%3D7")
        for level in (10, 120, 200, 130):
            service.inspect(png(level, "bmp"))
    with serving_station() as service:
        assert state(service)["waiting"] == 3
        first = judge(service, "defective", by="=김")
        again = {"id": first["id"], "label": "good", "by": "Lee"}
        assert (
            service.call("POST", "/page/review/judge", 409, json=again)["type"] == "AlreadyJudged"
        )
        judge(service, "good")
        mistake = judge(service, "good")
        service.call("POST", "/page/review/undo", json={"id": mistake["id"]})
        assert service.call("GET", "/page/review")["waiting"] == mistake

    raw, file = sorted(FOLDER.glob("*.0.*"))[:2]
    assert np.array_equal(Image.open(raw), bgr[..., ::-1])
    assert file.read_bytes() == png(120, "bmp")
    assert [(row["by"], bool(row["judged_at"])) for row in rows(TABLE)] == [
        ("'=김", True),
        ("Kim", True),
    ]
    assert judged_in_figures() == (3, 1, 1)
    copy = shutil.copytree(FOLDER, "stick")
    added = ask(f"feedback add cap {copy}/feedback.csv --to golden", why="from the line")
    assert (added["good"], added["defective"]) == (1, 1)


def test_the_views_of_a_part_stay_together_however_they_arrive(prepared, monkeypatch):
    give_cap_two_views()
    run_with_review()
    with serving_station() as service:
        service.part({"top": png(11), "side": png(120)}, "part=tray1")
        for part, view, level in [
            ("tray1", "top", 12),
            ("tray2", "top", 121),
            ("tray2", "side", 200),  # This part is NG, so nobody needs to judge it.
            ("tray1", "side", 122),
        ]:
            service.inspect(png(level), f"part={part}&view={view}")
        wait_for(service, 2)
        judge(service, "defective")
        judge(service, "good")
        monkeypatch.setattr(open_parts, "PAUSE_SECONDS", 0)
        service.inspect(png(123), "part=alone&view=top")
        wait_for(service, 1)
    assert [(row["part"], row["view"], row["verdict"]) for row in rows(TABLE)] == [
        ("tray1", "side", "defective"),
        ("tray1", "top", ""),
        ("tray1 (2)", "side", "good"),
        ("tray1 (2)", "top", "good"),
    ]
    assert judged_in_figures() == (3, 1, 1)
    added = ask(f"feedback add cap {TABLE} --to golden", why="from the line")
    assert (added["good"], added["defective"]) == (2, 2)


def test_the_queue_keeps_its_limits_and_counts_what_it_drops(reviewing, monkeypatch):
    def send(level, *, not_kept):
        assert service.inspect(png(level))["decision"] == "REVIEW"
        until(lambda: (state(service)["losses"] or {}).get("not_kept") == not_kept)

    monkeypatch.setattr(queue, "MOST_WAITING", 2)
    monkeypatch.setattr(queue, "MOST_PARTS", 2)
    with serving_station() as service:
        service.inspect(png(120))
        service.inspect(png(121))
        send(122, not_kept=1)
        judge(service, "good")
        with monkeypatch.context() as patch:
            patch.setattr(queue, "LEAST_FREE_BYTES", 10**18)
            send(123, not_kept=2)
        with monkeypatch.context() as patch:
            patch.setattr(queue, "MOST_BYTES", len(png(121)) + 1)
            send(124, not_kept=3)
        assert state(service)["losses"]["deleted"] == 0  # It would not have made enough room.
        service.inspect(png(125))
    assert [path.read_bytes() for path in sorted(FOLDER.glob("*.png"))] == [png(121), png(125)]
    assert not TABLE.exists()
    older = ask("feedback figures cap", FOLDER / "older-verdicts.csv", "station/logs")
    assert older["by_decision"]["REVIEW"]["good"]["count"] == 1
    with serving_station() as service:
        losses = state(service)["losses"]
    assert (losses["not_kept"], losses["deleted"]) == (3, 1)


def test_neither_a_stalled_disk_nor_an_open_table_stops_the_work(reviewing, monkeypatch):
    def write(path, data):
        if path.name == TABLE.name and is_open_in_excel:
            raise PermissionError(13, "Access is denied")
        has_stalled.set()
        disk_works.wait(90)
        real_write(path, data)

    real_write = disk.write
    is_open_in_excel = True
    has_stalled = threading.Event()
    disk_works = threading.Event()
    monkeypatch.setattr(collector, "MOST_BYTES", 1)
    with serving_station() as service:
        monkeypatch.setattr(disk, "write", write)
        service.inspect(png(120))
        assert has_stalled.wait(90)
        assert [service.inspect(png(level))["decision"] for level in (121, 122)] == ["REVIEW"] * 2
        assert state(service)["losses"]["not_kept"] == 1
        disk_works.set()
        judge(service, "good")
        assert "denied" in until(lambda: state(service)["review_fault"])
        is_open_in_excel = False
        until(lambda: not state(service)["review_fault"])
        assert [row["verdict"] for row in rows(TABLE)] == ["good"]


def test_missing_and_damaged_files_take_only_their_own_part(reviewing, monkeypatch):
    with serving_station() as service:
        for level in range(120, 124):
            service.inspect(png(level))
    records = sorted(FOLDER.glob("*.json"))
    frames = sorted(FOLDER.glob("*.png"))
    records[0].write_text("{")
    records[1].unlink()
    frames[2].unlink()
    monkeypatch.setattr(folder, "_ABANDONED_SECONDS", -60)
    with serving_station() as service:
        assert state(service)["waiting"] == 1
        assert judge(service, "good")["id"] == records[3].stem
    assert sorted(FOLDER.glob("*.png")) == [frames[0], frames[3]]
