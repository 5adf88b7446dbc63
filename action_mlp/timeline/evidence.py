"""What each window says for each choice of each band, and what a change of label costs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from action_mlp.core.clips import Label
from action_mlp.core.encoded import Encoded
from action_mlp.core.features import Features
from action_mlp.model.chain import Chain
from action_mlp.timeline.bands import Band
from action_mlp.timeline.memory import Memory
from action_mlp.timeline.smoothing import Moves
from action_mlp.timeline.windows import Pace, Step

_FAINT = 1e-6  # evidence for no label, where a window cannot be scored: any neighbour outweighs it
_DOUBTED = 0.4  # of its evidence is left to a doubted window: a few are bridged, a bout of them is dropped
_PHASES = 3  # of a bout; with one, the briefest bout would be the likeliest
_LEAST_CHANCE = 0.02  # no single window rules a class out
_WEIGHT = 2.0  # of a window's log probabilities
_SHARE_WEIGHT = 0.3  # the classifier takes all classes for equally common, and would widen the rare ones


class Evidence(NamedTuple):
    """Of one window."""

    classes: np.ndarray  # (classes,) scores from 0 to 1
    scores: np.ndarray  # (bands, choices) the same, by band
    gains: np.ndarray  # (bands, choices) for each frame of its step
    doubted: bool


class Judge:
    """Scores windows for the bands of a timeline; see :class:`TrainedTimeline` for their choices."""

    def __init__(
        self, chain: Chain, labels: Sequence[Label | None], pace: Pace, threshold: float, decline: bool
    ) -> None:
        self.trained, self.chain = chain.timeline, chain.for_windows()
        self.labels, self.pace, self.threshold, self.decline = labels, pace, threshold, decline
        self.places = self.trained.choices.tolist() if self.trained else list(range(len(labels)))
        self.memory = Memory(chain, pace.hop) if self.trained and self.trained.remembers else None

    def bands(self) -> list[Band]:
        """New ones, for a stretch."""
        rows = [[label, None] for label in self.labels] if self.chain.several else [[*self.labels, None]]
        return [Band(labels, self._moves(band)) for band, labels in enumerate(rows)]

    def __call__(self, windows: Sequence[Features], steps: Sequence[Step]) -> list[Evidence]:
        """Of the next steps of the stream."""
        chain = self.chain

        def extend(encoded: Encoded, places: Sequence[int]) -> Encoded:
            return self.memory.extended(encoded, [steps[i] for i in places]) if self.memory else encoded

        selected = [chain.extraction.selected(window) for window in windows]
        scored = chain.score(selected, decline=self.decline, extend=extend)
        found = scored.scores.cpu().double().numpy()
        if not chain.several and not chain.classifier.gives_probabilities:  # margins have no common scale
            found = found.argmax(1)[:, None] == np.arange(len(self.places))
        scores = np.zeros((len(windows), len(self.labels) + 1))
        scores[:, self.places] = found
        if scored.thresholds is None:  # the threshold competes as one more class
            by_band = scores[:, None]
            evidence = np.maximum(by_band, [0] * len(self.labels) + [self.threshold])
        else:  # the odds are shifted, so that they are even at a class's threshold
            needed = np.full(len(self.labels), 0.5)
            needed[self.places] = scored.thresholds.clamp(self.threshold, 1 - _FAINT).tolist()
            by_band = np.stack([scores[:, :-1], 1 - scores[:, :-1]], axis=2)
            evidence = by_band * np.stack([1 - needed, needed], axis=1) + _FAINT
            evidence /= evidence.sum(2, keepdims=True)
        blank, doubted = (
            np.array([bool(why) for why in whys], bool) for whys in (scored.problems, scored.doubts)
        )
        scores[blank] = evidence[blank] = 0
        evidence[doubted] *= _DOUBTED
        evidence[doubted, :, -1] = 1
        evidence[..., -1] += _FAINT
        gains = evidence
        if self.trained:
            gains = np.log(evidence + _LEAST_CHANCE)
            if not chain.several:  # their thresholds have allowed for it
                gains[~blank & ~doubted] += _SHARE_WEIGHT * self.trained.shares.log().cpu().numpy()
            gains *= _WEIGHT / self.pace.hop
        classes = scores[:, :-1].copy()
        if self.trained and None in self.labels:  # it has learnt the background as having no label
            nothing = (1 - classes).prod(1) * ~blank if chain.several else scores[:, -1]
            classes[:, self.labels.index(None)] = nothing
        return list(map(Evidence, classes, by_band, gains, doubted.tolist(), strict=True))

    def _moves(self, band: int) -> Moves:
        pace = self.pace
        if not self.trained:  # a bout between two others costs two changes, so it must last about so long
            return Moves.at_cost(pace.briefest / 2)
        steps = self.trained.durations_s[band, :, None].cpu().double().numpy() * pace.rate / pace.hop
        onward = np.minimum(_PHASES / steps, 0.9)
        change = np.log(onward * self.trained.changes[band].cpu().numpy()) - pace.briefest / pace.hop / 2
        return Moves(change, np.log1p(-onward), np.log(onward), _PHASES)
