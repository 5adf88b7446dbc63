"""One clip's graphs: the tracks of each detected patch, and the edges between patches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.core.features import Features, FeatureSet
from action_mlp.ops.motion import pairs
from action_mlp.ops.regions.packed import inside_regions, tracks_at


@dataclass(frozen=True)
class Nodes:
    """The patches of one key frame. Detectors that chose the same proposal share a patch."""

    frame: int
    patch: Tensor  # (detectors,) row of ``inside``; P for a detector that did not fire
    track: Tensor  # (A,) rows of the tracks that are alive
    xy: Tensor  # (A, 2) where they are
    inside: Tensor  # (P, A) bool


@dataclass(frozen=True)
class Edges:
    """The edges of one key frame. Pairs of detectors that chose the same two patches share a link."""

    pair: Tensor  # (edges,) which pair of detectors
    link: Tensor  # (edges,) row of the tensors below
    speed: Tensor  # (links, 2L, 2) v, in pixels a frame
    shared: Tensor  # (links, 2L) bool: the steps that both patches live through
    distance: Tensor  # (links, channels) between the patches' histograms


def nodes_of(features: Features, patches: FeatureSet, detectors: int) -> Iterator[Nodes]:
    """The nodes of each key frame that has both a patch and a track."""
    tracks, region = features["tracks"], features["proposals"].columns["region"]
    for frame in patches.frame.unique().tolist():
        track, xy = tracks_at(tracks.frame, tracks.columns["path"], frame)
        if len(track):
            here = patches[patches.frame == frame].columns
            proposal, chosen = here["proposal"].unique(return_inverse=True)
            patch = chosen.new_full((detectors,), len(proposal)).index_put_((here["detector"],), chosen)
            inside = inside_regions(region[proposal], xy, (features.info.height, features.info.width))
            yield Nodes(frame, patch, track, xy, inside)


def tracks_of_detectors(frames: Sequence[Nodes], detectors: int, tracks: FeatureSet) -> Tensor:
    """``(tracks, detectors)`` bool: whether a track lies in a detector's patch in any key frame."""
    member = torch.zeros(len(tracks), detectors, dtype=torch.bool, device=tracks.frame.device)
    for nodes in frames:
        member[nodes.track] |= F.pad(nodes.inside, (0, 0, 0, 1))[nodes.patch].T
    return member


def edges_of(nodes: Nodes, ends: Tensor, tracks: FeatureSet, words: Sequence[Tensor], overlap: int) -> Edges:
    """Connect the pairs of detectors ``ends`` ``(2, pairs)`` whose patches live at the same time."""
    inside, count = nodes.inside.float(), len(nodes.inside)
    steps, alive = pairs.align_steps(
        tracks.columns["path"][nodes.track], tracks.frame[nodes.track] - nodes.frame
    )
    paths, lives = pairs.patch_paths(inside, nodes.xy, steps, alive)

    low, high = nodes.patch[ends].aminmax(dim=0)
    pair = (high < count).nonzero()[:, 0]
    pair = pair[pairs.linked(lives[low[pair]] & lives[high[pair]], overlap)]
    code, link = (low[pair] * count + high[pair]).unique(return_inverse=True)
    first, second = code // count, code % count
    distances = [pairs.histogram_distances(inside, word[nodes.track])[first, second] for word in words]
    speed = pairs.separation_speeds(paths[first], paths[second])
    return Edges(pair, link, speed, lives[first] & lives[second], torch.stack(distances, dim=1))
