"""Runs side by side, with paired intervals wherever they tested the same clips."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from action_mlp._util.errors import InputError
from action_mlp._util.text import as_text
from action_mlp.experiment.intervals import CONFIDENCE, Bounds, bootstrap, intervals
from action_mlp.experiment.record import Rows, Run, read_run
from action_mlp.experiment.run_folder import METRICS, MODEL
from action_mlp.experiment.settings import ABSENT, differing
from action_mlp.experiment.summary import percent, span, text_table

FIGURES = {"accuracy": "Accuracy", "map": "mAP"}
BEST, PAIRED = "best", "paired"
_SETTINGS_IN_LINE = 3  # more get a table of their own


@dataclass(frozen=True)
class Score:
    value: float | None = None
    interval: Bounds | None = None
    difference: float | None = None  # from the best run, if paired with it
    paired_interval: Bounds | None = None


@dataclass(frozen=True)
class Entry:
    run: Run
    settings: dict[str, str]  # those that differ
    scores: dict[str, Score]
    pairing: str  # BEST, PAIRED, or why it is not

    @property
    def seconds(self) -> dict[str, float]:
        """Over all folds. ``fit`` is whatever is neither extraction nor testing."""
        spent = dict(self.run.metrics.get("seconds", {}))
        extract, test = spent.pop("extract", 0.0), spent.pop("test", 0.0)
        return {"extract": extract, "fit": sum(spent.values()), "test": test}

    @property
    def cached(self) -> bool:
        """Whether features came from the cache. Only then can fitted stages have come from it too."""
        clips = self.run.metrics.get("clips")
        return clips is not None and clips["extracted"] < clips["total"] - clips["broken"]

    @property
    def model_mb(self) -> float | None:
        model = self.run.folder / MODEL
        return model.stat().st_size / 1e6 if model.exists() else None


def find_runs(given: Sequence[Path]) -> tuple[list[Run], list[Path]]:
    """The runs that these run and sweep folders hold, and the sweeps' jobs that did not finish."""
    folders: dict[Path, Path] = {}
    unfinished = []
    for folder in given:
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder")
        inside = [folder] if (folder / METRICS).exists() else [p for p in folder.iterdir() if p.is_dir()]
        inside.sort(key=lambda path: path.name.zfill(9) if path.name.isdigit() else path.name)
        finished = [path for path in inside if (path / METRICS).exists()]
        if not finished:
            raise InputError(f"{folder}: neither it nor a folder in it is a finished run, with a {METRICS}")
        unfinished += [path for path in inside if path.name.isdigit() and path not in finished]
        folders |= {path.resolve(): path for path in finished}
    return [read_run(folder) for folder in folders.values()], unfinished


def compare(runs: Sequence[Run]) -> list[Entry]:
    """Most accurate first. Figures pool the folds."""
    runs = sorted(
        runs, key=lambda run: [-(run.pooled[name] or 0) if len(run.rows) else 1 for name in FIGURES]
    )
    best, settings = runs[0], differing([run.config for run in runs])
    drawn = [bootstrap(run.rows) if len(run.rows) else None for run in runs]
    entries = []
    for i, (run, own) in enumerate(zip(runs, drawn, strict=True)):
        scores, pairing = dict.fromkeys(FIGURES, Score()), "nothing tested"
        if own and drawn[0]:
            pairing, alone = _pairing(run.rows, best.rows) if i else BEST, intervals(run.rows, own)
            for name in FIGURES:
                value, top = run.pooled[name] or 0.0, best.pooled[name] or 0.0
                paired = (value - top, own.minus(drawn[0]).interval(name)) if pairing == PAIRED else ()
                scores[name] = Score(value, alone[name], *paired)
        entries.append(Entry(run, {name: values[i] for name, values in settings.items()}, scores, pairing))
    return entries


def _pairing(one: Rows, other: Rows) -> str:
    for what, column in (("clips", "label"), ("folds", "fold"), ("groups", "group")):
        first, second = (set(zip(r.files, getattr(r, column).tolist(), strict=True)) for r in (one, other))
        if first != second:
            return f"not paired: other {what}"
    return PAIRED


def comparison_text(entries: Sequence[Entry]) -> str:
    names = list(entries[0].settings)
    in_line = names if len(names) <= _SETTINGS_IN_LINE else []
    figures = [part for title in FIGURES.values() for part in (title, "vs best")]
    table = [["Run", *in_line, *figures, "Extract s", "Fit s", "Test s", "Model MB"]]
    for entry in entries:
        row = [str(entry.run.folder), *(entry.settings[name] for name in in_line)]
        for score, otherwise in zip(entry.scores.values(), (entry.pairing, ""), strict=True):
            gap = None if score.difference is None else f"{100 * score.difference:+.1f} "
            row += [percent(score.value), gap + span(score.paired_interval, "+") if gap else otherwise]
        row += [f"{seconds:.1f}{'*' * entry.cached}" for seconds in entry.seconds.values()]
        table.append([*row, "-" if entry.model_mb is None else f"{entry.model_mb:.1f}"])
    lines = text_table(table)
    if names != in_line:
        by_setting = [[name, *(entry.settings[name] for entry in entries)] for name in names]
        lines += ["", *text_table([["Setting", *(str(entry.run.folder) for entry in entries)], *by_setting])]
    return "\n".join([*lines, "", *_notes(entries)]).rstrip() + "\n"


def _notes(entries: Sequence[Entry]) -> list[str]:
    pairings = {entry.pairing for entry in entries}
    machines = {
        repr([e.run.config.get(key) for key in ("workers", "device")]) for e in entries if e.run.config
    }
    unit = "groups" if any(entries[0].run.rows.group) else "clips"
    notes = {
        f"Differences are in points, with {CONFIDENCE:.0%} intervals by paired bootstrap over {unit}. "
        "One that holds 0 may be chance.": PAIRED in pairings,
        "A run that is not paired was tested otherwise than the best, which may explain any gap.": any(
            pairing.startswith("not paired") for pairing in pairings
        ),
        "Figures pool the folds; the official means over folds are in metrics.json.": any(
            "pooled" in entry.run.metrics for entry in entries
        ),
        "* Stages came from the cache, so these seconds are not comparable. "
        "To time runs, give each a new folder as its cache.": any(entry.cached for entry in entries),
        "The runs differ in workers or device, so their seconds are not comparable.": len(machines) > 1,
    }
    return [note for note, applies in notes.items() if applies]


def comparison_csv(entries: Sequence[Entry]) -> str:
    rows = []
    for entry in entries:
        row: dict[str, object] = {"run": as_text(entry.run.folder)}
        row |= {as_text(name): _setting_cell(value) for name, value in entry.settings.items()}
        for name, score in entry.scores.items():
            for column, value, interval in (
                (name, score.value, score.interval),
                (f"{name}_difference", score.difference, score.paired_interval),
            ):
                low, high = interval or (None, None)
                row |= {column: value, f"{column}_low": low, f"{column}_high": high}
        row |= {"pairing": entry.pairing} | {f"{stage}_seconds": s for stage, s in entry.seconds.items()}
        row |= {"cached": entry.cached, "model_mb": entry.model_mb}
        rows.append({name: round(cell, 6) if isinstance(cell, float) else cell for name, cell in row.items()})
    text = io.StringIO()
    table = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    table.writeheader()
    table.writerows(rows)
    return text.getvalue()


def _setting_cell(value: str) -> str:
    if value == ABSENT:
        return ""
    return value if re.fullmatch(r"-[\d.]+", value) else as_text(value)
