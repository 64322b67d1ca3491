"""The figure, and the few kinds of chart that every plot is made of."""

from __future__ import annotations

import itertools
import re
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import matplotlib
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from .._errors import UsageError
from .._results import Filter

#: The most rows of a bar chart, and the most lines of a line chart.
ROWS, LINES = 12, 6
#: From Paul Tol's schemes, which stay apart under colour blindness.
COLOURS = ["#4477AA", "#66CCEE", "#228833", "#CCBB44", "#AA3377", "#332288", "#44AA99", "#FFAABB", "#666633"]
COLOURS += ["#AA88EE", "#BBDD99", "#663333", "#000000", "#225555", "#EEDD88", "#CCDDFF"]
#: Kept for what went wrong, what is going wrong, and the rest.
BAD, WORRYING, MUTED = "#CC3311", "#EE7733", "#BBBBBB"
#: The span in seconds above which a time axis takes each unit, and that unit's seconds.
TIME_UNITS = [(400_000, 86400, "days"), (20_000, 3600, "hours"), (300, 60, "minutes")]

Series = tuple[Sequence[float], Sequence[float]]


class Palette(dict[str, str]):
    """The colour of each meaning in one figure. A new meaning takes a colour that no other has."""

    def __missing__(self, meaning: str) -> str:
        taken = sum(colour in COLOURS for colour in self.values())
        return self.setdefault(meaning, COLOURS[taken % len(COLOURS)])


@dataclass(frozen=True)
class Panel:
    title: str
    #: By name, the most telling first.
    rows: Mapping[str, Any]
    #: What the rows are, for a title that admits to those left out.
    noun: str
    draw: Callable[[Axes, dict[str, Any], Palette], object]
    #: The height of some rows, in lines of text.
    lines: Callable[[dict[str, Any]], float]
    limit: int = ROWS
    #: Meanings whose colours are not the palette's to choose.
    colours: Mapping[str, str] | None = None


def figure(panels: Iterable[Panel], ax: Axes | Iterable[Axes] | None, wanted: Filter) -> Figure:
    """The panels one above another, or the first few in the caller's axes."""
    panels, keeps = list(panels), _matcher(wanted)
    shown = [
        (panel, rows) for panel in panels if (rows := {name: it for name, it in panel.rows.items() if keeps(name)})
    ]
    if wanted is not None and not shown:
        raise UsageError(f"nothing in this plot is called {wanted!r}")
    first = [dict(itertools.islice(rows.items(), panel.limit)) for panel, rows in shown]
    if ax is None:
        heights = [0.24 * panel.lines(rows) + 0.15 for (panel, _), rows in zip(shown, first, strict=True)] or [0.3]
        size = (9, sum(heights) + 0.75 * len(heights))
        whole, grid = pyplot.subplots(
            len(heights), squeeze=False, figsize=size, height_ratios=heights, layout="constrained"
        )
        targets = list(grid[:, 0])
        if "inline" in matplotlib.get_backend():
            # A notebook shows what is returned, and would show an open figure a second time.
            pyplot.close(whole)
    else:
        targets = [ax] if isinstance(ax, Axes) else list(getattr(ax, "flat", ax))
    if not shown:
        targets[0].set_title("Nothing to show", loc="left")
    for axes in targets[len(shown) :]:
        axes.set_axis_off()
    palette = Palette(pair for panel in panels for pair in (panel.colours or {}).items())
    for (panel, rows), drawn, axes in zip(shown, first, targets, strict=False):
        more = f" ({len(drawn)} of {len(rows):,} {panel.noun})" if len(drawn) < len(rows) else ""
        axes.set_title(literal(panel.title + more), loc="left", fontsize=11, fontweight="bold")
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9)
        panel.draw(axes, drawn, palette)
    root: Figure = targets[0].figure.figure
    return root


def _matcher(wanted: Filter) -> Callable[[str], bool]:
    if wanted is None or callable(wanted):
        return wanted or (lambda _: True)
    patterns = [wanted] if isinstance(wanted, str) else list(wanted)

    def keeps(name: str) -> bool:
        parts = [name, *re.split(r", | \(", name), *re.split(r"/|, | \(", name)]
        return any(fnmatchcase(part, pattern) for part in parts for pattern in patterns)

    return keeps


def literal(text: object) -> str:
    """Users' text, which matplotlib would read as mathematics between dollar signs."""
    return "".join(letter if letter.isprintable() else " " for letter in str(text)).replace("$", r"\$")


def legend(axes: Axes, meanings: Iterable[str], palette: Palette) -> None:
    if handles := [Patch(color=palette[meaning], label=f" {literal(meaning)}") for meaning in meanings]:
        axes.legend(
            handles=handles, loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize=9, borderaxespad=0
        )


def _name_rows(axes: Axes, names: Iterable[str], unit: str, amounts: Iterable[float] = (0.5,)) -> None:
    labels = [textwrap.fill(literal(name), 44, max_lines=2, placeholder=" …") for name in names]
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.set_xlabel(unit, fontsize=9)
    axes.xaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5], integer=all(amount % 1 == 0 for amount in amounts)))


def _lines(rows: Mapping[str, Any]) -> float:
    return len(rows) * (1.5 if any(len(name) > 44 for name in rows) else 1)


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _parts(rows: Mapping[str, Mapping[str, float]]) -> list[str]:
    return list(dict.fromkeys(part for row in rows.values() for part in row))


def bars(title: str, amounts: Mapping[str, float], unit: str, colour: str | None = None) -> Panel:
    """A bar for each of the largest amounts."""

    def draw(axes: Axes, rows: dict[str, float], palette: Palette) -> None:
        drawn = axes.barh(range(len(rows)), list(rows.values()), 0.7, color=colour or palette[title])
        axes.bar_label(drawn, fmt=_number, padding=3, fontsize=9)
        axes.margins(x=0.1)
        _name_rows(axes, rows, unit, rows.values())

    return Panel(title, dict(Counter(amounts).most_common()), "rows", draw, _lines)


def stacks(
    title: str, rows: Mapping[str, Mapping[str, float]], noun: str, unit: str, colours: Mapping[str, str] | None = None
) -> Panel:
    """A bar for each row, made of its parts. Those that `colours` names come last."""
    last = list(colours or ())

    def parts_of(rows: Mapping[str, Mapping[str, float]]) -> list[str]:
        parts = sorted(part for part in _parts(rows) if part not in last) + last
        return [part for part in parts if any(row.get(part) for row in rows.values())]

    def draw(axes: Axes, rows: dict[str, Mapping[str, float]], palette: Palette) -> None:
        ends = [0.0] * len(rows)
        for part in parts_of(rows):
            widths = [row.get(part, 0) for row in rows.values()]
            axes.barh(range(len(rows)), widths, 0.7, left=ends, color=palette[part])
            ends = [end + width for end, width in zip(ends, widths, strict=True)]
        axes.set_xlim(0, (max(ends) or 1) * 1.02)
        _name_rows(axes, rows, unit, ends)
        legend(axes, parts_of(rows), palette)

    return Panel(title, rows, noun, draw, lambda rows: max(_lines(rows), len(parts_of(rows)) * 0.8), colours=colours)


def beside(
    title: str, rows: Mapping[str, Mapping[str, float]], noun: str, unit: str, colours: Mapping[str, str] | None = None
) -> Panel:
    """Bars side by side for each row. A `unit` of % is a share, on a scale to 100%."""

    def draw(axes: Axes, rows: dict[str, Mapping[str, float]], palette: Palette) -> None:
        parts = _parts(rows)[:LINES]
        height = 0.8 / len(parts)
        for index, part in enumerate(parts):
            held = {at: row[part] for at, row in enumerate(rows.values()) if part in row}
            places = [at - 0.4 + height * (index + 0.5) for at in held]
            drawn = axes.barh(places, list(held.values()), height, color=palette[part])
            axes.bar_label(drawn, fmt="{:.0%}" if unit == "%" else _number, padding=3, fontsize=8)
        _name_rows(axes, rows, unit.strip("%"))
        axes.set_xlim(0, 1.08 * (max(unit == "%", *(max(row.values()) for row in rows.values())) or 1))
        if unit == "%":
            axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
        legend(axes, parts, palette)

    def lines(rows: Mapping[str, Mapping[str, float]]) -> float:
        count = len(_parts(rows)[:LINES])
        return max(_lines(rows), len(rows) * 0.6 * count, count * 0.8)

    return Panel(title, {name: row for name, row in rows.items() if row}, noun, draw, lines, colours=colours)


def _width(index: int, count: int) -> float:
    """Earlier lines are wider, so that those which coincide can all be seen."""
    return 1.5 + (count - 1 - index) * min(2, 4 / count)


def _time_unit(end: float) -> tuple[int, str]:
    return next(((scale, name) for least, scale, name in TIME_UNITS if end > least), (1, "seconds"))


def steps(title: str, series: Mapping[str, Series], unit: str, across: str | None = None) -> Panel:
    """A line for each series, whose values hold until the next. It is over time unless `across` names another axis."""
    end = max((times[-1] for times, _ in series.values() if times), default=0)
    scale, across = (1, across) if across else _time_unit(end)

    def draw(axes: Axes, rows: dict[str, Series], palette: Palette) -> None:
        for index, (name, (times, values)) in enumerate(rows.items()):
            width = _width(index, len(rows)) if len(times) < 200 else 1.2
            line = [time / scale for time in (*times, end * 1.05 or 1)], [*values, values[-1]]
            axes.step(*line, where="post", color=palette[name], linewidth=width)
        axes.set_xlabel(across, fontsize=9)
        axes.set_ylim(bottom=-0.03 * axes.get_ylim()[1])
        if unit == "%":
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        else:
            axes.set_ylabel(unit, fontsize=9)
            axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
        legend(axes, rows, palette)

    return Panel(title, {name: it for name, it in series.items() if it[0]}, "series", draw, lambda _: 8, LINES)


def spans(
    title: str, states: Mapping[str, Sequence[tuple[float, str]]], end: float, colours: Mapping[str, str]
) -> Panel:
    """A strip for each row, coloured by the state that it is in from each time on."""
    scale, across = _time_unit(end)

    def draw(axes: Axes, rows: dict[str, Sequence[tuple[float, str]]], palette: Palette) -> None:
        for at, changes in enumerate(rows.values()):
            times = [time / scale for time, _ in changes] + [end * 1.05 / scale or 1]
            ranges = [(start, stop - start) for start, stop in itertools.pairwise(times)]
            # The edge keeps a state that lasts only an instant in sight.
            for meaning in colours:
                own = [span for span, (_, state) in zip(ranges, changes, strict=True) if state == meaning]
                axes.broken_barh(own, (at - 0.35, 0.7), color=palette[meaning], linewidth=1)
        axes.margins(x=0)
        _name_rows(axes, rows, across)
        legend(axes, colours, palette)

    return Panel(title, states, "workloads", draw, lambda rows: max(_lines(rows), 3), 2 * ROWS, colours)


def curves(title: str, series: Mapping[str, Mapping[Any, Sequence[float]]], across: str) -> Panel:
    """A line for each series through the mean of its values at each point, in a band from their least to their most."""

    def draw(axes: Axes, rows: dict[str, Mapping[Any, Sequence[float]]], palette: Palette) -> None:
        for index, (name, points) in enumerate(rows.items()):
            places, values, width = list(points), list(points.values()), _width(index, len(rows))
            axes.plot(places, [sum(it) / len(it) for it in values], "o-", color=palette[name], lw=width, ms=width + 3)
            axes.fill_between(places, [*map(min, values)], [*map(max, values)], color=palette[name], alpha=0.2, lw=0)
        axes.set_xlabel(literal(across), fontsize=9)
        legend(axes, filter(None, rows), palette)

    return Panel(title, series, "series", draw, lambda _: 8, 2 * LINES)
