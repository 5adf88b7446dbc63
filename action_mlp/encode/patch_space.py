"""The space in which detectors see proposals.

Raw HOG varies most along a few directions that all edges share, and a patch of one colour has the most
peaked histogram. Detectors mined on raw features therefore settle on blank pieces of background.

Pretrained features have no colour part, and are whitened as HOG is.
"""

from collections.abc import Sequence
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.core.features import Features, FeatureSet
from action_mlp.encode.key_frames import joined
from action_mlp.ops.descriptors.box_hog import HOG_LENGTH, SMALLEST_SIDE_PX

_POWER_STEPS = 4
_SPARE_AXES = 16  # found beside those that are kept, which then converge sooner
_RIDGE = 0.01  # of the mean variance: an axis that the sample barely fills is not blown up
_ALWAYS_USABLE = 0.25  # the largest share of a clip's proposals, so that far actors have patches too


def usable_proposals(clips: Sequence[Features], column: str, min_area: float) -> FeatureSet:
    """The proposals whose box is described and covers the share ``min_area`` of the frame, :func:`joined`.

    Their ``row`` is their place among their own clip's.
    """
    rows = joined(clips, "proposals", column, "box")
    box, clip = rows.columns["box"], rows.columns["clip"]
    row = torch.arange(len(rows), device=box.device) - torch.searchsorted(clip, clip)
    sides = box[:, 2:] - box[:, :2]
    area = sides.prod(1).where(sides.amin(1) >= SMALLEST_SIDE_PX, torch.nan)
    areas = box.new_full((len(clips), max(1, *(len(one["proposals"]) for one in clips))), torch.nan)
    large = areas.index_put_((clip, row), area).nanquantile(1 - _ALWAYS_USABLE, dim=1)
    wanted = box.new_tensor([min_area * one.info.height * one.info.width for one in clips])
    rows = replace(rows, columns={**rows.columns, "row": row})
    return rows[(area >= large.minimum(wanted)[clip]).nonzero()[:, 0]]


def fit_space(
    appearance: Tensor, components: int, seed: int, shape: int = HOG_LENGTH
) -> tuple[Tensor, Tensor]:
    """The ``(D,)`` centre of ``(N, D)`` appearances, and ``(shape, R)`` axes that whiten their HOG.

    The first ``shape`` values are the HOG, and the rest the colour.
    """
    values = _rooted(appearance, shape)
    centre = values.sum(0) / max(1, len(values))
    hog = (values - centre)[:, :shape]
    # Subspace iteration. torch.pca_lowrank would draw from the global generator.
    axes = torch.randn(hog.shape[1], components + _SPARE_AXES, generator=torch.Generator().manual_seed(seed))
    axes = axes.to(hog.device)
    for _ in range(_POWER_STEPS):
        axes = torch.linalg.qr(hog.T @ (hog @ axes)).Q
    along = hog @ axes
    variance, turn = (part[..., -components:] for part in torch.linalg.eigh(along.T @ along))
    return centre, axes @ turn * (variance + _RIDGE * variance.mean() + 1e-12).rsqrt()


def to_space(appearance: Tensor, centre: Tensor, axes: Tensor, colour_weight: float) -> Tensor:
    """``(N, R + colour bins)``: the whitened HOG at unit length, then the centred colour."""
    hog, colour = (_rooted(appearance, len(axes)) - centre).tensor_split([len(axes)], dim=1)
    return torch.cat([F.normalize(hog @ axes), colour_weight * colour], dim=1)


def _rooted(appearance: Tensor, shape: int) -> Tensor:
    hog, colour = appearance.detach().float().tensor_split([shape], dim=1)
    return torch.cat([hog, F.normalize(colour.sqrt())], dim=1)
