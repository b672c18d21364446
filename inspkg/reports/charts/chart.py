"""The one kind of chart: two axes, and the shapes that are drawn between them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Generic, Self

from inspkg.reports.charts.axes import Axis, NumberAxis, Value

SERIES_COLORS = 6  # chart.css has the styles series-0 to series-5

# The margins around the plot. All lengths are in the units of the SVG drawing.
_LEFT = 52
_RIGHT = 18
_TOP = 20
_BOTTOM = 26
_AXIS_LABEL_HEIGHT = 16
_NARROWEST_BOX = 2
_LETTER_WIDTH = 8
_BOX_PADDING = 12
_PHONE_WIDTH = 340


@dataclass(frozen=True)
class Shape:
    """One thing on a chart, at points in the units of the drawing."""

    style: str  # a class in chart.css
    points: Sequence[tuple[float, float]]
    label: str = ""
    tooltip: str = ""
    label_choices: Sequence[str] = ()  # of a box, with the longest first


@dataclass
class Chart(Generic[Value]):
    """A chart with numbers or times from left to right, and numbers from bottom to top.

    The `add_` methods take values of the axes, and place them in the drawing.
    """

    title: str
    x: Axis[Value]
    y: NumberAxis
    height: int
    width: int = 1100
    boxes: list[Shape] = field(default_factory=list)
    lines: list[Shape] = field(default_factory=list)
    dots: list[Shape] = field(default_factory=list)
    rules: list[Shape] = field(default_factory=list)
    events: list[Shape] = field(default_factory=list)

    left = _LEFT
    top = _TOP

    @property
    def right(self) -> float:
        """Return the right edge of the plot."""
        return self.width - _RIGHT

    @property
    def bottom(self) -> float:
        """Return the lower edge of the plot."""
        return self.height - _BOTTOM - (_AXIS_LABEL_HEIGHT if self.x.label else 0)

    @property
    def legend(self) -> dict[str, str]:
        """Return the style of each label that the legend shows."""
        return {shape.label: shape.style for shape in (*self.lines, *self.events) if shape.label}

    @property
    def x_ticks(self) -> list[tuple[Value, str]]:
        """Return as many ticks of the x axis as have room for their text."""
        ticks = self.x.ticks()
        needed = sum(_LETTER_WIDTH * len(text) for _, text in ticks)
        return ticks[:: 1 + int(needed // (self.right - self.left))]

    def for_phone(self) -> Self | None:
        """Return a narrow copy, whose text stays readable on a phone. A small chart needs none."""
        if self.width <= _PHONE_WIDTH:
            return None
        scale = (_PHONE_WIDTH - _LEFT - _RIGHT) / (self.right - self.left)

        def narrowed(shapes: list[Shape]) -> list[Shape]:
            return [
                replace(s, points=[(round(_LEFT + (x - _LEFT) * scale, 1), y) for x, y in s.points])
                for s in shapes
            ]

        return replace(
            self,
            width=_PHONE_WIDTH,
            boxes=list(map(_with_label, narrowed(self.boxes))),
            lines=narrowed(self.lines),
            dots=narrowed(self.dots),
            rules=narrowed(self.rules),
            events=narrowed(self.events),
        )

    def place_x(self, value: Value) -> float:
        """Return the place in the drawing of a value of the x axis."""
        return round(self.left + self.x.share(value) * (self.right - self.left), 1)

    def place_y(self, value: float) -> float:
        """Return the place in the drawing of a value of the y axis."""
        return round(self.bottom - self.y.share(value) * (self.bottom - self.top), 1)

    def add_box(
        self,
        style: str,
        *,
        x: tuple[Value, Value],
        y: tuple[float, float],
        labels: Sequence[str] = (),
        tooltip: str = "",
    ) -> None:
        """Fill a range of x and a range of y. The box shows the first label that fits in it."""
        left = self.place_x(x[0])
        right = max(self.place_x(x[1]), left + _NARROWEST_BOX)
        corners = [(left, self.place_y(y[1])), (right, self.place_y(y[0]))]
        self.boxes.append(_with_label(Shape(style, corners, tooltip=tooltip, label_choices=labels)))

    def add_line(self, style: str, values: Iterable[tuple[Value, float]], label: str = "") -> None:
        """Join pairs of x and y with a line. The label goes in the legend."""
        points = ((self.place_x(x), self.place_y(y)) for x, y in values)
        # A curve over a million scores has only some hundred different points.
        without_repeats = [point for point, _ in groupby(points)]
        self.lines.append(Shape(style, without_repeats, label=label))

    def add_dot(self, style: str, x: Value, y: float, tooltip: str = "") -> None:
        """Put a dot at one pair of x and y."""
        self.dots.append(Shape(style, [(self.place_x(x), self.place_y(y))], tooltip=tooltip))

    def add_rule(self, x: Value, label: str) -> None:
        """Mark a value of x with a vertical line that has its label beside it."""
        self.rules.append(Shape("rule", [(self.place_x(x), self.top)], label=label))

    def add_event(self, style: str, x: Value, label: str, tooltip: str) -> None:
        """Mark a value of x with a vertical line and an arrow. The label goes in the legend."""
        point = (self.place_x(x), self.top)
        self.events.append(Shape(style, [point], label=label, tooltip=tooltip))


def _with_label(box: Shape) -> Shape:
    """Give a box the first of its labels that fits in it."""
    (left, _), (right, _) = box.points
    room = right - left - _BOX_PADDING
    fitting = (label for label in box.label_choices if _LETTER_WIDTH * len(label) < room)
    return replace(box, label=next(fitting, ""))
