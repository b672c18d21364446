"""The layout of charts, with number axes and time axes."""

from datetime import datetime, timedelta

import pytest

from inspkg.reports.charts.axes import NumberAxis, TimeAxis
from inspkg.reports.charts.chart import Chart

MIDNIGHT = datetime(2026, 1, 10).astimezone()


@pytest.mark.parametrize(
    ("low", "high", "ticks"),
    [
        (0, 1, "0 0.2 0.4 0.6 0.8 1"),
        (0.48, 0.53, "0.48 0.49 0.5 0.51 0.52 0.53"),
        (-7, 9, "-5 0 5"),
    ],
)
def test_a_number_axis_has_round_ticks(low, high, ticks):
    assert [text for _, text in NumberAxis(low, high).ticks()] == ticks.split()


@pytest.mark.parametrize(
    ("length", "first", "last"),
    [
        (timedelta(seconds=30), "05:10:00", "05:10:30"),
        (timedelta(hours=7), "01-10 06:00", "01-10 12:00"),
        (timedelta(days=8), "2026-01-11", "2026-01-18"),
    ],
)
def test_a_time_axis_has_round_ticks_inside_its_range(length, first, last):
    start = MIDNIGHT + timedelta(hours=5, minutes=10)
    ticks = [text for _, text in TimeAxis(start, start + length).ticks()]
    assert (ticks[0], ticks[-1]) == (first, last)


def test_both_kinds_of_axis_fill_the_plot():
    next_day = MIDNIGHT + timedelta(days=1)
    for axis, ends in (
        (NumberAxis(2, 4), (2, 4)),
        (TimeAxis(MIDNIGHT, next_day), (MIDNIGHT, next_day)),
    ):
        chart = Chart("A chart", x=axis, y=NumberAxis(0, 10), height=200)
        chart.add_line("curve", [(ends[0], 0), (ends[0], 0), (ends[1], 10)])
        assert chart.lines[0].points == [(chart.left, chart.bottom), (chart.right, chart.top)]


def test_a_box_shows_the_first_label_that_fits():
    chart = Chart("A chart", x=NumberAxis(0, 100), y=NumberAxis(0, 1), height=100)
    for end in (50, 4, 0):
        chart.add_box("past", x=(0, end), y=(0, 1), labels=("cap-top@2", "@2"))
    assert [box.label for box in chart.boxes] == ["cap-top@2", "@2", ""]
    (left, _), (right, _) = chart.boxes[-1].points
    assert right > left
