"""Where tracks lie on the salient foreground, and how they move against it. This is not in the paper."""

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.core.features import Tracks
from action_mlp.encode.key_frames import TrackedProposals

_BAND_SHARPNESS = 2.0  # a track one deviation from a band's middle counts e^-2 as much in it
_BACKGROUND_WEIGHT = 0.01  # so that a clip without foreground is described by all its tracks
_SHAPE_STEPS = 5
_SHAPE_FLOOR_PX = 1.0  # a frame, summed over those steps; keeps jitter from being scaled up to a movement


def places(batch: TrackedProposals) -> Tensor:
    """``(tracks, 9)``: each track's share in 3x3 overlapping cells on the foreground, by row and column.

    A key frame's proposals give the foreground's centre and size, so the cells follow the actor. A track's
    shares add up to about the share of its key frames on which it lies in some proposal.
    """
    boxes, sums = batch.proposals.columns["box"], batch.tracks.path.new_zeros(len(batch.tracks), 4)
    for keys in batch.key_frames():
        shares = F.normalize(keys.proposed.float(), p=1)[..., None]
        centres, sides = batch.proposals.xy[keys.proposal], (boxes[:, 2:] - boxes[:, :2])[keys.proposal]
        centre = (shares * centres).sum(1, keepdim=True)
        variance = (shares * ((centres - centre).square() + sides.square() / 12)).sum(1, keepdim=True)
        offsets = (keys.xy - centre) / variance.mean(2, keepdim=True).sqrt()
        seen = F.pad(torch.cat([offsets, keys.inside.amax(1)[..., None]], dim=2), (0, 1), value=1.0)
        sums.index_add_(0, keys.track.flatten(), (seen * keys.alive[..., None]).flatten(0, 1))
    offset, salient = (sums[:, :3] / sums[:, 3:].clamp(min=1)).split(2, dim=1)
    middles = torch.arange(-1, 2, device=sums.device)[:, None]
    across, down = ((offset.T[:, None] - middles).square() * -_BAND_SHARPNESS).softmax(1)
    return (down[:, None] * across).flatten(0, 1).T * (salient + _BACKGROUND_WEIGHT)


def own_shapes(tracks: Tracks, weights: Tensor) -> Tensor:
    """``(N, 10)``: the steps of joined tracks less the weighted mean step of their frame, over their length.

    The camera's motion and the body's cancel, and a limb's is left.
    """
    steps, ends = tracks.path.diff(dim=1), tracks.columns["moment"]
    # One axis of time for all clips, without the gaps in which no track lives.
    first = ends.diff(prepend=ends[:1]).clamp(max=tracks.steps).cumsum(0)
    when = first[:, None] + torch.arange(tracks.steps, device=ends.device)
    votes = (F.pad(steps, (0, 1), value=1.0) * weights[:, None, None]).flatten(0, 1)
    sums = votes.new_zeros(len(votes), 3).index_add_(0, when.flatten(), votes)[when]
    own = F.adaptive_avg_pool1d((steps - sums[..., :2] / sums[..., 2:]).mT, _SHAPE_STEPS)
    return own.flatten(1) / (torch.hypot(*own.unbind(1)).sum(1, keepdim=True) + _SHAPE_FLOOR_PX)
