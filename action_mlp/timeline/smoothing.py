"""Turning a stretch's scores into segments: the labelling with the most evidence, less a cost a change."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np


class Scored(NamedTuple):
    """The frames ``[start:stop]``, with a value for each class."""

    start: int
    stop: int
    evidence: np.ndarray  # 0..1


class Span(NamedTuple):
    start: int
    stop: int
    choice: int  # the index of its class
    score: float  # the mean evidence for that class


class _Path(NamedTuple):
    """The best labelling that ends in one class. Paths share their past, so only changes take memory."""

    start: int  # of its last span
    choice: int
    total_before: float  # the class's evidence before that span
    past: "_Past | None"


class _Past(NamedTuple):
    last: Span
    rest: "_Past | None"


def smooth(steps: Iterable[Scored], change_cost: float) -> list[Span]:
    """Viterbi's algorithm over consecutive steps. ``change_cost`` is in frames of full evidence."""
    paths: list[_Path] = []
    gains = totals = np.zeros(0)
    stop = 0

    def best_so_far() -> _Past:
        path = paths[int(gains.argmax())]
        score = float(totals[path.choice] - path.total_before) / (stop - path.start)
        return _Past(Span(path.start, stop, path.choice, score), path.past)

    for step in steps:
        if paths:
            past, changed = best_so_far(), gains.max() - change_cost
            for index in np.flatnonzero(gains < changed).tolist():
                paths[index] = _Path(step.start, index, totals[index], past)
            gains = np.maximum(gains, changed)
        else:
            paths = [_Path(step.start, index, 0.0, None) for index in range(len(step.evidence))]
            gains = totals = np.zeros(len(paths))
        gain, stop = step.evidence * (step.stop - step.start), step.stop
        gains, totals = gains + gain, totals + gain

    spans, rest = [], best_so_far() if paths else None
    while rest:
        spans.append(rest.last)
        rest = rest.rest
    return spans[::-1]
