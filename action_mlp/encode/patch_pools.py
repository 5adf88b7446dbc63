"""What detectors found, apart from its tracks: their scores, and the look of their patches."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.core.features import Features, FeatureSet
from action_mlp.encode.base import TrainingSet
from action_mlp.encode.key_frames import joined
from action_mlp.ops.descriptors.box_hog import HOG_LENGTH, hog_parts
from action_mlp.ops.learning.nearest import nearest_word
from action_mlp.ops.learning.sampling import spread

_CLIPS_A_CLASS = 32  # that thresholds are taken from
_NO_THRESHOLD = -1e9


def least_scores(training: TrainingSet, shape: Sequence[int], recall: float) -> Tensor:
    """For each of ``(classes, slots)`` detectors, the score that ``recall`` of its class's key frames reach.

    Unless as many of the other classes' stay below it, the detector gets no threshold: its patches would
    come and go by chance, which drowns how they move.
    """

    def scores_of(label: int) -> Tensor:
        """``(key frames, classes, slots)``. Each key frame has a row for every filled slot."""
        own = training.members(label)
        sets = [training.clips[own[i]]["patches"] for i in spread(len(own), _CLIPS_A_CLASS).tolist()]
        found = FeatureSet.concat(sets).columns
        filled = found["detector"].unique()
        scores = found["score"].new_full(
            (len(found["score"]) // max(1, len(filled)), shape[0] * shape[1]), torch.nan
        )
        scores[:, filled] = found["score"].view(len(scores), len(filled))
        return F.pad(scores, (0, 0, 0, 1), value=torch.nan).view(-1, *shape)

    scores, least = training.map(scores_of, range(shape[0])), []
    for label, own in enumerate(scores):
        others = torch.cat([other[:, label] for other in scores if other is not own])
        low = own[:, label].nanquantile(1 - recall, dim=0)
        least.append(low.where(low > others.nanquantile(recall, dim=0), _NO_THRESHOLD))
    return torch.cat(least)


def pooled_scores(clips: Sequence[Features], detectors: int) -> Tensor:
    """``(clips, 2, detectors)``: the greatest and the mean score over the key frames, or zeros."""
    patches = joined(clips, "patches", "score", "detector").columns
    at, blank = (
        patches["clip"] * detectors + patches["detector"],
        patches["score"].new_zeros(len(clips) * detectors),
    )
    pooled = [
        blank.scatter_reduce(0, at, patches["score"], how, include_self=False) for how in ("amax", "mean")
    ]
    return torch.stack(pooled).unflatten(1, (len(clips), -1)).transpose(0, 1)


def detected(clips: Sequence[Features], fired: FeatureSet, column: str) -> tuple[Tensor, Tensor]:
    """The clip and the float ``column`` of each proposal that is some detector's patch."""
    proposals = joined(clips, "proposals", column).columns
    rows = (fired.columns["proposal"] + torch.searchsorted(proposals["clip"], fired.columns["clip"])).unique()
    return proposals["clip"][rows], proposals[column][rows].float()


def detected_parts(clips: Sequence[Features], fired: FeatureSet) -> tuple[Tensor, Tensor]:
    """The same for the ``(N, 144)`` parts of their HOG."""
    clip, appearance = detected(clips, fired, "appearance")
    parts = hog_parts(appearance[:, :HOG_LENGTH])
    return clip.repeat_interleave(parts.shape[1]), parts.flatten(0, 1)


def residuals(clip: Tensor, points: Tensor, centres: Tensor, clips: int) -> Tensor:
    """VLAD: for each clip and centre, the summed directions from it to the points that it is nearest to.

    The χ² kernel takes no negative values, so each sign gets components of its own.
    """
    word = nearest_word(points, centres)
    sums = centres.new_zeros(clips * len(centres), centres.shape[1])
    sums = sums.index_add_(0, clip * len(centres) + word, F.normalize(points - centres[word])).view(clips, -1)
    return F.normalize(torch.cat([sums, -sums], dim=1).relu(), p=1)
