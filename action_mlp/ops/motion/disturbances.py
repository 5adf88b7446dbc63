"""Telling the change that movement makes from that of light, noise, the camera and burnt-in text.

Change is judged in small squares, by the mean of its square: its energy. Pairs of frames lie along axis 1.
"""

from functools import lru_cache

import torch
from torch import Tensor

from action_mlp.ops.descriptors.orientation import central_differences
from action_mlp.ops.image.planes import constant
from action_mlp.ops.learning.robust import robust_fit
from action_mlp.ops.motion.zoom import NOISE_LEVELS, WIDE_SHARE, Motion, box_of, every_second_pair

CELL = 4  # pixels a side of the squares
RIM_SHARE = 0.2  # of each side: where cameras write, and where bars and logos are

_LEAST_NOISE = 2.0  # grey levels, as a root mean square
_NOISE_ENERGIES = 3.0  # noise hardly reaches so many times the energy that most squares stay under
_LEAST_CHANGE = 1.5  # levels above the noise, summed over squares and pairs; with less, it is still
_LEAST_BEHIND_CAMERA = 3.0  # the same, if the camera moves
_STRAY = 2e-4  # and this share of all change, whatever explains it
_FAINT = 0.03  # of the square that changes most; fainter ones do not widen the box

_MOST_GAIN = 0.5  # a greater change of contrast in one step is no light
_LIGHT_DOUBT = 0.25  # of the energy that light explains nearby: highlights clip, and lamps fall off

_UNSTEADY = 0.08  # if more of the pixels change, the camera may have moved by more than one
_STILL_DOUBT = 0.1  # pixels by which compression seems to move edges
_MOST_OFF = 0.5  # pixels; an edge that is further off after the camera's move has moved by itself
_OFF_ENERGIES = 8.0  # aliasing hardly leaves an edge with so many times the usual energy
_CAMERA_DOUBT = 0.15  # of the energy that the camera's move makes nearby
_SPREAD = 0.2  # of the frame's area; a shift that explains change only within less is an object's

_SHIFT_EXPLAINS = 0.45  # of the energy; of changing text, a shift explains less
_TRAVELS = 1.7  # what moves on changes so many times more columns in all than in any one pair


def find_action(grey: Tensor, *, camera_counts: bool = False) -> Motion:
    """Box what moves in ``(S, T, H, W)`` grey levels, whose sides are multiples of ``CELL``.

    Args:
        camera_counts: Whether a moving camera is motion too.
    """
    before, after = every_second_pair(grey)
    changes = (after - before).expand(2, *after.shape).clone()  # as they are, and behind the camera's move
    shift = _whole_shift(before, after, changes[0])
    if shift is not None:
        before = _shifted(before, shift)
        torch.sub(after, before, out=changes[1])
    level = torch.add(before, after).mul_(0.5).sub_(128)  # centred, or single precision would lose variances
    dx, dy = central_differences(level / 2)
    _unshake(changes[1], dx, dy, level)

    energies = _unlit_energies(changes, level)
    most = energies.flatten(3)[..., ::3]
    most = most.kthvalue(max(1, round(0.7 * most.shape[3]))).values.amin(0)[..., None, None]
    noise = (_NOISE_ENERGIES * most).clamp_(min=_LEAST_NOISE**2)
    plain, own = _excesses(energies, noise, level)
    own *= _seen_twice(own.new_zeros(1, 1, 2) if shift is None else shift, *own.shape[2:])
    camera_moves = _camera_moves(energies, plain)

    cells = torch.where(camera_moves[:, None, None, None], own, plain)
    total = (cells.sum(1) - noise.mean(1).sqrt() / 2).relu_()
    if (in_place := _in_place_on_rim(cells)).any():
        total *= ~(in_place & _is_no_shift(cells, dx, dy, after - before))
    least = torch.where(camera_moves, _LEAST_BEHIND_CAMERA, _LEAST_CHANGE)
    moves = total.sum((1, 2)) > least + _STRAY * changes[0, ..., ::CELL, ::CELL].abs().sum((1, 2, 3))
    total = total.sub_(total.amax((1, 2), keepdim=True), alpha=_FAINT).relu_()
    if camera_counts:
        moves, total = moves | camera_moves, total.masked_fill_(camera_moves[:, None, None], 1)
    return Motion(box_of(total), moves, camera_moves, total)


def _whole_shift(before: Tensor, after: Tensor, change: Tensor) -> Tensor | None:
    """``(S, P, 2)``: the whole pixels ``(y, x)`` by which most of each picture moves, if much changes."""
    unsteady = (change[..., ::4, ::4].abs() - NOISE_LEVELS).clamp_(0, 1).mean((1, 2, 3)) > _UNSTEADY
    if not unsteady.any():
        return None
    size = before.shape[-2:]
    first, second = (  # of clipped slopes, so that the majority wins, and not the highest contrast
        torch.fft.rfft2((planes[..., 1:, 1:] - planes[..., :-1, :-1]).clamp_(-8, 8), size)
        for planes in (before, after)
    )
    down, across = (side // 6 for side in size)
    match = torch.fft.irfft2(second * first.conj(), size).roll((down, across), (-2, -1))
    best = match[..., : 2 * down + 1, : 2 * across + 1].flatten(-2).argmax(-1)
    shift = torch.stack([best // (2 * across + 1) - down, best % (2 * across + 1) - across], dim=-1)
    return shift * unsteady[:, None, None]


def _shifted(planes: Tensor, shift: Tensor) -> Tensor:
    height, width = planes.shape[-2:]
    rows = (constant(range(height), shift) - shift[..., :1]).clamp_(0, height - 1)
    columns = (constant(range(width), shift) - shift[..., 1:]).clamp_(0, width - 1)
    starts = torch.arange(shift.numel() // 2, device=shift.device).view(*shift.shape[:2], 1) * height
    moved = planes.reshape(-1, width).index_select(0, (starts + rows).flatten()).view_as(planes)
    return moved.gather(-1, columns[..., None, :].expand_as(moved))


def _seen_twice(shift: Tensor, rows: int, columns: int) -> Tensor:
    """``(S, P, rows, columns)``: 1 in the squares well inside what both frames of a pair show."""
    y, x = (
        ((_from_middle(side, by.device) - by).abs() <= (side - 3) / 2 - by.sign().abs()).float()
        for side, by in zip((rows, columns), (shift / CELL).split(1, dim=-1), strict=True)
    )
    return y[..., None] * x[..., None, :]


def _unshake(change: Tensor, dx: Tensor, dy: Tensor, level: Tensor) -> None:
    """Take out of ``change`` what a slight pan, zoom and roll explain."""
    height, width = change.shape[-2:]
    y, x = (_from_middle(side, dx.device) / (width / 2) for side in (height, width))
    u, v, light, seen = torch.stack([planes[..., 2::5, 2::5] for planes in (dx, dy, level, change)])
    at_y, at_x = y[2::5, None], x[2::5]
    basis = [u, v, u * at_x + v * at_y, v * at_x - u * at_y, light / 32, torch.ones_like(u)]
    # Strong edges change most, and must not pass for outliers.
    points = (torch.stack([*basis, seen], dim=2) / (torch.hypot(u, v)[:, :, None] / 4 + 1)).flatten(3)
    fit = robust_fit(points[:, :, :-1], points[:, :, -1:], noise=1.5, rounds=2)
    across, down, zoom, roll = fit[..., :4].nan_to_num(0, 0, 0).split(1, dim=3)  # a plain wall fits any
    change.addcmul_(dx, across + zoom * x - roll * y[:, None], value=-1)
    change.addcmul_(dy, down + zoom * y[:, None] + roll * x, value=-1)


def _unlit_energies(change: Tensor, level: Tensor) -> Tensor:
    """What is left of each square's energy by the gain and offset that suit it and its neighbours."""
    mean, square = _cell_means(level), _cell_means(level * level)
    mean_change, product, energy = (_cell_means(one) for one in (change, change * level, change * change))
    near_level, near_change = _near(mean), _near(mean_change)
    variance = _near(square).addcmul_(near_level, near_level, value=-1).add_(1)
    gain = _near(product).addcmul_(near_change, near_level, value=-1).div_(variance)
    gain = gain.clamp_(-_MOST_GAIN, _MOST_GAIN)
    offset = near_change.addcmul_(gain, near_level, value=-1)
    light = offset.addcmul(gain, mean, value=2).mul_(offset).addcmul_(gain * gain, square)
    left = (energy + light).addcmul_(offset, mean_change, value=-2).addcmul_(gain, product, value=-2)
    return left.minimum(energy).sub_(_near(light), alpha=_LIGHT_DOUBT).relu_()


def _excesses(energies: Tensor, noise: Tensor, level: Tensor) -> tuple[Tensor, Tensor]:
    """The grey levels by which squares change beyond doubt: as they are, and behind the camera's move."""
    # Between neighbours, since central differences miss thin lines.
    slopes = torch.zeros_like(level)
    for axis in (-1, -2):
        steps = level.diff(dim=axis)
        slopes.narrow(axis, 0, steps.shape[axis]).addcmul_(steps, steps)
    edges = _near(_cell_means(slopes))
    doubt = noise.add(edges, alpha=_STILL_DOUBT**2)
    # Behind a moving camera all edges are left a little off. How far is told by the edges as a whole.
    off = energies[1].minimum(_MOST_OFF**2 * edges).sum((2, 3), True) / (edges.sum((2, 3), True) + 1)
    behind = doubt.addcmul(off, edges, value=_OFF_ENERGIES).add_(_near(energies[0]), alpha=_CAMERA_DOUBT)
    plain, own = energies.sqrt().sub_(torch.stack([doubt, behind]).sqrt_()).relu_()
    # Bars and logos stay where they are in the frame, and so seem to move against the scene.
    middle = _inside(own.shape[2], own.device)[:, None] * _inside(own.shape[3], own.device)
    return plain, own.mul_((plain + middle).sign_())


def _camera_moves(energies: Tensor, plain: Tensor) -> Tensor:
    typical, typical_own = energies.clamp(max=NOISE_LEVELS**2).sqrt_().mean((2, 3, 4))
    gained = energies[0].sub(energies[1], alpha=2).sum(1).div_(NOISE_LEVELS**2).clamp_(0, 1)
    changed, explained = box_of(torch.cat([plain.sum(1), gained])).diff(dim=1)[:, 0].chunk(2)
    helps = (typical > 1.15 * typical_own + 0.02) | (gained.mean((1, 2)) > 0.05)
    return (helps & (explained.prod(1) > _SPREAD)) | (changed > WIDE_SHARE).all(1)


def _in_place_on_rim(cells: Tensor) -> Tensor:
    """``(S, h, w)`` bool: where something near the top or bottom changes, apart and without travelling."""
    active = cells.clamp(max=1)
    columns = _sums(active, 2, 0).clamp_(max=1)
    travels = _sums(columns.amax(1), 0, 8) > _TRAVELS * _sums(columns, 0, 8).amax(1)
    ever = active.amax(1)
    inner = ever * _inside(cells.shape[2], cells.device)[:, None]
    return (ever > inner) & ~travels & (_sums(inner, 3, 2) < 1)


def _is_no_shift(cells: Tensor, dx: Tensor, dy: Tensor, change: Tensor) -> Tensor:
    """``(S, h, w)`` bool: where small shifts explain little of the change, as in a clock's digits."""
    products = [dx * dx, dx * dy, dy * dy, dx * change, dy * change, change * change]
    xx, xy, yy, xc, yc, cc = _sums(torch.stack([_cell_means(one) for one in products]), 1, 1)
    ridge = 0.01 * (xx + yy) + 0.1
    xx, yy = xx + ridge, yy + ridge
    explained = (yy * xc.square() - 2 * xy * xc * yc + xx * yc.square()) / (xx * yy - xy.square())
    return _sums(((explained / (cc + 0.1) - _SHIFT_EXPLAINS) * cells.clamp(max=1)).sum(1), 2, 4) < 0


def _cell_means(planes: Tensor) -> Tensor:
    """A sum and a product, which are many times faster on a CPU than pooling."""
    rows = planes.unflatten(-2, (-1, CELL)).sum(-2)
    return rows.unflatten(-1, (-1, CELL)) @ constant([CELL**-2] * CELL, planes)


def _near(cells: Tensor) -> Tensor:
    """The mean of each square and its neighbours."""
    down, across = (_band(side, 1, True, cells.device) for side in cells.shape[-2:])
    return down @ (cells @ across.T)


def _sums(cells: Tensor, down: int, across: int) -> Tensor:
    """Over the squares within so many rows and columns."""
    cells = cells @ _band(cells.shape[-1], across, False, cells.device) if across else cells
    return _band(cells.shape[-2], down, False, cells.device) @ cells if down else cells


@lru_cache(maxsize=64)
def _band(side: int, reach: int, mean: bool, device: torch.device) -> Tensor:
    band = torch.ones(side, side, dtype=torch.float32, device=device).triu_(-reach).tril_(reach)
    return band / band.sum(1, keepdim=True) if mean else band


@lru_cache(maxsize=64)
def _from_middle(side: int, device: torch.device) -> Tensor:
    return torch.arange(side, dtype=torch.float32, device=device) - (side - 1) / 2


def _inside(side: int, device: torch.device) -> Tensor:
    """1 where a row or column is not on the rim."""
    return (_from_middle(side, device).abs() <= side * (0.5 - RIM_SHARE)).float()
