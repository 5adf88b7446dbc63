"""The space in which detectors see proposals.

Raw HOG varies most along a few directions that all edges share, and a patch of one colour has the most
peaked histogram. Detectors mined on raw features therefore settle on blank pieces of background.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.core.features import Features
from action_mlp.ops.descriptors.box_hog import HOG_LENGTH

_POWER_STEPS = 4
_SPARE_AXES = 16  # found beside those that are kept, which then converge sooner
_RIDGE = 0.01  # of the mean variance: an axis that the sample barely fills is not blown up
_ALWAYS_USABLE = 0.25  # the largest share of a clip's proposals, so that far actors have patches too


def usable_rows(features: Features, min_area: float) -> Tensor:
    """The proposals that are described, and whose box covers the share ``min_area`` of the frame."""
    columns = features["proposals"].columns
    rows = (columns["appearance"].sum(1) != 0).nonzero()[:, 0]
    if not len(rows):
        return rows
    area = (columns["box"][rows, 2:] - columns["box"][rows, :2]).prod(1)
    wanted = min_area * features.info.height * features.info.width
    return rows[area >= area.quantile(1 - _ALWAYS_USABLE).clamp(max=wanted)]


def fit_space(appearance: Tensor, components: int, seed: int) -> tuple[Tensor, Tensor]:
    """The ``(D,)`` centre of ``(N, D)`` appearances, and ``(HOG length, R)`` axes that whiten their HOG."""
    values = _rooted(appearance)
    centre = values.sum(0) / max(1, len(values))
    hog = (values - centre)[:, :HOG_LENGTH]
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
    hog, colour = (_rooted(appearance) - centre).tensor_split([HOG_LENGTH], dim=1)
    return torch.cat([F.normalize(hog @ axes), colour_weight * colour], dim=1)


def _rooted(appearance: Tensor) -> Tensor:
    hog, colour = appearance.detach().float().tensor_split([HOG_LENGTH], dim=1)
    return torch.cat([hog, F.normalize(colour.sqrt())], dim=1)
