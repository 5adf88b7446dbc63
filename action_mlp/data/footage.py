"""Finding recordings that show the same footage, although they were re-encoded, resized or trimmed.

Takes in one scene look alike too, so it is the changes that must agree, frame by frame. An index
proposes moments at which two recordings change alike, and all that they then share is compared.
"""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from scipy.cluster.hierarchy import DisjointSet
from torch import Tensor

from action_mlp._util.threads import map_threads
from action_mlp.cache.sketches import SIDE, Sketch

_LAG_S = 0.147  # a moment is the change over this time: four frames at any rate from 24 to 30
_INDEX_STEP, _QUERIES = 2, 6  # every second moment is indexed, and so many of a recording are looked up
_PROJECTION = np.random.default_rng(0).normal(size=(SIDE * SIDE, 64)).astype(np.float32)
_ALIKE, _HITS = 0.85, 4  # the cosine from which a moment is proposed, and how many are for each query
_CELL_MOMENTS, _PROBES = 2048, 8  # a query meets the moments in so many cells of about this size

_LEAST_FRAMES, _LEAST_SHARE = 8, 1 / 3  # what copies share, in frames and of the shorter one
_COMPARED_FRAMES = 32
_NOISE = 2.0  # grey levels by which compression moves a thumbnail's pixel
_MOST_UNEXPLAINED = 0.13  # of all changes beyond that
_MOST_STRAY = 0.2  # of a usual frame's largest change, for its largest difference beyond the noise
_MOST_SHIFT = 3.0  # grey levels between the mean pictures


class _Moments(NamedTuple):
    """A recording's entries in the index, and its queries: unit vectors, with the frames of each."""

    vectors: np.ndarray
    frames: np.ndarray
    queries: np.ndarray
    query_frames: np.ndarray

    @staticmethod
    def of(sketch: Sketch) -> _Moments:
        lag = max(1, round(_LAG_S / _period_s(sketch)))
        levels = _levels(sketch.thumbnails)
        changes = _beyond(levels[lag:] - levels[:-lag], 1.0) @ _PROJECTION
        sizes = np.linalg.norm(changes, axis=1)
        moving = np.flatnonzero(sizes)
        vectors = (changes[moving] / sizes[moving, None]).astype(np.float16)
        parts = np.array_split(np.arange(len(moving)), _QUERIES)
        asked = [part[sizes[moving[part]].argmax()] for part in parts if len(part)]
        frames = moving + lag // 2
        return _Moments(vectors[::_INDEX_STEP].copy(), frames[::_INDEX_STEP], vectors[asked], frames[asked])


def same_footage(
    count: int, sketch: Callable[[int], Sketch | None], workers: int, *, asking: int | None = None
) -> list[list[int]]:
    """The sets of recordings that share footage, directly or through others, each in order.

    Args:
        sketch: Gives that of each of ``count`` recordings, if it has one.
        asking: Only pairs with one of the first so many matter.
    """
    made = map_threads(lambda number: (own := sketch(number)) and _Moments.of(own), range(count), workers)
    moments = {number: own for number, own in enumerate(made) if own}
    sets, sketch = DisjointSet(range(count)), lru_cache(256)(sketch)
    tried = set()
    for one, frame, other, other_frame in _proposals(moments):
        offset = (one, other, other_frame - frame) if one < other else (other, one, frame - other_frame)
        if offset in tried or offset[0] >= (asking or count) or sets.connected(one, other):
            continue
        tried.add(offset)
        if not ((first := sketch(one)) and (second := sketch(other))):
            continue
        if _period_s(first) < _period_s(second):  # each frame of the slower one is in the faster one
            first, frame, second, other_frame = second, other_frame, first, frame
        if any(_agree(first, second, places) for places in _alignments(first, frame, second, other_frame)):
            sets.merge(one, other)
    return sorted(sorted(members) for members in sets.subsets() if len(members) > 1)


def _proposals(moments: dict[int, _Moments]) -> Iterator[tuple[int, int, int, int]]:
    """A recording and a frame of it, then another recording and its frame."""
    owners = np.repeat(list(moments), [len(own.frames) for own in moments.values()])
    askers = np.repeat(list(moments), [len(own.query_frames) for own in moments.values()])
    if len(moments) < 2 or not len(owners):
        return
    vectors, frames, queries, query_frames = map(np.concatenate, zip(*moments.values(), strict=True))
    cosines, hits = _nearest(*map(torch.from_numpy, (queries, askers, vectors, owners)))
    for query, place in (cosines > _ALIKE).nonzero().tolist():
        hit = int(hits[query, place])
        yield int(askers[query]), int(query_frames[query]), int(owners[hit]), int(frames[hit])


def _nearest(queries: Tensor, askers: Tensor, vectors: Tensor, owners: Tensor) -> tuple[Tensor, Tensor]:
    """Each query's best cosines with other recordings' vectors, and which those are: ``(Q, _HITS)``."""
    count = math.ceil(len(vectors) / _CELL_MOMENTS)
    centres = vectors[torch.arange(count) * len(vectors) // count].float()
    cells = torch.cat([(some.float() @ centres.T).argmax(1) for some in vectors.split(_CELL_MOMENTS)])
    probed = (queries.float() @ centres.T).topk(min(_PROBES, count)).indices
    cosines, hits = torch.zeros(len(queries), _HITS), torch.zeros(len(queries), _HITS, dtype=torch.long)
    for cell in range(count):
        members = (cells == cell).nonzero()[:, 0]
        inside = vectors[members].float().T
        for rows in (probed == cell).nonzero()[:, 0].split(256):
            found = (queries[rows].float() @ inside).masked_fill_(askers[rows, None] == owners[members], 0)
            best = found.topk(min(_HITS, len(members)))
            cosines[rows], kept = torch.cat([cosines[rows], best.values], 1).topk(_HITS)
            hits[rows] = torch.cat([hits[rows], members[best.indices]], 1).gather(1, kept)
    return cosines, hits


def _alignments(one: Sketch, frame: int, other: Sketch, other_frame: int) -> Iterator[np.ndarray]:
    """Where each frame of ``one`` lies in ``other``, or -1. A copy keeps the frames, or else the times."""
    by_number = np.arange(len(one.times_s)) + other_frame - frame
    yield np.where((by_number >= 0) & (by_number < len(other.times_s)), by_number, -1)
    times_s = one.times_s - one.times_s[frame] + other.times_s[other_frame]
    by_time = np.interp(times_s, other.times_s, np.arange(len(other.times_s)), -1, -1).round().astype(int)
    if (by_time != by_number)[by_time >= 0].any():
        yield by_time


def _agree(one: Sketch, other: Sketch, places: np.ndarray) -> bool:
    shared = np.flatnonzero(places >= 0)
    if len(shared) < _LEAST_FRAMES:
        return False
    reach = places[shared[-1]] - places[shared[0]] + 1
    if max(len(shared) / len(places), reach / len(other.times_s)) < _LEAST_SHARE:
        return False
    shared = shared[:: math.ceil(len(shared) / _COMPARED_FRAMES)]
    near = (places[shared] + np.array([[-1], [0], [1]])).clip(0, len(other.times_s) - 1)
    own, others = _levels(one.thumbnails[shared]), _levels(other.thumbnails[near])
    others *= np.linalg.norm(own) / (np.linalg.norm(others[1]) + 1e-3)  # converters differ in their range
    differences = own - others
    shift = _least(differences).mean(0)  # what resampling did to the scene
    if np.abs(shift).mean() > _MOST_SHIFT:
        return False
    left, changes = np.abs(_least(differences - shift)), np.abs(own - own.mean(0))
    strays = left.max(1) > 1.25 * _NOISE + _MOST_STRAY * changes.max(1)
    unexplained, moved = _beyond(left, _NOISE).sum(), _beyond(changes, _NOISE).sum()
    return bool(moved > len(own) and unexplained < _MOST_UNEXPLAINED * moved and strays.mean() <= 0.5)


def _least(differences: np.ndarray) -> np.ndarray:
    """Of ``(neighbours, frames, pixels)``, each frame's differences from its most similar neighbour."""
    best = np.einsum("nfp,nfp->nf", differences, differences).argmin(0)
    return differences[best, np.arange(len(best))]


def _levels(thumbnails: np.ndarray) -> np.ndarray:
    """Without each one's brightness, since lamps flicker alike in all takes."""
    levels = thumbnails.astype(np.float32)
    return levels - levels.mean(-1, keepdims=True)


def _beyond(values: np.ndarray, noise: float) -> np.ndarray:
    return values - values.clip(-noise, noise)


def _period_s(sketch: Sketch) -> float:
    times_s = sketch.times_s
    return float(times_s[-1] - times_s[0]) / (len(times_s) - 1) if len(times_s) > 1 else _LAG_S
