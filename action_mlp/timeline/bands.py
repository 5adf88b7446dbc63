"""The rows of a timeline. Each holds labels that exclude each other, and turns their evidence into bouts."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from action_mlp.core.clips import Label
from action_mlp.timeline.smoothing import Moves, Smoother


@dataclass(frozen=True)
class Bout:
    """A label on the frames ``[start:stop]`` of a stream. ``stop`` is ``None`` while it lasts."""

    label: Label
    start: int
    stop: int | None
    score: float  # the label's mean probability so far; without probabilities, the share of windows won


class StepScores(NamedTuple):
    """The frames ``[start:stop]`` of a stream, with a value from 0 to 1 for each class."""

    start: int
    stop: int
    scores: np.ndarray
    doubted: bool  # whether its window is unlike the training clips


class Band:
    """A choice that gives no label has ``None`` among the ``labels``."""

    def __init__(self, labels: Sequence[Label | None], moves: Moves) -> None:
        self.labels, self.smoother = labels, Smoother(moves)
        self.undecided: deque[StepScores] = deque()
        self.bout: Bout | None = None  # the one that lasts
        self.stop = 0  # of the last step that was decided
        self.declined = 0  # doubted frames that got no label

    def add(self, step: StepScores, gains: np.ndarray) -> None:
        """``step`` has a score, and ``gains`` a value, for each choice."""
        self.smoother.add(gains)
        self.undecided.append(step)

    def decide(self, until: float) -> Iterator[Bout]:
        """Label the steps that start on the frame ``until`` or before it."""
        for choice in self.smoother.decide(sum(step.start <= until for step in self.undecided)):
            step, label = self.undecided.popleft(), self.labels[choice]
            if self.bout and self.bout.label != label:
                yield from self.end()
            if self.bout:
                share = (step.stop - step.start) / (step.stop - self.bout.start)
                score = self.bout.score + share * (float(step.scores[choice]) - self.bout.score)
                self.bout = replace(self.bout, score=score)
            elif label is not None:
                self.bout = Bout(label, step.start, None, float(step.scores[choice]))
                yield self.bout
            elif step.doubted:
                self.declined += step.stop - step.start
            self.stop = step.stop

    def end(self) -> Iterator[Bout]:
        if bout := self.bout:
            self.bout = None
            yield replace(bout, stop=self.stop)
