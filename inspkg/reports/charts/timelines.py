"""Charts of recorded history: the values of thresholds, and the packages that ran at a site."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import groupby

from inspkg.reports.charts.axes import NumberAxis, TimeAxis
from inspkg.reports.charts.chart import SERIES_COLORS, Chart
from inspkg_packager.base.references import Release
from inspkg_packager.base.times import when
from inspkg_packager.protocol.records import Record, RolledBack
from inspkg_registry.views.threshold_history import ThresholdChange

_ROW_HEIGHT = 40
_ROW_GAP = 0.2  # of a row's height
_MARGINS_HEIGHT = 46
_SCORES = ("reject", "review")  # Limits have other units.


def threshold_timeline(changes: Sequence[ThresholdChange]) -> Chart[datetime] | None:
    """Chart the common thresholds for scores: `reject`, `review` and those of each class."""
    common = (change for change in changes if not change.site)
    drawn = [change for change in common if any(name.startswith(_SCORES) for name in change.names)]
    if not drawn:
        return None
    names = sorted({name for change in drawn for name in change.new if name.startswith(_SCORES)})
    values = [change.new[name] for change in drawn for name in names if name in change.new]
    margin = max((max(values) - min(values)) / 6, abs(max(values)) / 50, 1e-6)
    time_axis = _until_now(change.time for change in drawn)
    chart = Chart[datetime](
        title="Common threshold values in the registry",
        x=time_axis,
        y=NumberAxis(min(values) - margin, max(values) + margin),
        height=300,
    )
    ends = [*(change.time for change in drawn[1:]), time_axis.last]
    steps = list(zip(drawn, ends, strict=True))
    for number, name in enumerate(names):
        _add_threshold(chart, name, f"series-{number % SERIES_COLORS}", steps)
    return chart


def _add_threshold(
    chart: Chart[datetime], name: str, style: str, steps: list[tuple[ThresholdChange, datetime]]
) -> None:
    """Draw one threshold. Its line has a gap for each time in which it was not set."""
    for is_set, run in groupby(steps, lambda step: name in step[0].new):
        if not is_set:
            continue
        points = []
        for change, end in run:
            value = change.new[name]
            points += [(change.time, value), (end, value)]
            if name in change.names:
                tooltip = f"{name}={value:g}, set by {change.who}: {change.reason}"
                chart.add_dot(style, change.time, value, tooltip)
        chart.add_line(style, points, name)


def package_timeline(records: Sequence[Record]) -> Chart[datetime] | None:
    """Chart a site's journal: a row for each inspection, and a box for each run of a package."""
    switches = [record for record in records if record.active]
    if not switches:
        return None
    rows = list(dict.fromkeys(each.inspection for record in switches for each in record.releases))
    time_axis = _until_now(record.time for record in switches)
    chart = Chart[datetime](
        title="Packages that ran at this site",
        x=time_axis,
        y=NumberAxis(0, len(rows), has_ticks=False),
        height=_ROW_HEIGHT * len(rows) + _MARGINS_HEIGHT,
    )

    def add_run(release: Release, start: datetime, end: datetime, style: str) -> None:
        top = len(rows) - rows.index(release.inspection)
        chart.add_box(
            style,
            x=(start, end),
            y=(top - 1 + _ROW_GAP, top),
            labels=(str(release), f"@{release.version}"),
            tooltip=f"{release} from {when(start)}",
        )

    running_since: dict[Release, datetime] = {}
    for record in records:
        rolled_back: Sequence[Release] = ()
        if isinstance(record.act, RolledBack):
            rolled_back = record.act.rolled_back
            tooltip = f"{when(record.time)} {record.who}: {record.act.reason}"
            chart.add_event("rollback", record.time, "rollback", tooltip)
        for release, start in running_since.items():
            if release not in record.releases:
                style = "rolled-back" if release in rolled_back else "past"
                add_run(release, start, record.time, style)
        running_since = {each: running_since.get(each, record.time) for each in record.releases}
    for release, start in running_since.items():
        add_run(release, start, time_axis.last, "current")
    return chart


def _until_now(times: Iterable[datetime]) -> TimeAxis:
    """Return an axis that ends a little after now, so that the newest change can be seen."""
    known = [*times, datetime.now(UTC)]
    return TimeAxis(min(known), max(known) + (max(known) - min(known)) / 20)
