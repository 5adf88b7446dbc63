"""Training a timeline on the windows that it will see, and on the order and length of the labelled bouts."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
import torch
from scipy.ndimage import maximum_filter1d

from action_mlp.cache.fitting import encode_all
from action_mlp.cache.work import Work
from action_mlp.classify.one_each import OneEach, fresh_like
from action_mlp.core.encoded import Encoded
from action_mlp.core.features import Features
from action_mlp.extract.base import NO_MOTION
from action_mlp.model.chain import Chain
from action_mlp.model.timeline_settings import TimelineSettings
from action_mlp.model.trained_timeline import TrainedTimeline
from action_mlp.timeline.memory import Memory
from action_mlp.timeline.metrics import spans_of
from action_mlp.timeline.recordings import CachedRecording
from action_mlp.timeline.windows import Pace, Slider, Step

UNKNOWN = -1

_MOST_WINDOWS = 1500  # the fit's time grows with the square
_EVERY_STEP = 100  # of a rare class; beyond that, every second step will do, as windows overlap
_ROUND_WINDOWS = 32  # whose rows are in memory at a time
_STILL_SHARE = 0.25  # of its frames; a class that rests so often is still
_UNSEEN_CHANGES = 0.5  # so many bouts of each class are taken to have been followed by any other
_LEAST_GROUPS = 3  # with fewer, stretches of a recording are held out of the fit instead
_HELD_WINDOWS = 8


@dataclass(frozen=True)
class LabelledRecording:
    recording: CachedRecording
    choices: np.ndarray  # (used frames, bands) as in TrainedTimeline, or UNKNOWN throughout a frame
    group: int

    def pace(self, chain: Chain, settings: TimelineSettings) -> Pace:
        return Pace.of(settings, chain.extraction, self.recording.clock.rate)

    @property
    def known(self) -> np.ndarray:
        return self.choices[:, 0] != UNKNOWN


class _Example(NamedTuple):
    choices: tuple[int, ...]
    group: int
    stretch: tuple[int, int]  # of a recording: neighbouring windows share it
    motionless: bool


@torch.no_grad()
def train_timeline(
    chain: Chain, settings: TimelineSettings, recordings: Sequence[LabelledRecording], work: Work
) -> TrainedTimeline | None:
    """For a fitted chain. ``None`` if its encoder is tied to the clips' classes, or all windows agree."""
    if chain.encoder.per_class or not recordings:
        return None
    timeline = TrainedTimeline(classifier=fresh_like(chain.classifier))
    still = chain.decision.still is not None or _has_still_class(chain, settings, recordings)
    shares = _shares(chain, settings, recordings, still)
    sampler = _Sampler(chain, settings, shares, still=still, remembers=timeline.remembers)
    parts = [part for number, one in enumerate(recordings) for part in sampler.encoded(one, number, work)]
    examples = sampler.examples
    if len({example.choices for example in examples}) < 2:
        return None
    choices = torch.tensor([example.choices for example in examples])
    if chain.several:
        places = choices.float().std(0).nonzero()[:, 0]  # the classes that have both answers
        timeline.classifier = OneEach.of(timeline.classifier, len(places))
        shown = labels = choices[:, places] == 0
    else:
        places, labels = choices[:, 0].unique(return_inverse=True)
        shown = choices == places
    encoded, parts = Encoded.concat(parts), []
    timeline.classifier.fit(
        encoded, labels.to(chain.device), groups=_groups(examples), seed=work.seed, workers=work.workers
    )
    dynamics = _dynamics(recordings, 2 if chain.several else chain.class_count + 1, settings)
    timeline.restore({"choices": places, **dynamics})
    if still and (resting := shown[[example.motionless for example in examples]].any(0)).any():
        timeline.still = resting
    return timeline.to(chain.device)


def _has_still_class(
    chain: Chain, settings: TimelineSettings, recordings: Sequence[LabelledRecording]
) -> bool:
    frames, resting = np.zeros((2, chain.class_count))
    for one in recordings:
        shown = one.choices == (0 if chain.several else np.arange(chain.class_count))
        moving = maximum_filter1d(one.recording.moving, one.pace(chain, settings).pause)
        frames, resting = frames + shown.sum(0), resting + shown[~moving].sum(0)
    return bool((resting > _STILL_SHARE * frames).any())


class _Sampler:
    """Takes an even sample of the windows whose middles are labelled, and lists them as ``examples``."""

    def __init__(
        self,
        chain: Chain,
        settings: TimelineSettings,
        shares: Mapping[tuple[int, ...], float],
        *,
        still: bool,
        remembers: bool,
    ) -> None:
        self.chain, self.settings, self.shares = chain, settings, shares
        self.still, self.remembers = still, remembers
        self.owed = dict.fromkeys(shares, 0.99)  # so that each class's first window is taken
        self.examples: list[_Example] = []

    def encoded(self, one: LabelledRecording, number: int, work: Work) -> Iterator[Encoded]:
        pace = one.pace(self.chain, self.settings)
        for origin, items in one.recording.streams():
            memory = Memory(self.chain, pace.hop)
            windows = self._windows(one, number, origin, items, memory)
            while some := list(islice(windows, _ROUND_WINDOWS)):
                clips, steps, taken = zip(*some, strict=True)
                encoded = encode_all(self.chain, clips, work)
                if self.remembers:
                    encoded, rows = memory.extended(encoded, steps), torch.tensor(taken)
                    blocks = (
                        replace(block, values=block.values.to_dense()[rows]) for block in encoded.blocks
                    )
                    encoded = Encoded(tuple(blocks), encoded.clip[: sum(taken)])
                if any(taken):
                    yield encoded

    def _windows(
        self, one: LabelledRecording, number: int, origin: int, items: Iterator[Features], memory: Memory
    ) -> Iterator[tuple[Features, Step, bool]]:
        """Those that are taken, and those that they must remember."""
        extraction, pace = self.chain.extraction, one.pace(self.chain, self.settings)
        slider, known = Slider(extraction, pace, rests=not self.still), one.known
        for step in _steps(slider, items):
            middle = origin + (step.start + step.stop) // 2
            choices, kept = tuple(one.choices[middle].tolist()), memory.keeps(step)
            if taken := choices in self.shares:
                self.owed[choices] += self.shares[choices]
                # A window that is encoded anyway is worth waiting a step for.
                taken = self.owed[choices] >= 1 and (kept or self.shares[choices] > 0.5)
            if not taken and not (
                self.remembers and kept and known[middle:][: _HELD_WINDOWS * pace.window].any()
            ):
                continue
            window = extraction.selected(slider.window(step))
            if (problem := extraction.problem(window)) and not (self.still and problem == NO_MOTION):
                continue
            if taken:
                self.owed[choices] -= 1
                stretch = number, middle // (_HELD_WINDOWS * pace.window)
                self.examples.append(_Example(choices, one.group, stretch, bool(problem)))
            yield window, step, taken


def _steps(slider: Slider, items: Iterator[Features]) -> Iterator[Step]:
    for features in items:
        yield from (step for step in slider.add(features) if isinstance(step, Step))
    yield from (step for step in slider.end() if isinstance(step, Step))


def _shares(
    chain: Chain, settings: TimelineSettings, recordings: Sequence[LabelledRecording], still: bool
) -> dict[tuple[int, ...], float]:
    """For each class or combination, the share of its steps to train on. The commonest give way first."""
    steps: dict[tuple[int, ...], float] = defaultdict(float)
    for one in recordings:
        seen, hop = one.choices[one.known & (still | one.recording.moving)], one.pace(chain, settings).hop
        for choices, frames in zip(*np.unique(seen, axis=0, return_counts=True), strict=True):
            steps[tuple(choices.tolist())] += frames / hop
    shares, room = {}, float(_MOST_WINDOWS)
    for done, choices in enumerate(sorted(steps, key=steps.__getitem__)):
        taken = min(steps[choices], max(_EVERY_STEP, steps[choices] / 2), room / (len(steps) - done))
        shares[choices], room = taken / steps[choices], room - taken
    return shares


def _groups(examples: Sequence[_Example]) -> list[int]:
    few = len({example.group for example in examples}) < _LEAST_GROUPS
    names = [example.stretch if few else (example.group, 0) for example in examples]
    numbers = {name: number for number, name in enumerate(Counter(names))}
    return [numbers[name] for name in names]


def _dynamics(
    recordings: Sequence[LabelledRecording], count: int, settings: TimelineSettings
) -> dict[str, torch.Tensor]:
    """A :class:`TrainedTimeline`'s durations, shares and changes, for bands of ``count`` choices."""
    bands = recordings[0].choices.shape[1]
    seconds, bouts = np.zeros((2, bands, count))
    changes = np.tile(np.where(np.eye(count), 1e-9, _UNSEEN_CHANGES / count), (bands, 1, 1))
    for one in recordings:
        rate = one.recording.clock.rate
        for band, row in enumerate(one.choices.T):
            runs = sorted((*span, choice) for choice in range(count) for span in spans_of(row == choice))
            for start, stop, choice in runs:
                seconds[band, choice] += (stop - start) / rate
                bouts[band, choice] += 1
            for (_, stop, before), (start, _, after) in pairwise(runs):
                changes[band, before, after] += before != after and start - stop < settings.window_s * rate
    learnt = {  # a choice that was never labelled is taken to be an ordinary one
        "durations_s": np.where(bouts, seconds / bouts.clip(min=1), _HELD_WINDOWS * settings.window_s),
        "shares": np.where(bouts, seconds / seconds.sum(1, keepdims=True), 1 / count),
        "changes": changes / changes.sum(2, keepdims=True),
    }
    return {name: torch.tensor(values).float() for name, values in learnt.items()}
