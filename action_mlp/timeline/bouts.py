"""From a stream of rows to the starts and ends of bouts, as they become known."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

from action_mlp.core.clips import Label
from action_mlp.core.features import Features
from action_mlp.model.chain import Chain
from action_mlp.model.timeline_settings import TimelineSettings
from action_mlp.timeline.bands import Band, Bout, StepScores
from action_mlp.timeline.evidence import Judge
from action_mlp.timeline.windows import Pace, Rest, Slider, Step

__all__ = ["Bout", "BoutFinder", "StepScores"]

_BATCH_FRAMES = 2048  # of all the windows that wait to be scored together


class BoutFinder:
    """Takes the items of :meth:`Extraction.follow`, and reports each bout as it starts and as it ends.

    Memory does not grow, and the bouts do not depend on how the stream was cut into items.

    Args:
        rate: The stream's frames a second.
        decline: Whether what is unlike the training clips stays unlabelled.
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
        decline: bool = True,
        live: bool = False,
        batch_size: int = 1,
        on_scores: Callable[[StepScores], None] | None = None,
    ) -> None:
        self.pace = Pace.of(settings, chain.extraction, rate, live=live)
        labels = [None if label == settings.background else label for label in classes]
        self.judge, self.on_scores = Judge(chain, labels, self.pace, threshold, decline), on_scores
        self.slider = Slider(chain.extraction, self.pace, rests=self.judge.chain.decision.still is None)
        self.batch_size = 1 if live else max(1, min(batch_size, _BATCH_FRAMES // self.pace.window))
        self.waiting: list[Step | Rest] = []
        self.windows: list[Features] = []  # of the steps that wait
        self.bands: list[Band] = []  # of the stretch that lasts
        self.stretch = range(0)
        self.declined = 0  # frames of the stretches that have ended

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
            if isinstance(step, Step):
                self.windows.append(self.slider.window(step))
            if len(self.waiting) >= self.batch_size:
                yield from self._follow_waiting()

    def _follow_waiting(self) -> Iterator[Bout]:
        steps, windowed = self.waiting, [step for step in self.waiting if isinstance(step, Step)]
        judged = iter(self.judge(self.windows, windowed) if windowed else ())
        self.waiting, self.windows = [], []
        for step in steps:
            yield from self._decide(step.made - 1 - self.pace.lag)
            if isinstance(step, Rest):
                yield from self._decide(math.inf)
                yield from (bout for band in self.bands for bout in band.end())
                self.declined += min(band.declined for band in self.bands)
                self.bands = []
                continue
            evidence, self.stretch = next(judged), step.stretch
            scored = StepScores(step.start, step.stop, evidence.classes, evidence.doubted)
            if self.on_scores:
                self.on_scores(scored)
            self.bands = self.bands or self.judge.bands()
            for band, scores, gains in zip(self.bands, evidence.scores, evidence.gains, strict=True):
                band.add(scored._replace(scores=scores), gains * (step.stop - step.start))

    def _decide(self, until: float) -> Iterator[Bout]:
        if len(self.stretch) >= self.pace.briefest:
            for band in self.bands:
                yield from band.decide(until)
