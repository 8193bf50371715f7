"""Line, scatter and bar plots and a matrix, as inline SVG."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from yolokit.core.arrays import Floats, Integers
from yolokit.reports.page import Html, join, tag

Series: TypeAlias = Mapping[str, tuple[ArrayLike, ArrayLike]]
"""Each name's x values and y values."""
Range: TypeAlias = tuple[float, float]

COLORS = (
    "#2f6fde", "#e8710a", "#1e9e6a", "#d6409f", "#8a63d2",
    "#12a5bd", "#b8960c", "#d64545", "#7a8699", "#7cb518",
)  # fmt: skip
_WIDTH, _HEIGHT = 520, 320
_LEFT, _RIGHT, _TOP, _BOTTOM = 58, _WIDTH - 16, 10, _HEIGHT - 42
_MAX_POINTS = 1500  # of a series: more would only make the file larger
_MAX_LABEL = 22


@dataclass(frozen=True)
class _Axis:
    ticks: Floats
    start: float
    end: float

    @classmethod
    def covering(cls, values: Floats, limits: Range | None, start: float, end: float) -> Self:
        low, high = limits or ((values.min(), values.max()) if len(values) else (0, 1))
        span = (high - low) or abs(high) or 1
        unit = 10 ** math.floor(math.log10(span / 5))
        step = next(unit * m for m in (1, 2, 5, 10) if unit * m >= span / 6)
        first = math.floor(low / step + 1e-9)
        last = max(math.ceil(high / step - 1e-9), first + 1)
        return cls(np.arange(first, last + 1) * float(step), start, end)

    def place(self, values: Floats) -> list[float]:
        return np.interp(values, self.ticks[[0, -1]], [self.start, self.end]).round(1).tolist()


def line_plot(
    title: str,
    series: Series,
    x_label: str,
    y_label: str,
    *,
    x_range: Range | None = None,
    y_range: Range | None = None,
    dot_sizes: Sequence[float] | None = None,
) -> Html:
    """A line for each series, or with `dot_sizes` its dots. NaN and infinity are skipped."""
    points = [_finite_points(*pair) for pair in series.values()]
    xs, ys = np.concatenate([np.empty((0, 2)), *points]).T
    x_axis = _Axis.covering(xs, x_range, _LEFT, _RIGHT)
    y_axis = _Axis.covering(ys, y_range, _BOTTOM, _TOP)
    marks = [
        _mark(
            name, list(zip(x_axis.place(xy[:, 0]), y_axis.place(xy[:, 1]), strict=True)), color, dot
        )
        for name, xy, color, dot in zip(series, points, cycle(COLORS), cycle(dot_sizes or [0.0]))
    ]
    content = [_frame(x_axis, y_axis, x_label, y_label), *marks]
    return _figure(title, (_WIDTH, _HEIGHT), content, list(series))


def _finite_points(xs: ArrayLike, ys: ArrayLike) -> Floats:
    points = np.column_stack([np.asarray(xs, float), np.asarray(ys, float)])
    points = points[np.isfinite(points).all(axis=1)]
    return points[
        np.linspace(0, len(points) - 1, min(len(points), _MAX_POINTS)).round().astype(int)
    ]


def _mark(name: str, points: list[tuple[float, float]], color: str, dot_size: float) -> Html:
    """A dot is a stroke of no length with round ends."""
    dot_size = dot_size or (6 if len(points) == 1 else 0)
    steps = [f"{x:g} {y:g}" for x, y in points]
    path = "".join(f"M{step}h0" for step in steps) if dot_size else "M" + "L".join(steps)
    return tag(
        "path",
        tag("title", name),
        d=path if points else None,
        fill="none",
        stroke=color,
        stroke_width=dot_size or 2,
        stroke_opacity=0.45 if 0 < dot_size < 6 else None,
        stroke_linecap="round",
        stroke_linejoin="round",
    )


def _frame(x_axis: _Axis, y_axis: _Axis, x_label: str, y_label: str) -> Html:
    parts = []
    for tick, x in zip(x_axis.ticks, x_axis.place(x_axis.ticks), strict=True):
        parts.append(tag("line", x1=x, x2=x, y1=_TOP, y2=_BOTTOM, class_="rule"))
        parts.append(_text(f"{tick:g}", x, _BOTTOM + 14))
    for tick, y in zip(y_axis.ticks, y_axis.place(y_axis.ticks), strict=True):
        parts.append(tag("line", x1=_LEFT, x2=_RIGHT, y1=y, y2=y, class_="rule"))
        parts.append(_text(f"{tick:g}", _LEFT - 6, y, "end"))
    parts.append(_text(x_label, (_LEFT + _RIGHT) / 2, _HEIGHT - 9))
    parts.append(_text(y_label, 8, (_TOP + _BOTTOM) / 2, turn=-90))
    return join(parts)


def bar_plot(
    title: str, labels: Sequence[str], series: Mapping[str, ArrayLike], number_format: str = ",.0f"
) -> Html:
    """A horizontal bar for each label, with the series stacked and their sum written beside it."""
    values = np.array([np.asarray(column, float) for column in series.values()])
    left, pitch = _label_width(labels), 22
    widths = values * (_WIDTH - left - 56) / (values.sum(axis=0).max(initial=0) or 1)
    parts = []
    for row, label in enumerate(labels):
        x, y = float(left), row * pitch
        parts.append(_text(label, left - 8, y + pitch / 2, "end", class_="strong"))
        for name, value, width, color in zip(series, values[:, row], widths[:, row], cycle(COLORS)):
            hint = tag("title", f"{label}, {name}: {value:{number_format}}")
            parts.append(tag("rect", hint, x=x, y=y + 3, width=width, height=pitch - 6, fill=color))
            x += width
        parts.append(
            _text(f"{values[:, row].sum():{number_format}}", x + 6, y + pitch / 2, "start")
        )
    return _figure(title, (_WIDTH, max(1, len(labels)) * pitch), parts, list(series))


def matrix_plot(title: str, rows: Sequence[str], columns: Sequence[str], counts: Integers) -> Html:
    """[rows, columns] counts, each shaded by its share of its row."""
    left, top, cell = _label_width(rows), int(_label_width(columns) * 0.75), 34
    parts = [_text(n, left - 8, top + (i + 0.5) * cell, "end") for i, n in enumerate(rows)]
    for column, name in enumerate(columns):
        parts.append(_text(name, left + (column + 0.5) * cell, top - 8, "start", turn=-45))
    for (row, column), count in np.ndenumerate(counts):
        x, y = left + column * cell, top + row * cell
        shade = 0.1 + 0.6 * count / counts[row].sum() if count else 0.0
        hint = tag("title", f"{rows[row]} as {columns[column]}: {count}") if count else None
        color = COLORS[2] if row == column else COLORS[7]
        look = {"fill": color, "fill_opacity": shade, "class_": "rule"}
        parts.append(tag("rect", hint, x=x, y=y, width=cell, height=cell, **look))
        if count:
            text = f"{count / 1000:.0f}k" if count >= 10_000 else str(count)
            parts.append(_text(text, x + cell / 2, y + cell / 2, class_="strong"))
    return _figure(title, (left + len(columns) * cell + top, top + len(rows) * cell + 1), parts, [])


def _label_width(labels: Sequence[str]) -> int:
    """An estimate: a Latin letter takes 7 pixels, and a CJK character 13."""
    widths = (sum(7 if ord(c) < 0x1100 else 13 for c in label[:_MAX_LABEL]) for label in labels)
    return 16 + max(widths, default=0)


def _text(
    text: str, x: float, y: float, anchor: str = "middle", turn: int = 0, class_: str | None = None
) -> Html:
    is_long = anchor != "middle" and len(text) > _MAX_LABEL
    return tag(
        "text",
        join([text[: _MAX_LABEL - 1], "…", tag("title", text)]) if is_long else text,
        x=x,
        y=y,
        dy="0.35em",
        text_anchor=anchor,
        transform=f"rotate({turn} {x:g} {y:g})" if turn else None,
        class_=class_,
    )


def _figure(title: str, size: tuple[int, int], content: list[Html], names: list[str]) -> Html:
    width, height = size
    look = {"viewBox": f"0 0 {width} {height}", "style": f"max-width: {width * 1.1:.0f}px"}
    keys = [
        tag("span", tag("i", style=f"background: {color}"), name)
        for name, color in zip(names, cycle(COLORS))
    ]
    legend = tag("figcaption", *keys, class_="legend") if len(keys) > 1 else None
    return tag(
        "figure",
        tag("h3", title),
        tag("svg", *content, role="img", aria_label=title, **look),
        legend,
    )
