"""The key frames of a batch of clips: their proposals, and the tracks that lie inside each."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from action_mlp.core.features import Features, FeatureSet, Tracks
from action_mlp.ops.regions.packed import inside_regions

_VALUES_AT_ONCE = 1 << 26  # in the largest tensors of a group of clips, unless one clip needs more
_KEY_FRAME_VALUES = 1 << 21  # likewise for the key frames that are looked at together, for each clip


def affordable(clips: Sequence[Features], values: Callable[[Features], int]) -> Iterator[Sequence[Features]]:
    """Cut a batch wherever the ``values`` that its clips need would take too much memory."""
    start = total = 0
    for i, need in enumerate(map(values, clips)):
        if i > start and total + need > _VALUES_AT_ONCE:
            yield clips[start:i]
            start, total = i, 0
        total += need
    yield clips[start:]


def joined(clips: Sequence[Features], name: str, *columns: str) -> FeatureSet:
    """Some columns of each clip's set, end to end, with each row's ``clip`` and an ascending ``moment``."""
    sets = [features[name] for features in clips]
    rows = FeatureSet.concat(
        [FeatureSet(s.frame, s.xy, columns={c: s.columns[c] for c in columns}) for s in sets]
    )
    clip = torch.repeat_interleave(
        torch.tensor([len(s) for s in sets], device=rows.xy.device), output_size=len(rows)
    )
    return FeatureSet(
        rows.frame, rows.xy, columns={**rows.columns, "clip": clip, "moment": (clip << 32) + rows.frame}
    )


def padded(first: Tensor, stop: Tensor) -> tuple[Tensor, Tensor]:
    """``(K, longest)`` rows from each ``first`` to its ``stop``, filled up with row 0, and which are real."""
    rows = first[:, None] + torch.arange(int((stop - first).max()) if len(first) else 1, device=first.device)
    real = rows < stop[:, None]
    return rows * real, real


@dataclass(frozen=True)
class KeyFrames:
    """``K`` key frames, each padded to ``P`` proposals and ``A`` live tracks."""

    clip: Tensor  # (K,)
    moment: Tensor  # (K,)
    proposal: Tensor  # (K, P) rows of the batch's proposals
    proposed: Tensor  # (K, P) bool: not padding
    track: Tensor  # (K, A) rows of its tracks
    alive: Tensor  # (K, A) bool: not padding
    remaining: Tensor  # (K, A) frames to each track's last
    xy: Tensor  # (K, A, 2)
    inside: Tensor  # (K, P, A) 1.0 where a track lies in a proposal


class TrackedProposals:
    """The tracks and the proposals of some clips, each :func:`joined`."""

    def __init__(self, clips: Sequence[Features]) -> None:
        self.clips = clips
        tracks = joined(clips, "tracks", "path")
        self.tracks = Tracks(tracks.frame, tracks.xy, columns=tracks.columns)
        self.proposals = joined(clips, "proposals", "region", "box", "order")

    def key_frames(self, per_track: int = 0) -> Iterator[KeyFrames]:
        """A few at a time, leaving room for ``per_track`` more values for each live track."""
        if not len(self.tracks) or not len(self.proposals):
            return
        moments, counts = self.proposals.columns["moment"].unique_consecutive(return_counts=True)
        ends, steps = self.tracks.columns["moment"], self.tracks.steps
        proposal, proposed = padded(counts.cumsum(0) - counts, counts.cumsum(0))
        track, alive = padded(
            torch.searchsorted(ends, moments), torch.searchsorted(ends, moments + steps + 1)
        )
        sizes = self.tracks.path.new_tensor([(one.info.height, one.info.width) for one in self.clips])
        width = (1 + track.shape[1]) * (proposal.shape[1] + per_track + 4 * steps)
        at_once = max(1, _KEY_FRAME_VALUES * len(self.clips) // width)
        for some in zip(
            *(x.split(at_once) for x in (moments, proposal, proposed, track, alive)), strict=True
        ):
            moment, proposal, proposed, track, alive = some
            clip, remaining = (
                self.proposals.columns["clip"][proposal[:, 0]],
                (ends[track] - moment[:, None]) * alive,
            )
            xy = self.tracks.path[track, steps - remaining]
            inside = inside_regions(self.proposals.columns["region"][proposal], xy, sizes[clip, None])
            inside = (inside & proposed[..., None] & alive[:, None]).float()
            yield KeyFrames(clip, moment, proposal, proposed, track, alive, remaining, xy, inside)


def histograms(clip: Tensor, word: Tensor, weights: Tensor, clips: int, words: int) -> Tensor:
    """``(clips, G, words)``: for each column of the rows' ``(N, G)`` weights, their sum for each word."""
    counts = weights.new_zeros(clips * words, weights.shape[1]).index_add_(0, clip * words + word, weights)
    return counts.unflatten(0, (clips, words)).mT
