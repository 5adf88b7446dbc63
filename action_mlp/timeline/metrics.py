"""Scoring timelines against labelled intervals."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

OVERLAPS = (0.1, 0.25, 0.5, 0.75)  # intersection over union; those of the field, and a stricter one


class Interval(NamedTuple):
    """An action on the frames ``[start:stop]``."""

    label: str
    start: int
    stop: int


@dataclass(frozen=True)
class Comparison:
    """One recording. Frames outside the intervals have no action."""

    truth: Sequence[Interval]
    found: Sequence[Interval]
    frames: range  # those that are scored

    def frame_counts(self) -> np.ndarray:
        """Frames that are right, all frames, and the same two of those with an action.

        Where true intervals overlap, any of their labels is right.
        """
        labelled, claimed, right = np.zeros((3, self.frames.stop), dtype=bool)
        for label in {interval.label for interval in (*self.truth, *self.found)}:
            true, found = (self._mask(intervals, label) for intervals in (self.truth, self.found))
            labelled, claimed, right = labelled | true, claimed | found, right | (true & found)
        masks = right | ~(labelled | claimed), np.ones_like(right), right, labelled
        return np.stack(masks)[:, self.frames.start :].sum(1)

    def segment_counts(self, overlap: float) -> np.ndarray:
        """Matched, found and true segments. Each matches at most once, the closest pairs first."""
        truth, found = self._joined(self.truth), self._joined(self.found)
        pairs = (
            (_overlap(true, guess), true, guess)
            for true in truth
            for guess in found
            if true.start < guess.stop and guess.start < true.stop and true.label == guess.label
        )
        trues, guesses = set(), set()
        for shared, true, guess in sorted(pairs, reverse=True):
            if shared >= overlap and true not in trues and guess not in guesses:
                trues.add(true)
                guesses.add(guess)
        return np.array([len(trues), len(found), len(truth)])

    def _mask(self, intervals: Iterable[Interval], label: str) -> np.ndarray:
        mask = np.zeros(self.frames.stop, dtype=bool)
        for name, start, stop in intervals:
            mask[start:stop] |= name == label
        return mask

    def _joined(self, intervals: Iterable[Interval]) -> list[Interval]:
        """Cut to the scored frames. Intervals of one label that touch are one segment."""
        joined: list[Interval] = []
        for label, start, stop in sorted(intervals):
            start, stop = max(start, self.frames.start), min(stop, self.frames.stop)
            if joined and joined[-1].label == label and start <= joined[-1].stop:
                joined[-1] = joined[-1]._replace(stop=max(stop, joined[-1].stop))
            elif start < stop:
                joined.append(Interval(label, start, stop))
        return joined


def timeline_metrics(comparisons: Sequence[Comparison]) -> dict[str, Any]:
    """Pooled over recordings, as fractions; ``None`` where there is nothing to count."""
    right, frames, right_labelled, labelled = np.sum(
        [each.frame_counts() for each in comparisons], 0
    ).tolist()
    by_overlap = {}
    for overlap in OVERLAPS:
        matched, found, true = np.sum([each.segment_counts(overlap) for each in comparisons], 0).tolist()
        by_overlap[str(overlap)] = {
            "precision": _share(matched, found),
            "recall": _share(matched, true),
            "f1": _share(2 * matched, found + true),
        }
    return {
        "frame_accuracy": _share(right, frames),
        "labelled_frame_accuracy": _share(right_labelled, labelled),
        "segment_f1": by_overlap["0.5"]["f1"],
        "by_overlap": by_overlap,
        "frames": frames,
        "true_segments": true,
        "found_segments": found,
    }


def _overlap(a: Interval, b: Interval) -> float:
    return (min(a.stop, b.stop) - max(a.start, b.start)) / (max(a.stop, b.stop) - min(a.start, b.start))


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
