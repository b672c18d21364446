"""The files that a camera drops into a folder."""

import os
import shutil
import sys
import time
from pathlib import Path

import pytest

from inspkg.line.service.errors import AlreadyWatched
from inspkg.line.service.watching import arrivals, done_files, part_views, watcher
from inspkg.line.service.watching.scanning import Stamp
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
        with pytest.raises(AlreadyWatched), watching():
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
    monkeypatch.setattr(arrivals, "UNFINISHED_SECONDS", 0.2)
    with watching(), Path("camera/open.png").open("wb", buffering=0) as left_open:
        left_open.write(png(10))
        drop("cut.png", png(10)[:-30])
        drop("empty.png", b"")
        drop("frame.npy", b"pixels")
        drop("abandoned.png.tmp", png(10))
        assert [decision for _, decision in results(5)] == ["ERROR"] * 5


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
        monkeypatch.setattr(part_views, "PART_SECONDS", 0)
        assert results(5)[3:] == [("b-top.png", "OK"), ("", "ERROR")]


def test_a_lost_view_does_not_join_two_parts_with_one_name(two_views):
    def tray(seconds, view, level):
        path = drop(f"A1-{view}.{seconds:03}.png", png(level))
        os.utime(path, (began + seconds,) * 2)

    began = time.time()
    tray(0, "top", 10)  # Its side is lost.
    tray(10, "top", 200)
    tray(11, "side", 10)
    tray(21, "side", 200)  # Its top is lost.
    tray(30, "top", 10)
    tray(31, "side", 10)
    with watching():
        decisions = [decision for _, decision in results(8)]
    assert decisions == ["OK", "ERROR", "NG", "OK", "NG", "ERROR", "OK", "OK"]


def test_a_view_that_is_replaced_while_its_part_waits_is_an_error(two_views):
    with watching() as service:
        drop("a-top.png", png(200))
        drop("marker.png", png(10))
        results(1)
        drop("a-top.png", png(10))
        assert results(2)[1] == ("a-top.png", "ERROR")
        assert "replaced" in until(lambda: logged()[1]["error"])
        assert service.status()["counts"]["decisions"]["OK"] == 0


def test_a_moved_or_touched_file_is_not_new_but_other_bytes_are(running):
    with watching() as service:
        first = drop("day/a.bmp", png(10, "bmp"))
        results(1)
        os.utime(first, (1e9, 1e9))
        drop("b.png", png(10))
        results(2)
        first.parent.rename("camera/old")
        drop("c.png", png(10))
        results(3)
        Path("camera/old/a.bmp").unlink()
        drop("d.png", png(10))
        results(4)
        drop("next.tmp", png(200, "bmp"))
        os.utime("camera/next.tmp", (1e9, 1e9))  # a camera with no clock
        Path("camera/next.tmp").rename("camera/old/a.bmp")
        assert results(5)[1:] == [
            ("b.png", "OK"),
            ("c.png", "OK"),
            ("d.png", "OK"),
            ("a.bmp", "NG"),
        ]
        until(lambda: service.status()["last"]["image"] == "a.bmp")


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux allows such a name.")
def test_a_name_in_another_encoding_and_a_linked_folder(running):
    Path("elsewhere").mkdir()
    Path("elsewhere", os.fsdecode("양품.png".encode("cp949"))).write_bytes(png(10))
    with watching() as service:
        Path("camera/link").symlink_to("../elsewhere")
        assert until(lambda: service.status()["last"])["decision"] == "OK"
    with watching():
        drop("next.png", png(200))
        assert results(2)[1] == ("next.png", "NG")


def test_a_file_of_another_product_is_not_decided_after_a_restart(running):
    def drop_between_switches(name):
        time.sleep(0.05)  # The clock of files has coarse steps.
        drop(name, png(10))

    second_product("--standby")
    drop_between_switches("1 cap.png")
    does("changeover lid --station station")
    drop_between_switches("2 lid.png")
    does("changeover cap --station station")
    drop_between_switches("3 cap.png")
    with watching():
        assert [decision for _, decision in results(3)] == ["OK", "ERROR", "OK"]


def test_a_file_that_began_before_a_changeover_is_not_decided_after_it(running):
    second_product("--standby")
    with watching() as service:
        growing = drop("growing.png", png(10)[:-30])
        temporary = drop("renamed.png.tmp", png(10))
        drop("marker.png", png(10))
        results(1)
        service.switch("changeover", name="lid")
        growing.write_bytes(png(10))
        temporary.rename("camera/renamed.png")
        assert sorted(results(3)[1:]) == [("growing.png", "ERROR"), ("renamed.png", "ERROR")]
        drop("lid.png", png(10))
        assert results(4)[3] == ("lid.png", "OK")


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
    path.write_bytes(b'\n["half.png",[[1')
    done = done_files.DoneFiles(path)
    file = done_files.Done(Stamp(1, 2, 3), "hash")
    for name in "abcdef":
        done.add(name, file)
    done.forget_all_but([])
    assert len(done_files.DoneFiles(path).files) == 6
    done.forget_all_but(["f", "new"])
    assert done_files.DoneFiles(path).files == {"f": file}
