"""The files that a camera drops into a folder."""

import os
import shutil
from pathlib import Path

import pytest

from inspkg.line.service.watching import arrivals, done_files, watcher
from inspkg.line.service.watching.scanning import Stamp
from inspkg_packager.base.locks import LockHeld
from plant import does, second_product
from services import until
from station_service import logged, png, serving_station


def watching():
    Path("camera").mkdir(exist_ok=True)
    return serving_station(watch=Path("camera").absolute())


def drop(name, data):
    path = Path("camera", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def results(count):
    until(lambda: len(logged()) >= count)
    return [(Path(row["image"]).name, row["decision"]) for row in logged()]


def test_each_file_once_also_across_a_restart(running):
    for name in ("Thumbs.db", "notes.txt", ".hidden.png"):
        drop(name, b"text")
    drop("day 1/양품.png", png(10))
    with watching():
        results(1)
        drop("b.png", png(200))
        results(2)
        drop("b.png", png(20, "bmp"))
        results(3)
    drop("c.png", png(30))
    with watching() as service:
        found = results(4)
        assert service.status()["last"]["counter"] == 1
        with pytest.raises(LockHeld), watching():
            pass
    assert found == [("양품.png", "OK"), ("b.png", "NG"), ("b.png", "OK"), ("c.png", "OK")]
    assert Path("camera/b.png").exists()


def test_a_file_is_inspected_only_when_it_is_whole(running):
    whole = png(200, "bmp")
    with watching(), Path("camera/sized.bmp").open("wb", buffering=0) as sized:
        sized.write(png(20, "bmp"))  # It has its full size, and would pass.
        cut = drop("cut.png", png(200)[:-30])
        temporary = drop("renamed.png.tmp", png(200))
        drop("first.png", png(10))
        assert results(1) == [("first.png", "OK")]
        sized.seek(0)
        sized.write(whole)
        sized.close()
        cut.write_bytes(png(200))
        temporary.rename("camera/renamed.png")
        found = sorted(results(4)[1:])
    assert found == [("cut.png", "NG"), ("renamed.png", "NG"), ("sized.bmp", "NG")]


def test_a_file_that_never_becomes_whole_is_an_error(running, monkeypatch):
    monkeypatch.setattr(arrivals, "BROKEN_SECONDS", 0.2)
    monkeypatch.setattr(arrivals, "OPEN_SECONDS", 0.2)
    with watching(), Path("camera/open.png").open("wb", buffering=0) as left_open:
        left_open.write(png(10))
        drop("cut.png", png(10)[:-30])
        drop("empty.png", b"")
        drop("frame.npy", b"pixels")
        assert [decision for _, decision in results(4)] == ["ERROR"] * 4


def test_the_views_of_a_part_wait_for_each_other(two_views, monkeypatch):
    with watching() as service:
        drop("top/a-top.png", png(200))
        drop("b-top.png", png(10))
        drop("nameless.png", png(10))
        assert results(1) == [("nameless.png", "ERROR")]
    with watching() as service:
        drop("side/a-side.png", png(10))
        assert sorted(results(3)[1:]) == [("a-side.png", "OK"), ("a-top.png", "NG")]
        until(lambda: service.status()["last"])
        assert service.status()["last"]["decision"] == "NG"
        monkeypatch.setattr(watcher, "PART_SECONDS", 0)
        assert results(5)[3:] == [("b-top.png", "OK"), ("", "ERROR")]


def test_a_file_of_the_product_before_is_not_decided_by_the_next(running):
    second_product("--standby")
    with watching():
        drop("first.png", png(10))
        results(1)
    drop("a cap.png", png(10))
    does("changeover lid --station station")
    lid = drop("a lid.png", png(10))
    os.utime(lid, (lid.stat().st_mtime + 1,) * 2)  # A file's clock has coarse steps.
    with watching():
        assert results(3)[1:] == [("a cap.png", "ERROR"), ("a lid.png", "OK")]


def test_a_lost_folder_makes_the_service_not_ready_until_it_is_back(running, monkeypatch):
    monkeypatch.setattr(watcher, "_ROUND_SECONDS", 0.2)
    with watching() as service:
        shutil.rmtree("camera")
        until(lambda: not service.status()["ready"])
        assert "camera cannot be watched" in service.status()["why"]
        drop("a.png", png(10))
        assert results(1) == [("a.png", "OK")]
        until(lambda: service.status()["ready"])


def test_the_list_of_done_files_stays_short_and_survives_half_a_line(monkeypatch):
    monkeypatch.setattr(done_files, "_MOST_OUTDATED_LINES", 3)
    path = Path("done.jsonl")
    path.write_bytes(b'\n"cap"\n["half.png",[1')
    done = done_files.DoneFiles(path)
    for name in "abcdef":
        done.add(name, Stamp(1, 2))
    done.forget_all_but([])
    assert len(done_files.DoneFiles(path).stamps) == 6
    done.forget_all_but(["f", "new"])
    again = done_files.DoneFiles(path)
    assert (again.inspection, again.stamps) == ("cap", {"f": (1, 2)})
