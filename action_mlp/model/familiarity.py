"""Telling movement that is like the training clips' from any other."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp._util.errors import InputError, require_positive
from action_mlp.classify.linear_svm import inner_folds
from action_mlp.core.features import FeatureSet
from action_mlp.core.stage import Stage
from action_mlp.encode.base import TrainingSet
from action_mlp.ops.learning.sampling import spread

_TESTED_CLIPS = 300  # whose likeness sets the limit
# Training clips that hardly differ say little of how new ones will. The limit then lies this far below
# their likeness, less so many of their own deviations.
_WIDEST_MARGIN, _NARROWING = 0.16, 4.0
_UNKNOWN_MARGIN = 0.3  # if all clips of each class come from one recording
_WHITENING = 0.25  # 0.5 would give all axes one variance, and noise too much weight


class Familiarity(Stage):
    """Measures how like a known class a clip's movement is, so that the model can decline the rest.

    Some motion descriptors of each class are kept. A clip's likeness to a class is the mean cosine of its
    own descriptors to their nearest kept ones (Boiman, Shechtman and Irani, 2008). Being a mean, it does not
    depend on the clip's length, so one limit serves clips and a timeline's windows.

    Args:
        declined: The share of genuine clips that may be declined. The limit is set on training clips, each
            compared with the descriptors of other groups only.
        ignored: Channels that are left out, because they change with the scene.
        kept: Descriptors that are kept of each class.
        rows: Descriptors that are taken from a clip.
        dimensions: Principal axes that they keep.

    Example:
        >>> from action_mlp import ActionRecognizer
        >>> wary = ActionRecognizer.from_pipeline("fast", ["decision.familiarity.declined=0.1"])
        >>> wary.chain.decision.familiarity.declined
        0.1
    """

    centre: Tensor  # (D,)
    axes: Tensor  # (D, dimensions)
    examples: Tensor  # (classes, kept, dimensions), of length 1
    limit: Tensor  # ()

    def __init__(
        self,
        *,
        declined: float = 0.02,
        ignored: Sequence[str] = ("hog",),
        kept: int = 384,
        rows: int = 96,
        dimensions: int = 80,
    ) -> None:
        super().__init__()
        require_positive(kept=kept, rows=rows, dimensions=dimensions)
        if not 0 < declined < 0.5:
            raise InputError(f"declined must be a share above 0 and under 0.5, got {declined}")
        self.declined = declined
        self.ignored = list(ignored)
        self.kept = kept
        self.rows = rows
        self.dimensions = dimensions

    def fit(self, training: TrainingSet) -> None:
        """The clips hold one set: their motion. With too little of it to test on, nothing is declined."""
        generator = torch.Generator().manual_seed(training.seed)
        members = [training.members(label) for label in range(training.class_count)]
        each = -(-_TESTED_CLIPS // len(members))
        chosen = [own[at] for own in members for at in spread(len(own), each).tolist()]

        def draw(i: int) -> list[Tensor]:
            (rows,) = training.clips[i].sets.values()
            count = max(self.rows, -(-self.kept // len(members[training.labels[i]])))
            return self._channels(rows[spread(len(rows), count, rows.frame.device)])

        drawn = {
            i: own for i, own in zip(chosen, training.map(draw, chosen), strict=True) if own and len(own[0])
        }
        if not drawn:
            return
        self._fit_axes([torch.cat(channel).float() for channel in zip(*drawn.values(), strict=True)])
        points = [self._projected(torch.cat(channels, dim=1)) for channels in drawn.values()]
        labels = [training.labels[i] for i in drawn]
        folds = inner_folds(labels, [training.groups[i] for i in drawn])
        sizes = torch.tensor([len(own) for own in points])
        label_of, fold_of = (torch.tensor(values).repeat_interleave(sizes) for values in (labels, folds))
        picks = []
        for label in sorted(set(labels)):
            own = (label_of == label).nonzero()[:, 0]
            picks.append(
                own[torch.randperm(len(own), generator=generator)][torch.arange(self.kept) % len(own)]
            )
        picked = torch.stack(picks)
        examples = torch.cat(points)[picked.to(self.axes.device)]

        def held_out(at: int) -> float:
            others = (fold_of[picked] != folds[at]).to(examples.device)
            own = points[at][spread(len(points[at]), self.rows, examples.device)]
            return float(_likeness(own[None], examples * others[..., None]))

        tested = [at for at, label in enumerate(labels) if labels.count(label) > 1]
        if len(tested) > 2:
            self.register_buffer("examples", examples.half())
            apart = any(folds[at] >= 0 for at in tested)
            self.register_buffer("limit", self._limit(torch.tensor(training.map(held_out, tested)), apart))

    def forward(self, clips: Sequence[FeatureSet]) -> Tensor:
        """``(B,)`` likenesses, up to 1. Each clip must have rows."""
        rows = FeatureSet.concat(clips)
        sizes = torch.tensor([len(clip) for clip in clips], device=rows.frame.device)[:, None]
        nth = 2 * torch.arange(self.rows, device=sizes.device) + 1
        taken = (sizes.cumsum(0) - sizes + nth * sizes // (2 * self.rows)).flatten()
        points = self._projected(torch.cat([values[taken] for values in self._channels(rows)], dim=1))
        return _likeness(points.unflatten(0, (len(clips), -1)), self.examples.to(points))

    def doubts(self, clips: Sequence[FeatureSet]) -> list[str | None]:
        """For each clip, why it is unlike the training clips, if it is. Stillness is not judged here."""
        moving = [clip for clip in clips if len(clip)]
        if not moving or not hasattr(self, "limit"):
            return [None] * len(clips)
        likenesses, limit = iter(self(moving).tolist()), float(self.limit)
        return [
            f"unknown: its movement is unlike the training clips' (likeness {found:.3f}, under {limit:.3f})"
            if len(clip) and (found := next(likenesses)) < limit
            else None
            for clip in clips
        ]

    def _channels(self, rows: FeatureSet) -> list[Tensor]:
        return [values for name, values in sorted(rows.channels.items()) if name not in self.ignored]

    def _fit_axes(self, channels: Sequence[Tensor]) -> None:
        """Principal axes of the joined channels, which all get the same total variance first."""
        scale = torch.cat(
            [(rows.var(0, correction=0).sum() + 1e-12).rsqrt().expand(rows.shape[1]) for rows in channels]
        )
        joined = torch.cat(list(channels), dim=1)
        centred = (joined - joined.mean(0)) * scale
        variance, axes = torch.linalg.eigh((centred.T @ centred).cpu() / len(centred))
        axes = (axes / variance.clamp(min=1e-6) ** _WHITENING)[:, -self.dimensions :]
        self.register_buffer("centre", joined.mean(0))
        self.register_buffer("axes", scale[:, None] * axes.to(scale))

    def _projected(self, rows: Tensor) -> Tensor:
        return F.normalize((rows.to(self.centre) - self.centre) @ self.axes, dim=1)

    def _limit(self, likenesses: Tensor, apart: bool) -> Tensor:
        """A quantile; or, where the clips are too few for one, what Student's t predicts for a new clip.

        Unless the clips were tested ``apart``, against other groups, nothing is known of how groups differ.
        """
        from scipy.stats import t

        count, deviation = len(likenesses), float(likenesses.std())
        margin = _WIDEST_MARGIN - _NARROWING * deviation if apart else _UNKNOWN_MARGIN
        if count * self.declined < 1:
            margin = max(margin, t.ppf(1 - self.declined, count - 1) * (1 + 1 / count) ** 0.5 * deviation)
        return likenesses.quantile(self.declined).minimum(likenesses.mean() - margin)


def _likeness(points: Tensor, examples: Tensor) -> Tensor:
    """Of ``(B, N, D)`` to the likest class of ``(classes, kept, D)``."""
    cosines = (points @ examples.flatten(0, 1).T).unflatten(2, examples.shape[:2])
    return cosines.amax(3).mean(1).amax(1)
