"""Accuracy against time, a point for each run."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from action_mlp._util.errors import InputError
from action_mlp.experiment.compare import Entry
from action_mlp.visualize.figures import save_figure
from action_mlp.visualize.lettering import one_line

MAX_NAMED = 20  # runs in the legend
_MARKERS = "osD^v"


def plot_comparison(entries: Sequence[Entry], path: Path) -> None:
    """If some runs found their features in the cache, no run's extraction is counted."""
    tested = [
        (e, score.value, score.interval) for e in entries if (score := e.scores["accuracy"]).value is not None
    ]
    if not tested:
        raise InputError(f"{path}: there is nothing to plot, as no run tested any clips")
    cached = any(entry.cached for entry, _, _ in tested)
    figure = Figure(figsize=(8, 4.5 + 0.22 * min(len(tested), MAX_NAMED)), dpi=120, layout="constrained")
    axes, points, names = figure.subplots(), [], []
    for i, (entry, value, interval) in enumerate(tested):
        seconds = sum(spent for stage, spent in entry.seconds.items() if not (cached and stage == "extract"))
        colour = f"C{i % 10}"
        if interval:
            axes.vlines(seconds, 100 * interval[0], 100 * interval[1], colour, alpha=0.5)
        marker, face = _MARKERS[i // 10 % len(_MARKERS)], "white" if entry.cached else colour
        points += axes.plot(seconds, 100 * value, marker, color=colour, mfc=face, mew=2, ms=8)
        names.append(_name(entry))
    axes.set_xlabel(
        "Seconds without extraction (hollow: some stages came from the cache)" if cached else "Seconds in all"
    )
    axes.set_ylabel("Accuracy (%), with its interval")
    axes.set_xlim(0, 1.05 * axes.get_xlim()[1])
    axes.grid(alpha=0.3)
    figure.legend(points[:MAX_NAMED], names[:MAX_NAMED], loc="outside lower left", fontsize=9, frameon=False)
    save_figure(figure, path)


def _name(entry: Entry) -> str:
    unpaired = " (not paired)" if entry.pairing.startswith("not paired") else ""
    settings = " ".join(f"{name}={value}" for name, value in entry.settings.items())
    text = one_line(f"{'/'.join(entry.run.folder.parts[-2:])}{unpaired}  {settings}")
    return text if len(text) <= 105 else f"{text[:104]}…"
