"""Reading the result logs of other software, and counting their rows."""

from datetime import datetime, time
from pathlib import Path

import openpyxl
import pytest

from inspkg import BadInput, TableOptions
from inspkg.cli import hints
from inspkg_gates.drift.summaries import summarize
from inspkg_gates.errors import ErrorInGuessedText
from inspkg_gates.logs.files import log_files
from inspkg_gates.logs.rows import LogOptions, read_logs


def entries(path, **options):
    return list(read_logs(log_files([path], LogOptions(**options)).logs, LogOptions(**options)))


def written(text, encoding="utf-8"):
    Path("log.csv").write_bytes(text.encode(encoding))
    return "log.csv"


@pytest.mark.parametrize(
    ("text", "encoding", "options"),
    [
        ("Timestamp,Result,Anomaly Score\n2026-03-14T03:05:00,NG,0.5\n", "utf-8", {}),
        ("Line 2\r\nDate;Time;Score;Decision\r\n14.03.2026;3:05:00;0,5;NIO", "utf-16", {}),
        ("time\tscore\tdecision\n2026/3/14 03:05\t0.5\tFail\n", "utf-8-sig", {}),
        (
            "time,score,decision\n2026. 3. 14. 03:05,0.5,불량\n",
            "cp949",
            {"table": TableOptions(encoding="cp949")},
        ),
        (
            "time,score,decision\n3/14/2026 3:05 AM,.5,1\n",
            "ascii",
            {"time_format": "%m/%d/%Y %I:%M %p", "table": TableOptions(defective=["1"])},
        ),
        (
            "Zeit;Wert;score;Urteil\n2026-03-14 03:05;0,5;99;NOK\n",
            "cp1252",
            {"columns": {"time": "Zeit", "score": "Wert", "decision": "Urteil"}},
        ),
    ],
)
def test_other_softwares_logs(text, encoding, options):
    (entry,) = entries(written(text, encoding), **options)
    assert (entry.time.isoformat(), entry.score, entry.decision) == (
        "2026-03-14T03:05:00",
        0.5,
        "NG",
    )


def test_a_workbook_with_excels_own_dates():
    book, moment = openpyxl.Workbook(), datetime.fromisoformat("2026-03-14 03:05")
    for row in (["date", "time", "score"], [moment.date(), moment.time(), 0.5]):
        book.active.append(row)
    book.save("log.xlsx")
    assert entries("log.xlsx")[0].time == moment


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
def test_a_log_longer_than_the_sample_that_tells_its_encoding(encoding):
    rows = "".join(f"{'x' * 200}{n}.png,0.25\n" for n in range(6000))
    found = entries(written(f"image,score\n{rows}끝.png,0.5\n", encoding))
    assert (len(found), found[-1].image) == (6001, "끝.png")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,score\n3/4/2026 03:05,0.5\n", "--time-format"),
        ("time,score\n,0.5\n", "row 2"),
        ("score,decision\n0.5,1\n", "ambiguous"),
        ("score\n12 %\n", "not a plain"),
        ("part,score\n1,0.5\n2,0.5\n1,0.5\n", "on its tray"),
        ("scores\n0.5\n", "no header row"),
        ("score,parts\n0.5,7\n", "would not be used"),
        ("part,score\n" + "cap-38mm,0.5\n" * 1001, "--column part="),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_unclear_is_refused(text, message):
    with pytest.raises(BadInput) as raised:
        entries(written(text))
    assert message in hints.describe(raised.value)


def test_a_log_that_is_too_short_to_show_its_code_page_is_refused():
    log = written("time,score,decision\n2026. 3. 14. 03:05,0.5,불량\n", "cp949")
    with pytest.raises(ErrorInGuessedText):
        entries(log)


def test_parts_shifts_and_defects_are_counted():
    log = """time,part,view,score,decision,defect
2026-03-14 23:50,7,top,0.1,OK,
2026-03-14 23:50,7,side,0.9,NG,chip
2026-03-14 23:51,7,top,0.2,OK,
2026-03-14 23:51,7,side,0.3,OK,
2026-03-15 05:59,8,top,0.8,NG,chip
2026-03-15 05:59,8,side,0.7,NG,chip
2026-03-15 06:00,9,top,,ERROR,
"""
    night, morning = summarize(entries(written(log)), [time(22), time(6)])
    assert (str(night.day), night.shift, night.unit) == ("2026-03-14", "22:00", "part")
    assert (night.decisions, night.defects, night.scores.count) == (
        {"OK": 1, "NG": 2},
        {"chip": 2},
        6,
    )
    assert (str(morning.day), morning.decisions, morning.scores.count) == (
        "2026-03-15",
        {"ERROR": 1},
        0,
    )


@pytest.mark.parametrize(
    "times",
    [
        ("01/04/2026 15:05", "14/03/2026 00:05"),
        ("4/1/2026 3:05:00 PM", "3/14/2026 12:05 am"),
        ("2026-04-01 오후 3:05:00", "2026. 3. 14. 오전 12:05"),
        ("2026/4/1 下午 03:05", "2026/3/14 上午 12:05"),
        ("1 Apr 2026 15:05", "14-Mar-2026 0:05"),
        ("April 1, 2026, 3:05\u202fPM", "Mar. 14 2026 00:05"),
        ("46113.6284722222", "46095,0034722222"),
    ],
)
def test_dates_that_have_only_one_meaning_need_no_format(times):
    rows = entries(written("time;score\n" + "".join(f"{text};1\n" for text in times)))
    assert [f"{row.time}" for row in rows] == ["2026-04-01 15:05:00", "2026-03-14 00:05:00"]


@pytest.mark.parametrize("other", ["02/04/2026", "14/03/2026,1\n03/15/2026"])
def test_a_date_is_refused_if_the_file_shows_no_order_or_both(other):
    with pytest.raises(BadInput, match="more than one way"):
        entries(written(f"time,score\n01/04/2026,1\n{other},1\n"))


def test_the_start_of_a_long_log_shows_how_its_later_numbers_are_written():
    start = "part;score\n" + "".join(f"p{number};0,5\n" for number in range(5000))
    assert entries(written(start + "last;12,345\n"))[-1].score == 12.345
    with pytest.raises(BadInput, match=r"row 5002: the score '12\.345' is unclear"):
        entries(written(start + "last;12.345\n"))


def test_the_logs_of_two_cameras_are_joined_into_parts():
    for view in ("top", "side"):
        rows = "".join(f"p{number},{view},0.5\n" for number in range(19_000))
        Path(f"{view}.csv").write_text(f"part,view,score\n{rows}")
    rows = read_logs([Path("top.csv"), Path("side.csv")], LogOptions())
    assert len({row.item for row in rows}) == 19_000
