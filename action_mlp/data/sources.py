"""Finding recordings that evidently come from one source, by their colours and layout.

False joins cost little while they stay small. What would swallow a class or a fold is a place where
many takes were filmed, and stays apart.
"""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from action_mlp.cache.sketches import Sketch

_LAYOUT_WEIGHT = 0.15
_SAME_CLASS, _OTHER_CLASS = 0.25, 0.08  # the distances that join; only the former would flatter a score
_MUTUAL = 2.5  # two that are each other's nearest may be so many times as far apart
_NEIGHBOURS, _BLOCK = 32, 512
_SCALES = 2 ** (-np.arange(12) / 2)  # of those distances
_FEW = 10  # recordings; a larger source is more likely a place


def look_of(sketch: Sketch) -> np.ndarray:
    """A unit vector: the roots of the colours' shares, and the mean picture."""
    layout = sketch.thumbnails.mean(0, dtype=np.float32)
    layout -= layout.mean()
    layout *= _LAYOUT_WEIGHT**0.5 / max(np.linalg.norm(layout), 1e-6)
    return np.concatenate([np.sqrt((1 - _LAYOUT_WEIGHT) * sketch.colours / sketch.colours.sum()), layout])


def shared_sources(looks: Sequence[np.ndarray], labels: Sequence[set[str]]) -> list[list[int]]:
    """The sets of recordings that share a source, each in order. ``labels`` are those of each recording."""
    if len(looks) < 2:
        return []
    numbers = {label: i for i, label in enumerate(sorted(set().union(*labels)))}
    classes = np.zeros((len(looks), len(numbers)), np.float32)
    for row, own in zip(classes, labels, strict=True):
        row[[numbers[label] for label in own]] = 1
    distances = _neighbours(torch.from_numpy(np.stack(looks)), torch.from_numpy(classes))
    parts = [_parts(distances, scale) for scale in _SCALES]
    sources, settled, totals = [], np.zeros(len(looks), bool), classes.sum(0)
    for level, (part, at_half) in enumerate(zip(parts, parts[2:], strict=False)):
        for number in np.flatnonzero(np.bincount(part[~settled]) > 1):
            members = np.flatnonzero(part == number)
            # Within a place, a source must stand out: its links are half as long as any that leave it.
            if (not level or not np.ptp(at_half[members])) and not _is_place(
                classes[members], totals, len(looks)
            ):
                sources.append(members.tolist())
                settled[members] = True
    return sorted(sources)


def _neighbours(looks: torch.Tensor, classes: torch.Tensor) -> coo_array:
    """Each recording's nearest, with their distances as shares of the one that joins."""
    found = []
    for some, own in zip(looks.split(_BLOCK), classes.split(_BLOCK), strict=True):
        limits = torch.where(own @ classes.T > 0, _SAME_CLASS, _OTHER_CLASS)
        found.append(((1 - some @ looks.T) / limits).topk(min(_NEIGHBOURS, len(looks)), largest=False))
    values, columns = (torch.cat(side).numpy() for side in zip(*found, strict=True))
    numbers, nearest = np.arange(len(looks)), columns[:, 1]  # the first is the recording itself
    mutual = (nearest[nearest] == numbers) & (values[:, 1] < _MUTUAL)
    values[mutual, 1] = values[mutual, 1].clip(max=0.99)
    rows = numbers.repeat(columns.shape[1])
    return coo_array((values.ravel(), (rows, columns.ravel())), (len(looks),) * 2)


def _parts(distances: coo_array, limit: float) -> np.ndarray:
    near = distances.data < limit
    links = csr_array((near[near], (distances.row[near], distances.col[near])), distances.shape)
    parts: np.ndarray = connected_components(links, directed=False)[1]
    return parts


def _is_place(classes: np.ndarray, totals: np.ndarray, count: int) -> bool:
    """``classes`` is ``(members, classes)``; the data have ``totals`` recordings of each, and ``count``."""
    held = classes.sum(0)
    most = np.where(held > _FEW, 1 / 3, 2 / 3) * totals
    mixed = np.count_nonzero(held) > 1
    return bool(((held > most) & (totals > 1)).any() or (mixed and len(classes) > min(count / 5, _FEW)))
