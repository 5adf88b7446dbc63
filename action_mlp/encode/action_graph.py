"""The graphs of key frames: the tracks of each detected patch, and the edges between patches."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.core.features import FeatureSet, Tracks
from action_mlp.encode.key_frames import KeyFrames
from action_mlp.ops.motion import pairs


@dataclass(frozen=True)
class Edges:
    """The edges of some key frames. Pairs of detectors that chose the same two patches share a link."""

    key: Tensor  # (edges,) which key frame
    pair: Tensor  # (edges,) which pair of detectors
    link: Tensor  # (edges,) row of the tensors below
    speed: Tensor  # (links, 2L, 2) v, in pixels a frame
    shared: Tensor  # (links, 2L) bool: the steps that both patches live through
    distance: Tensor  # (links, channels) between the patches' histograms


def chosen_patches(keys: KeyFrames, fired: FeatureSet, proposals: FeatureSet, detectors: int) -> Tensor:
    """``(K, detectors)``: which of its key frame's P proposals is each detector's patch; P for none."""
    count, width = keys.proposal.shape
    moment, clip = fired.columns["moment"], fired.columns["clip"]
    key = torch.searchsorted(keys.moment, moment).clamp_(max=count - 1)
    place = (
        fired.columns["proposal"]
        + torch.searchsorted(proposals.columns["clip"], clip)
        - keys.proposal[key, 0]
    )
    chosen = key.new_full((count + 1, detectors), width)  # the last row takes those of other key frames
    return chosen.index_put_(
        (key.where(keys.moment[key] == moment, count), fired.columns["detector"]), place
    )[:-1]


def tracks_of_patches(keys: KeyFrames, chosen: Tensor) -> Tensor:
    """``(K, A, detectors)``: 1.0 where a live track lies in a detector's patch."""
    inside = F.pad(keys.inside.mT, (0, 1))
    return inside.gather(2, chosen[:, None].expand(-1, inside.shape[1], -1))


def edges_of(
    keys: KeyFrames,
    chosen: Tensor,
    ends: Tensor,
    tracks: Tracks,
    words: Sequence[tuple[Tensor, int]],
    overlap: int,
) -> Edges:
    """Connect the pairs of detectors ``ends`` ``(2, pairs)`` whose patches live at the same time.

    Args:
        words: For each channel, every track's word and the number of words.
    """
    steps, alive = pairs.align_steps(tracks.path[keys.track], keys.remaining)
    paths, lives = pairs.patch_paths(keys.inside, keys.xy, steps, alive)
    count = keys.inside.shape[1]
    linked = F.pad(pairs.linked(lives.float() @ lives.float().mT, overlap), (0, 1, 0, 1))
    first, second = chosen[:, ends].unbind(1)
    code = first.minimum(second) * (count + 1) + first.maximum(second)
    key, pair = linked.flatten(1).gather(1, code).nonzero().T
    codes, link = (key * (count + 1) ** 2 + code[key, pair]).unique(return_inverse=True)
    at, low, high = codes // (count + 1) ** 2, codes // (count + 1) % (count + 1), codes % (count + 1)
    distances = [
        pairs.histogram_distances(keys.inside, word[keys.track], n)[at, low, high] for word, n in words
    ]
    speed = pairs.separation_speeds(paths[at, low], paths[at, high])
    return Edges(key, pair, link, speed, lives[at, low] & lives[at, high], torch.stack(distances, dim=1))
