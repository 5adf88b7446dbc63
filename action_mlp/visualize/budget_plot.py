"""A time budget: each recording's bouts, each behaviour's time, and its share in each bin."""

import math
from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from action_mlp.timeline.budget import Behaviour, Budget, last_time
from action_mlp.visualize.figures import save_figure
from action_mlp.visualize.lettering import one_line

MAX_RECORDINGS, MAX_BEHAVIOURS = 30, 20  # drawn; of the behaviours, those that take the most time
_MOST_LETTERS, _LEGEND_LETTERS = 40, 120  # of a name, and across the figure
_PALETTE = [colormaps["tab20"](i) for start in (0, 1) for i in range(start, 20, 2)]


def plot_budget(budget: Budget, path: Path) -> None:
    seconds = Counter[Behaviour]()
    for own in budget.bouts.values():
        seconds.update(
            {behaviour: sum(end - start for start, end in spans) for behaviour, spans in own.items()}
        )
    shown = sorted(behaviour for behaviour, _ in seconds.most_common(MAX_BEHAVIOURS))
    recordings = min(len(budget.bouts), MAX_RECORDINGS)
    names = list(map(_name, shown))
    across = min(_LEGEND_LETTERS // (max(map(len, names)) + 8), 5)
    legend = 0.25 * math.ceil(len(names) / across)
    heights = (
        legend + min(recordings * (0.15 + 0.08 * len(shown)), 3 + 0.3 * recordings) + 0.3,
        max(2.2, 0.6 + 0.25 * len(shown)),
    )
    figure = Figure(figsize=(10, sum(heights) + 1), dpi=120, layout="constrained")
    grid = figure.add_gridspec(2, height_ratios=(heights[0] + 0.6, heights[1] + 0.4))
    top, bottom = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    _bands(top.subplots(), budget, shown)
    top.legend(
        [Patch(color=colour) for colour in _PALETTE[: len(shown)]],
        names,
        loc="outside upper center",
        ncols=across,
        frameon=False,
        title=f"The {len(shown)} longest of {len(seconds)} behaviours" if len(shown) < len(seconds) else None,
    )
    panels = bottom.subplots(1, 1 + ("bin_start_s" in budget.columns), squeeze=False)[0]
    _totals(panels[0], budget, shown)
    for axes in panels[1:]:
        _bins(axes, budget, shown)
    save_figure(figure, path)


def _name(parts: tuple[str, ...]) -> str:
    text = one_line(", ".join(filter(None, parts)))
    return text if len(text) <= _MOST_LETTERS else f"…{text[1 - _MOST_LETTERS :]}"


def _bands(axes: Axes, budget: Budget, shown: list[Behaviour]) -> None:
    """A lane for each behaviour, so that those which overlap can be seen."""
    watched, lane = list(budget.bouts)[:MAX_RECORDINGS], 0.84 / len(shown)
    for y, one in enumerate(watched):
        end = last_time(budget.observed[one], budget.bouts[one].values())
        seen = [(first, min(last, end) - first) for first, last in budget.observed[one]]
        axes.broken_barh(seen, (y - 0.42, 0.84), color="0.94", linewidth=0)
        for i, behaviour in enumerate(shown):
            spans = [(start, stop - start) for start, stop in budget.bouts[one][behaviour]]
            axes.broken_barh(spans, (y - 0.42 + i * lane, lane), color=_PALETTE[i], linewidth=0.6)
    alike = len({one.path.name for one in watched}) < len({one.path for one in watched})
    names = [_name((str(one.path) if alike else one.path.name, *one[1:])) for one in watched]
    axes.set_yticks(range(len(watched)), names)
    more = f" (the first {len(watched)} of {len(budget.bouts)} recordings)" * (
        len(watched) < len(budget.bouts)
    )
    axes.set(xlabel=f"Seconds{more}", xlim=(0, None), ylim=(len(watched) - 0.5, -0.5))


def _totals(axes: Axes, budget: Budget, shown: list[Behaviour]) -> None:
    """As shares, or in seconds if some recording's length is not known."""
    lengths = np.array([sum(last - first for first, last in spans) for spans in budget.observed.values()])
    shares = bool(np.isfinite(lengths).all() and lengths.all())
    for y, behaviour in enumerate(shown):
        totals = np.array(
            [sum(end - start for start, end in own[behaviour]) for own in budget.bouts.values()]
        )
        values = totals / lengths if shares else totals
        axes.barh(y, values.mean(), 0.7, color=_PALETTE[y])
        axes.plot(values, np.full(len(values), y), "o", color="0.15", ms=3, alpha=0.6, clip_on=False)
    axes.set_yticks(range(len(shown)), list(map(_name, shown)))
    what = "Share of time" if shares else "Seconds in all"
    axes.set(xlabel=f"{what}: mean, and a dot a recording", xlim=(0, None), ylim=(len(shown) - 0.5, -0.5))
    if shares:
        axes.xaxis.set_major_formatter(PercentFormatter(1))


def _bins(axes: Axes, budget: Budget, shown: list[Behaviour]) -> None:
    shares: dict[Behaviour, dict[float, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in (row for row in budget.rows if row["share"] is not None):
        shares[Behaviour(row["label"], row.get("tier", ""))][row["bin_start_s"]].append(row["share"])
    for colour, behaviour in zip(_PALETTE, shown, strict=False):
        starts = sorted(shares[behaviour])
        axes.plot(starts, [fmean(shares[behaviour][start]) for start in starts], ".-", color=colour)
    axes.set(xlabel="Start of the bin, in seconds", ylabel="Mean share of time", ylim=(0, None))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
