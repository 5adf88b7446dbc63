"""Many linear SVMs on one set of points, trained together.

One SVM at a time is bound by memory: each pass reads every point for one dot product. Together, a
pass is a matrix product.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.ops.learning.sampling import spread

_SHARED_AXES = 6
_OWN_AXES = 12
_LINE_STEPS = 3  # Newton steps along a direction; the objective is piecewise quadratic there


def decision_values(weights: Tensor, points: Tensor) -> Tensor:
    """``(K, N)`` scores of ``(N, D)`` points under ``(K, D + 1)`` weights, whose last value is the bias."""
    return _product(weights[:, :-1], points.detach().float().T) + weights[:, -1:]


def balanced_costs(signs: Tensor, cost: float) -> Tensor:
    """``(K, N)`` costs that average ``cost`` and give both sides of each SVM the same total."""
    positive, negative = signs > 0, signs < 0
    shares = sum(side / side.sum(1, keepdim=True).clamp(min=1) for side in (positive, negative))
    return cost / 2 * (positive | negative).sum(1, keepdim=True) * shares


def svm_objective(weights: Tensor, scores: Tensor, signs: Tensor, costs: Tensor) -> Tensor:
    """½‖w‖² + Σ cost · max(0, 1 - sign · score)², ``(K,)``. As in LIBLINEAR, w includes the bias."""
    return weights.square().sum(1) / 2 + (costs * (1 - signs * scores).relu().square()).sum(1)


@torch.no_grad()
def linear_svms(
    points: Tensor, signs: Tensor, costs: Tensor, *, tolerance: float = 0.01, max_steps: int = 200
) -> Tensor:
    """Minimise :func:`svm_objective` by preconditioned conjugate gradients.

    Args:
        points: ``(N, D)``.
        signs: ``(K, N)``: +1 or -1, or 0 for a point that an SVM ignores.
        costs: ``(K, N)``.
        tolerance: Stop when every objective is proved to be within this share of its minimum.

    Returns:
        ``(K, D + 1)`` float32 weights; the last is the bias.
    """
    if points.ndim != 2 or signs.shape != costs.shape or signs.shape[1:] != points.shape[:1]:
        raise ValueError(
            f"need (N, D) points and (K, N) signs, got {tuple(points.shape)}, {tuple(signs.shape)}"
        )
    points, signs = F.pad(points.float(), (0, 1), value=1.0), signs.float()
    costs = costs * signs.abs()
    axes, coordinates = _steep_axes(points, signs > 0)
    identity = torch.eye(axes.shape[1], device=points.device)

    weights, scores = points.new_zeros(len(signs), points.shape[1]), torch.zeros_like(signs)
    direction, last_gradient = torch.zeros_like(weights), torch.zeros_like(weights)
    last_slope = points.new_ones(len(signs), 1)
    for _ in range(max_steps):
        stiffness = _stiffness(scores, signs, costs)
        gradient = weights + _product(stiffness * (scores - signs), points)
        excess = gradient.square().sum(1) / 2  # bounds the distance to the minimum, as curvature is >= 1
        if (excess <= tolerance * (svm_objective(weights, scores, signs, costs) - excess)).all():
            break
        # Newton's step within the steep axes, and the plain gradient across them.
        curvature = identity + (coordinates * stiffness[:, None]) @ coordinates.mT
        along = axes @ gradient[..., None]
        downhill = ((along - torch.linalg.solve(curvature, along)).mT @ axes)[:, 0] - gradient
        memory = (_dot(downhill, last_gradient - gradient) / last_slope).relu()  # Polak-Ribière
        direction = downhill + memory * direction
        last_gradient, last_slope = gradient, _dot(downhill, -gradient).clamp(min=1e-20)

        change = _product(direction, points.T)
        step = _line_search(weights, direction, scores, change, signs, costs)
        weights.addcmul_(step, direction)
        scores.addcmul_(step, change)
    return weights


def _steep_axes(points: Tensor, positive: Tensor) -> tuple[Tensor, Tensor]:
    """Each SVM's orthonormal axes ``(K, R, D)`` of high curvature, and the points on them ``(K, R, N)``.

    They span the main directions of all the points, and the SVM's positives, which cost the most when
    they are few. Treating these axes apart cuts a hundred steps to ten.
    """
    shared = points[spread(len(points), _SHARED_AXES, points.device)].T
    for _ in range(2):
        shared = torch.linalg.qr(points.T @ (points @ shared)).Q
    svm, row = positive.nonzero(as_tuple=True)
    count = max(1, min(_OWN_AXES, int(positive.sum(1).max())))
    # Beyond that count, several positives share an axis: their sum.
    slot = svm * count + positive.cumsum(1)[svm, row] % count
    own = points.new_zeros(len(positive) * count, points.shape[1]).index_add_(0, slot, points[row])
    spanning = torch.cat([shared.T.expand(len(positive), -1, -1), own.unflatten(0, (-1, count))], dim=1)
    axes = torch.linalg.qr(spanning.mT).Q.mT.contiguous()
    common, rest = axes[0, : shared.shape[1]], axes[:, shared.shape[1] :]  # QR starts alike for every SVM
    on_common = _product(common, points.T).expand(len(axes), -1, -1)
    on_rest = _product(rest.flatten(0, 1), points.T).view(*rest.shape[:2], len(points))
    return axes, torch.cat([on_common, on_rest], dim=1)


def _line_search(
    weights: Tensor, direction: Tensor, scores: Tensor, change: Tensor, signs: Tensor, costs: Tensor
) -> Tensor:
    start, length = _dot(weights, direction), _dot(direction, direction).clamp(min=1e-20)
    step = torch.zeros_like(start)
    for _ in range(_LINE_STEPS):
        moved = torch.addcmul(scores, step, change)
        pull = _stiffness(moved, signs, costs).mul_(change)
        step = step - (start + step * length + _dot(pull, moved - signs)) / (length + _dot(pull, change))
    return step


def _stiffness(scores: Tensor, signs: Tensor, costs: Tensor) -> Tensor:
    """The loss's second derivative: twice the cost inside the margin, else zero."""
    return (1 - signs * scores).sign_().add_(1).mul_(costs)


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(1, keepdim=True)


def _product(first: Tensor, second: Tensor) -> Tensor:
    if first.device.type == "cpu":  # NumPy's product is fast on every make of processor
        return torch.from_numpy(first.numpy() @ second.numpy())
    return first @ second
