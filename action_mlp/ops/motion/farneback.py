"""Farnebäck's two-frame motion estimation by polynomial expansion, batched and differentiable."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.ops.image.planes import bilinear, constant, gaussian_taps, median, planes_at_once, separable
from action_mlp.ops.image.pyramid import level_size, plane_size

BORDER_WEIGHTS = (0.14, 0.14, 0.4472, 0.4472, 0.4472)  # from the edge inwards
DAMPING = 1e-3  # added to the determinant; it presumes grey levels of 0..255


def farneback(
    grey: Tensor,
    *,
    scales: Sequence[float],
    window: Sequence[float],
    iterations: int,
    poly_radius: int,
    poly_sigma: float,
    median_px: int = 1,
) -> list[Tensor]:
    """Estimate the flow between consecutive frames, from the coarsest level to the finest.

    Args:
        grey: ``(..., T, H, W)`` float grey levels 0..255.
        scales: How many times smaller than the frame each level is, ascending.
        window: The taps, along either axis, over which a displacement is taken to be constant.
        iterations: Updates at each level.
        poly_radius: Reach of the neighbourhood that each polynomial is fitted to.
        poly_sigma: Width of that neighbourhood's Gaussian weights.
        median_px: Side of a median filter on each level's result; 1 is none.

    Returns:
        For each scale, ``(..., T - 1, 2, h, w)`` as ``(dx, dy)`` in that level's pixels, y down.
    """
    sizes = [level_size(plane_size(grey), scale) for scale in scales]
    *clips, frames = grey.shape[:-2]
    if frames < 2:
        return [grey.new_zeros(*clips, 0, 2, *size) for size in sizes]
    grey = grey.reshape(-1, *grey.shape[-3:]).transpose(0, 1)  # time first, so that its slices are whole
    flows: list[Tensor] = []
    for level in reversed(range(len(scales))):
        image = bilinear(_antialias(grey, scales[level]), sizes[level])
        polynomials = expand_polynomials(image, poly_radius, poly_sigma).flatten(0, 1)
        if flows:
            flow = bilinear(flows[0], sizes[level]) * (scales[level + 1] / scales[level])
        else:
            flow = grey.new_zeros((frames - 1) * grey.shape[1], 2, *sizes[level])
        parts = polynomials[: len(flow)], polynomials[-len(flow) :], flow
        pairs = zip(*(part.split(planes_at_once(flow) * grey.shape[1]) for part in parts), strict=True)
        flow = torch.cat(
            [_refine(first, second, so_far, window, iterations) for first, second, so_far in pairs]
        )
        flows.insert(0, median(flow, median_px))
    return [flow.unflatten(0, (frames - 1, *clips)).movedim(0, -4) for flow in flows]


def expand_polynomials(grey: Tensor, radius: int, sigma: float) -> Tensor:
    """Fit ``pᵀAp + bᵀp + c`` around each pixel by Gaussian-weighted least squares.

    Args:
        grey: ``(..., H, W)``; borders are replicated.

    Returns:
        ``(..., 5, H, W)``: ``b_x, b_y, A_xx, A_yy, A_xy``.
    """
    smooth = gaussian_taps(radius, sigma)
    taps = list(zip(range(-radius, radius + 1), smooth, strict=True))
    second, fourth = (sum(weight * x**power for x, weight in taps) for power in (2, 4))
    # 1, x and x² - second are orthogonal under the weights, so each coefficient is one filter.
    slope = [weight * x / second for x, weight in taps]
    curve = [weight * (x * x - second) / (fourth - second**2) for x, weight in taps]
    half_slope = [tap / 2 for tap in slope]
    filters = (slope, smooth), (smooth, slope), (curve, smooth), (smooth, curve), (half_slope, slope)
    return torch.stack([separable(grey, across, down) for across, down in filters], dim=-3)


def _antialias(grey: Tensor, scale: float) -> Tensor:
    sigma = (scale - 1) / 2
    taps = gaussian_taps(max(1, round(5 * sigma) // 2), sigma) if sigma else [0.25, 0.5, 0.25]
    return separable(grey, taps, taps, mirror=True)


def _refine(first: Tensor, second: Tensor, flow: Tensor, window: Sequence[float], iterations: int) -> Tensor:
    """Improve ``(B, 2, H, W)`` flow between two frames' polynomials."""
    height, width = plane_size(flow)
    columns, rows = (torch.arange(side, dtype=flow.dtype, device=flow.device) for side in (width, height))
    trust = _border_weights(rows)[:, None] * _border_weights(columns)
    for _ in range(iterations):
        dx, dy = flow.unbind(1)
        moved, inside = _sample(second, columns + dx, rows[:, None] + dy)
        # Where the match lies outside the frame, A is the first frame's and the second b is zero.
        bx, by = (torch.addcmul(first[:, :2], moved[:, :2], inside, value=-1) * (trust / 2)).unbind(1)
        xx, yy, xy = (torch.lerp(first[:, 2:], moved[:, 2:], inside / 2) * trust).unbind(1)
        bx = bx.addcmul(xx, dx).addcmul(xy, dy)
        by = by.addcmul(xy, dx).addcmul(yy, dy)
        # The normal equations AᵀA d = AᵀΔb, averaged over the window.
        shear = xy * xy
        terms = (
            shear.addcmul(xx, xx),
            shear.addcmul(yy, yy),
            (xx + yy) * xy,
            (xx * bx).addcmul(xy, by),
            (xy * bx).addcmul(yy, by),
        )
        gxx, gyy, gxy, hx, hy = (separable(term, window, window) for term in terms)
        determinant = _cross(gxx, gyy, gxy, gxy).clamp(min=0) + DAMPING  # rounding can go below zero
        flow = torch.stack([_cross(gyy, hx, gxy, hy), _cross(gxx, hy, gxy, hx)], 1) / determinant[:, None]
    return flow


def _cross(a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> Tensor:
    return (a * b).addcmul(c, d, value=-1)


def _sample(planes: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Bilinear samples at ``(B, H, W)`` positions, and 1 where all four neighbours exist, else 0."""
    height, width = plane_size(planes)
    grid = torch.stack([x * (2 / max(width - 1, 1)) - 1, y * (2 / max(height - 1, 1)) - 1], dim=-1)
    inside = (torch.minimum(x, y) >= 0) & (x < width - 1) & (y < height - 1)
    return F.grid_sample(planes, grid, align_corners=True), inside[:, None].to(planes.dtype)


def _border_weights(positions: Tensor) -> Tensor:
    weights = F.pad(constant(BORDER_WEIGHTS, positions), (0, len(positions) - len(BORDER_WEIGHTS)), value=1.0)
    return weights * weights.flip(0)
