"""Scoring timelines against labelled intervals."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

OVERLAPS = (0.1, 0.25, 0.5, 0.75)  # intersection over union; those of the field, and a stricter one


class Interval(NamedTuple):
    """An action on the frames ``[start:stop]``."""

    label: str
    start: int
    stop: int


def mask_of(spans: Iterable[tuple[int, int]], length: int) -> np.ndarray:
    """True on the frames ``[start:stop]`` of each span."""
    mask = np.zeros(length, dtype=bool)
    for start, stop in spans:
        mask[start:stop] = True
    return mask


def spans_of(mask: np.ndarray) -> np.ndarray:
    """``(N, 2)``: the start and the stop of each unbroken run of true values."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


@dataclass(frozen=True)
class Comparison:
    """One recording. Scored frames outside the intervals have no action.

    Intervals of one label that touch are one bout, and unscored frames cut a bout in two.
    """

    truth: Sequence[Interval]
    found: Sequence[Interval]
    frames: range | Sequence[range]  # those that are scored

    @cached_property
    def scored(self) -> np.ndarray:
        parts = [self.frames] if isinstance(self.frames, range) else self.frames
        return mask_of(((p.start, p.stop) for p in parts), max((p.stop for p in parts), default=0))

    def masks(self, label: str) -> tuple[np.ndarray, np.ndarray]:
        """The scored frames that have the label, and those that were given it."""
        true, found = (
            self.scored & mask_of((one[1:] for one in side if one.label == label), len(self.scored))
            for side in (self.truth, self.found)
        )
        return true, found


def timeline_metrics(comparisons: Sequence[Comparison], *, several: bool = False) -> dict[str, Any]:
    """Pooled over recordings, as fractions; ``None`` where there is nothing to count.

    Args:
        several: A frame is right only with all its labels and no other. Else any one of them will do.
    """
    frames, counts = np.zeros(4, int), defaultdict[str, Any](int)
    for one in comparisons:
        labelled, hit, wrong = np.zeros((3, len(one.scored)), dtype=bool)
        for label in {interval.label for interval in (*one.truth, *one.found)}:
            true, found = one.masks(label)
            labelled, hit, wrong = labelled | true, hit | (true & found), wrong | (true ^ found)
            counts[label] += _counts(true, found)
        right = one.scored & (~wrong if several else ~wrong | hit)
        frames += right.sum(), one.scored.sum(), (right & labelled).sum(), labelled.sum()
    pooled = _figures(sum(counts.values(), np.zeros((1 + len(OVERLAPS), 3), int)))
    return {
        "frame_accuracy": _share(*frames[:2]),
        "labelled_frame_accuracy": _share(*frames[2:]),
        **pooled,
        "frames": int(frames[1]),
        "per_class": {label: _figures(counts[label]) for label in sorted(counts) if counts[label].any()},
    }


def _counts(true: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Matched, found and true: first of the frames, then of the bouts at each overlap."""
    trues, guesses = spans_of(true), spans_of(found)
    shared = spans_of(true & found)  # each lies in one true bout and one found bout
    pairs = [np.searchsorted(side[:, 0], shared[:, 0], "right") - 1 for side in (trues, guesses)]
    union = np.ptp(np.hstack([trues[pairs[0]], guesses[pairs[1]]]), axis=1)
    overlaps, matched = np.ptp(shared, axis=1) / union, list[float]()
    taken_trues, taken_guesses = set(), set()
    for overlap, one, guess in sorted(zip(overlaps, *pairs, strict=True), reverse=True):
        if one not in taken_trues and guess not in taken_guesses:  # each matches once, the closest first
            taken_trues.add(one)
            taken_guesses.add(guess)
            matched.append(overlap)
    bouts = [[sum(o >= least for o in matched), len(guesses), len(trues)] for least in OVERLAPS]
    return np.array([[(true & found).sum(), found.sum(), true.sum()], *bouts])


def _figures(counts: np.ndarray) -> dict[str, Any]:
    by_frame, *by_bout = (
        {"precision": _share(matched, found), "recall": _share(matched, true)}
        | {"f1": _share(2 * matched, found + true)}
        for matched, found, true in counts
    )
    by_overlap = dict(zip(map(str, OVERLAPS), by_bout, strict=True))
    return {
        "segment_f1": by_overlap["0.5"]["f1"],
        "by_overlap": by_overlap,
        "by_frame": by_frame,
        "true_segments": int(counts[1, 2]),
        "found_segments": int(counts[1, 1]),
    }


def _share(part: int, whole: int) -> float | None:
    return float(part / whole) if whole else None
