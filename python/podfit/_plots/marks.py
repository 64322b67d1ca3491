"""The figure, and the few kinds of chart that every plot is made of."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import matplotlib
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

K = TypeVar("K", bound=Hashable)

#: The most rows of a bar chart.
ROWS = 12
#: Paul Tol's colours, which stay apart under colour blindness. Red is kept for what went wrong.
COLOURS = ["#4477AA", "#66CCEE", "#228833", "#CCBB44", "#AA3377", "#EE7733", "#332288", "#44AA99"]
BAD, MUTED = "#CC3311", "#BBBBBB"
#: The span in seconds above which a time axis takes each unit, and that unit's seconds.
TIME_UNITS = [(400_000, 86400, "days"), (20_000, 3600, "hours"), (300, 60, "minutes")]


@dataclass(frozen=True)
class Panel:
    title: str
    draw: Callable[[Axes], object]
    #: Its height, in lines of text.
    lines: float = 9


def figure(*panels: Panel | None) -> Figure:
    """The panels one above another."""
    shown = [panel for panel in panels if panel] or [Panel("Nothing to show", Axes.set_axis_off, 1)]
    heights = [0.24 * panel.lines + 0.15 for panel in shown]
    size = (9, sum(heights) + 0.75 * len(shown))
    whole, grid = pyplot.subplots(len(shown), squeeze=False, figsize=size, height_ratios=heights, layout="constrained")
    for panel, axes in zip(shown, grid[:, 0], strict=True):
        axes.set_title(literal(panel.title), loc="left", fontsize=11, fontweight="bold")
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9)
        panel.draw(axes)
    if "inline" in matplotlib.get_backend():
        # A notebook shows what is returned, and would show an open figure a second time.
        pyplot.close(whole)
    return whole


def literal(text: object) -> str:
    """Users' text, which matplotlib would read as mathematics between dollar signs."""
    return "".join(letter if letter.isprintable() else " " for letter in str(text)).replace("$", r"\$")


def leading(title: str, rows: Mapping[K, Any], noun: str, limit: int = ROWS) -> tuple[str, list[K]]:
    """The first rows, and a title that admits to the others."""
    return (f"{title} ({limit} of {len(rows):,} {noun})" if len(rows) > limit else title), list(rows)[:limit]


def legend(axes: Axes) -> None:
    axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize=9, borderaxespad=0)


def _name_rows(axes: Axes, names: Sequence[object]) -> None:
    labels = [textwrap.fill(literal(name), 44, max_lines=2, placeholder=" …") for name in names]
    axes.set_yticks(range(len(names)), labels)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))


def _lines(names: Sequence[object]) -> float:
    return len(names) * (1.5 if any(len(str(name)) > 44 for name in names) else 1)


def bars(title: str, amounts: Mapping[Any, float], unit: str, colour: str = COLOURS[0]) -> Panel | None:
    """A bar for each of the largest amounts."""
    title, names = leading(title, dict(Counter(amounts).most_common()), "rows")

    def draw(axes: Axes) -> None:
        drawn = axes.barh(range(len(names)), [amounts[name] for name in names], 0.7, color=colour)
        axes.bar_label(drawn, fmt="{:,.10g}", padding=3, fontsize=9)
        axes.margins(x=0.1)
        axes.set_xlabel(unit, fontsize=9)
        _name_rows(axes, names)

    return Panel(title, draw, _lines(names)) if names else None


def stacks(
    title: str, rows: Mapping[Any, Mapping[str, float]], noun: str, unit: str, colours: Mapping[str, str]
) -> Panel | None:
    """A bar for each of the first rows, made of the parts that `colours` names."""
    title, names = leading(title, rows, noun)
    parts = [part for part in colours if any(rows[name].get(part) for name in names)]

    def draw(axes: Axes) -> None:
        ends = [0.0] * len(names)
        for part in parts:
            widths = [rows[name].get(part, 0) for name in names]
            axes.barh(range(len(names)), widths, 0.7, left=ends, color=colours[part], label=f" {literal(part)}")
            ends = [end + width for end, width in zip(ends, widths, strict=True)]
        axes.set_xlim(0, max(*ends, 1) * 1.02)
        axes.set_xlabel(unit, fontsize=9)
        _name_rows(axes, names)
        if parts:
            legend(axes)

    return Panel(title, draw, max(_lines(names), len(parts) * 0.8)) if names else None


def shares(title: str, rows: Mapping[Any, Mapping[str, float]], noun: str) -> Panel | None:
    """Bars side by side for each of the first rows, on a scale to 100%."""
    title, names = leading(title, rows, noun)
    parts = list(dict.fromkeys(part for name in names for part in rows[name]))[: len(COLOURS)]

    def draw(axes: Axes) -> None:
        height = 0.8 / len(parts)
        for index, part in enumerate(parts):
            held = {row: rows[name][part] for row, name in enumerate(names) if part in rows[name]}
            places = [row - 0.4 + height * (index + 0.5) for row in held]
            drawn = axes.barh(places, list(held.values()), height, color=COLOURS[index], label=f" {literal(part)}")
            axes.bar_label(drawn, fmt="{:.0%}", padding=3, fontsize=8)
        _name_rows(axes, names)
        axes.set_xlim(0, 1.08 * max(1, *(share for name in names for share in rows[name].values())))
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5]))
        axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
        legend(axes)

    return Panel(title, draw, len(names) * max(1, 0.6 * len(parts))) if parts else None


def steps(title: str, series: Mapping[str, tuple[Sequence[float], Sequence[float]]], unit: str) -> Panel | None:
    """A line over time for each of the first series, whose values hold until the next. A `unit` of % is a share."""
    title, names = leading(title, series, "series", len(COLOURS))
    end = max((times[-1] for times, _ in series.values() if times), default=0)
    scale, time_unit = next(((scale, name) for least, scale, name in TIME_UNITS if end > least), (1, "seconds"))

    def draw(axes: Axes) -> None:
        for index, name in enumerate(names):
            times, values = series[name]
            # Earlier lines are wider, so that those which coincide can all be seen.
            width = 1.2 + 0.45 * (len(names) - 1 - index) * (len(times) < 200)
            line = [time / scale for time in (*times, end * 1.05 or 1)], [*values, values[-1]]
            axes.step(*line, where="post", color=COLOURS[index], linewidth=width, label=f" {literal(name)}")
        axes.set_xlabel(time_unit, fontsize=9)
        axes.set_ylim(bottom=-0.03 * axes.get_ylim()[1])
        if unit == "%":
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        else:
            axes.set_ylabel(unit, fontsize=9)
            axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
        legend(axes)

    return Panel(title, draw) if names else None
