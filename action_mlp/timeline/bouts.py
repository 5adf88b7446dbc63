"""From a stream of rows to the starts and ends of bouts, as they become known."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from action_mlp.core.clips import Label
from action_mlp.core.features import Features
from action_mlp.model.chain import Chain
from action_mlp.model.timeline_settings import TimelineSettings
from action_mlp.timeline.smoothing import Moves, Smoother
from action_mlp.timeline.windows import Pace, Rest, Slider, Step

_BATCH_FRAMES = 2048  # of all the windows that wait to be scored together
_FAINT = 1e-6  # evidence for no label, where a window cannot be scored: any neighbour outweighs it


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


class _Band:
    """One row of a timeline: labels that exclude each other. A choice without a label is ``None``."""

    def __init__(self, labels: Sequence[Label | None], moves: Moves) -> None:
        self.labels, self.smoother = labels, Smoother(moves)
        self.undecided: deque[StepScores] = deque()
        self.bout: Bout | None = None  # the one that lasts
        self.stop = 0  # of the last step that was decided

    def add(self, step: StepScores, gains: np.ndarray) -> None:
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
            self.stop = step.stop

    def end(self) -> Iterator[Bout]:
        if bout := self.bout:
            self.bout = None
            yield replace(bout, stop=self.stop)


class BoutFinder:
    """Takes the items of :meth:`Extraction.stream`, and reports each bout as it starts and as it ends.

    Memory does not grow, and the bouts do not depend on how the stream was cut into items.

    Args:
        rate: The stream's frames a second.
        live: Decide within a window and one second, unless the extractors' delay takes longer.
        batch_size: Windows that are scored together. Live, each is scored at once.
        on_scores: Is given the scores of each step, before smoothing.
    """

    def __init__(
        self,
        chain: Chain,
        classes: Sequence[Label],
        settings: TimelineSettings,
        rate: float,
        *,
        threshold: float = 0.0,
        live: bool = False,
        batch_size: int = 1,
        on_scores: Callable[[StepScores], None] | None = None,
    ) -> None:
        self.chain, self.threshold, self.on_scores = chain, threshold, on_scores
        self.labels = [None if label == settings.background else label for label in classes]
        self.pace = Pace.of(settings, chain.extraction, rate, live=live)
        self.slider = Slider(chain.extraction, self.pace)
        self.batch_size = 1 if live else max(1, min(batch_size, _BATCH_FRAMES // self.pace.window))
        self.waiting: list[Step | Rest] = []
        self.bands: list[_Band] = []  # of the stretch that lasts
        self.stretch = range(0)

    def add(self, features: Features) -> list[Bout]:
        """The starts and ends that this item settles."""
        bouts = list(self._take(self.slider.add(features)))
        return bouts if self.waiting else bouts + list(self._decide(self.slider.settled - self.pace.lag))

    def close(self) -> list[Bout]:
        """The stream is over: the remaining starts, and the end of every bout."""
        return [*self._take(self.slider.end()), *self._follow_waiting()]

    def _take(self, steps: Iterable[Step | Rest]) -> Iterator[Bout]:
        for step in steps:
            self.waiting.append(step)
            if len(self.waiting) >= self.batch_size:
                yield from self._follow_waiting()

    def _follow_waiting(self) -> Iterator[Bout]:
        steps, self.waiting = self.waiting, []
        evidence = iter(self._evidence([step.window for step in steps if isinstance(step, Step)]))
        for step in steps:
            yield from self._decide(step.made - 1 - self.pace.lag)
            if isinstance(step, Rest):
                yield from self._decide(np.inf)
                yield from (bout for band in self.bands for bout in band.end())
                self.bands = []
                continue
            scored = StepScores(step.start, step.stop, next(evidence))
            if self.on_scores:
                self.on_scores(scored._replace(scores=scored.scores[:-1]))
            # A bout between two others costs two changes, so it must be about so long to pay for them.
            self.bands = self.bands or [_Band([*self.labels, None], Moves.at_cost(self.pace.briefest / 2))]
            self.bands[0].add(scored, scored.scores * (step.stop - step.start))
            self.stretch = step.stretch

    def _decide(self, until: float) -> Iterator[Bout]:
        if len(self.stretch) >= self.pace.briefest:
            for band in self.bands:
                yield from band.decide(until)

    def _evidence(self, windows: Sequence[Features]) -> np.ndarray:
        """``(windows, classes + 1)``. The threshold competes as one more class."""
        scored = self.chain.score([self.chain.extraction.selected(window) for window in windows])
        scores = scored.scores.double().cpu().numpy()
        if not self.chain.classifier.gives_probabilities:  # margins and votes have no common scale
            scores = (scores.argmax(1)[:, None] == np.arange(len(self.labels))).astype(float)
        scores[[bool(problem) for problem in scored.problems]] = 0
        return np.pad(scores, [(0, 0), (0, 1)], constant_values=max(self.threshold, _FAINT))
