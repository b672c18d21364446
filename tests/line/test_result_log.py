"""The result log that a line writes."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from inspkg import Inspector
from inspkg_gates.logs.files import log_files
from inspkg_gates.logs.rows import LogOptions, read_logs
from plant import SITE, append, ask, says


def entries(path="logs", **options):
    return list(read_logs(log_files([path], LogOptions(**options)).logs, LogOptions(**options)))


def test_run_and_the_inspector_append_to_one_file(running):
    says("run --station station images/g10.png --log logs")
    with Inspector.from_station("station", log="logs") as inspector:
        inspector.inspect(np.full((12, 16), 200, np.uint8), saved_as="kept.png")
        inspector.inspect_part({"top": "images/d140.png", "side": b"junk"}, part='=1+1,"x\ny')
    found, package = entries(), ask("show cap@1")["sha256"]
    assert [(Path(e.image).name, e.part, e.view, e.decision) for e in found] == [
        ("g10.png", "", "", "OK"),
        ("kept.png", "", "", "NG"),
        ("d140.png", '=1+1,"x y', "top", "NG"),
        ("", '=1+1,"x y', "side", "ERROR"),
    ]
    assert {(e.site, e.package) for e in found} == {(SITE, package)}
    assert found[1].score == pytest.approx(200 / 255)
    with found[0].file.open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert (rows[2]["part"][0], float(rows[0]["ms"]) > 0) == ("'", True)


def test_a_torn_row_costs_that_row_alone(running):
    says("run --station station images --log logs")
    append(*Path("logs").glob("*.csv"), '2026-03-14T03:00:00+09:00,site,abc,"cut he')
    assert len(entries()) == 6
    says("run --station station images --log logs")
    assert len(entries()) == 12


def test_a_log_that_excel_has_saved_its_own_way_is_not_appended_to(running):
    says("run --station station images --log logs")
    (log,) = Path("logs").glob("*.csv")
    log.write_bytes(log.read_bytes().replace(b",", b";"))
    says("run --station station images --log logs")
    assert len(entries()) == 12


def test_a_log_that_fails_stops_nothing_and_catches_up(running, caplog):
    Path("logs").write_text("in the way")
    with Inspector.from_station("station", log="logs") as inspector:
        assert [inspector.inspect("images/d240.png").decision for _ in range(3)] == ["NG"] * 3
        assert caplog.text.count("not being logged") == 1
        Path("logs").unlink()
    assert len(entries()) == 3


LINE = """
import inspkg
inspector = inspkg.Inspector.from_station("station", log="logs")
while True:
    inspector.inspect("images/g10.png")
    print(".", end="", flush=True)
"""


def test_a_killed_line_program_has_logged_every_result_that_it_gave(running):
    with subprocess.Popen([sys.executable, "-c", LINE], stdout=subprocess.PIPE) as line:
        given = len(line.stdout.read(50))
        line.kill()
        given += len(line.stdout.read())
    assert given <= len(entries()) <= given + 1
