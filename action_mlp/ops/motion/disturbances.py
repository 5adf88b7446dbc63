"""Telling the change that movement makes from that of light, noise, the camera and burnt-in text.

Change is judged in small squares, as the mean of its square: its energy.
"""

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
_LEAST_CHANGE = 1.5  # levels above the noise, summed over squares and steps
_STRAY = 2e-4  # and this share of all change, whatever explains it
_MOST_GAIN = 0.5  # a greater change of contrast in one step is no light
_LIGHT_DOUBT = 0.25  # of the energy that light explains: highlights clip, and lamps fall off
_STILL_DOUBT = 0.1  # pixels by which compression seems to move edges
_MOST_OFF = 0.5  # pixels; an edge that is further off after the camera's move has moved by itself
_OFF_ENERGIES = 8.0  # aliasing hardly leaves an edge with so many times the usual energy
_LEFT_OVER = 0.15  # of the energy that a camera's move makes, which may stay unexplained
_FAINT = 0.03  # of the square that changes most
_SHIFT_EXPLAINS = 0.45  # of the energy; of changing text, a shift explains less
_TRAVELS = 1.7  # what moves on changes so many times more columns in all than in any one step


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
    level = (before + after).mul_(0.5)
    dx, dy = (slope.mul_(0.5) for slope in central_differences(level))
    _unshake(changes[1], dx, dy, level)

    energies = _unlit_energies(changes, level)
    # Between neighbours, since central differences miss thin lines.
    across, down = (level.diff(dim=axis, append=level.narrow(axis, -1, 1)) for axis in (-1, -2))
    edges = _around(_cell_means(across.square_().addcmul_(down, down)), 1, 1) / 9
    typical, typical_own = energies.clamp(0, NOISE_LEVELS**2).sqrt_().mean((2, 3, 4))
    most = energies.flatten(3)[..., ::3]
    most = most.kthvalue(max(1, round(0.7 * most.shape[3]))).values.amin(0)[..., None, None]
    noise = (_NOISE_ENERGIES * most).clamp_(min=_LEAST_NOISE**2)
    plain = _excess(energies[0], noise + _STILL_DOUBT**2 * edges)
    # Behind a moving camera all edges are left a little off. How far is told by the edges as a whole.
    off = energies[1].minimum(_MOST_OFF**2 * edges).sum((2, 3), True) / (edges.sum((2, 3), True) + 1)
    doubt = torch.addcmul(noise, _STILL_DOUBT**2 + _OFF_ENERGIES * off, edges)
    own = _excess(energies[1], doubt.add_(_around(energies[0], 1, 1), alpha=_LEFT_OVER / 9))
    own *= _seen_twice(shift if shift is not None else own.new_zeros(1, 1, 2), *own.shape[2:])
    rim = _rim(own.shape[2], own)[:, None] | _rim(own.shape[3], own)
    own = own.masked_fill_(rim & (plain == 0), 0)  # bars and logos stay where they are in the frame

    gained = (energies[0] - 2 * energies[1]).sum(1).clamp_(0, NOISE_LEVELS**2)
    changed, explained = box_of(torch.cat([plain.sum(1), gained])).diff(dim=1)[:, 0].chunk(2)
    # A lone object on a plain background shifts all the detail that there is, but only in one place.
    helps = (typical > 1.15 * typical_own + 0.02) | (
        gained.sum((1, 2)) > 0.05 * NOISE_LEVELS**2 * gained[0].numel()
    )
    camera_moves = (helps & (explained.prod(1) > 0.2)) | (changed > WIDE_SHARE).all(1)
    cells = torch.where(camera_moves[:, None, None, None], own, plain)
    total = (cells.sum(1) - noise.mean(1).sqrt() / 2).relu_()
    if (in_place := _in_place_on_rim(cells)).any():
        total *= ~(in_place & _is_no_shift(cells, dx, dy, after - before))
    moves = total.sum((1, 2)) > _LEAST_CHANGE * (1 + 4 * camera_moves) + _STRAY * changes[
        0, ..., ::CELL, ::CELL
    ].abs().sum((1, 2, 3))
    total = (total - _FAINT * total.amax((1, 2), True)).relu_()
    if camera_counts:
        total += camera_moves[:, None, None] * _LEAST_CHANGE
    return Motion(box_of(total), moves | (camera_moves & camera_counts), camera_moves, total)


def _whole_shift(before: Tensor, after: Tensor, change: Tensor) -> Tensor | None:
    """``(S, P, 2)``: the whole pixels ``(y, x)`` by which most of each picture moves, if much changes."""
    unsteady = (change[..., ::4, ::4].abs() - NOISE_LEVELS).clamp_(0, 1).mean((1, 2, 3)) > 0.08
    if not unsteady.any():
        return None
    size = before.shape[-2:]
    first, second = (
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
    rows = (torch.arange(height, device=shift.device) - shift[..., :1]).clamp_(0, height - 1)
    columns = (torch.arange(width, device=shift.device) - shift[..., 1:]).clamp_(0, width - 1)
    starts = torch.arange(shift.numel() // 2, device=shift.device).view(*shift.shape[:2], 1) * height
    moved = planes.reshape(-1, width).index_select(0, (starts + rows).flatten()).view_as(planes)
    return moved.gather(-1, columns[..., None, :].expand_as(moved))


def _seen_twice(shift: Tensor, rows: int, columns: int) -> Tensor:
    """``(S, P, rows, columns)`` bool: the squares well inside what both frames of a pair show."""
    y, x = (
        (CELL * (torch.arange(side, device=shift.device) - (side - 1) / 2) - by).abs()
        <= CELL * (side - 1) / 2 - CELL * (1 + (by != 0))
        for side, by in zip((rows, columns), shift.split(1, dim=-1), strict=True)
    )
    return y[..., None] & x[..., None, :]


def _unshake(change: Tensor, dx: Tensor, dy: Tensor, level: Tensor) -> None:
    """Take out of ``change`` what a slight pan, zoom and roll explain."""
    height, width = change.shape[-2:]
    y, x = ((torch.arange(side, device=dx.device) - side / 2) / (width / 2) for side in (height, width))
    y = y[:, None]
    u, v, light, seen = (planes[..., 2::5, 2::5] for planes in (dx, dy, level, change))
    basis = [u, v, u * x[2::5] + v * y[2::5], v * x[2::5] - u * y[2::5], light / 32, torch.ones_like(u)]
    # Strong edges change most, and must not pass for outliers.
    points = (torch.stack([*basis, seen], dim=2) / (torch.hypot(u, v)[:, :, None] / 4 + 1)).flatten(3)
    fit = robust_fit(points[:, :, :-1], points[:, :, -1:], noise=1.5, rounds=2)
    across, down, zoom, roll = fit[..., :4].split(1, dim=3)
    change.addcmul_(dx, across + zoom * x - roll * y, value=-1)
    change.addcmul_(dy, down + zoom * y + roll * x, value=-1)


def _unlit_energies(change: Tensor, level: Tensor) -> Tensor:
    """What is left of each square's energy by the gain and offset that suit it and its neighbours."""
    level = level - 128  # else single precision loses the variances
    lone = [_cell_means(planes) for planes in (level, level * level)]
    joint = torch.stack([_cell_means(planes) for planes in (change, change * level, change * change)])
    near_level, near_square = _around(torch.stack(lone), 1, 1) / (
        count := _around(torch.ones_like(lone[0][0, 0]), 1, 1)
    )
    near_change, near_product = _around(joint[:2], 1, 1) / count
    gain = (near_product - near_change * near_level) / (near_square - near_level.square() + 1)
    gain = gain.clamp_(-_MOST_GAIN, _MOST_GAIN)
    offset = near_change - gain * near_level
    (mean, square), (mean_change, product, energy) = lone, joint
    light = offset * (offset + 2 * gain * mean) + gain.square() * square
    left = energy - 2 * (offset * mean_change + gain * product) + light
    return left.minimum(energy).sub_(_around(light, 1, 1), alpha=_LIGHT_DOUBT / 9).relu_()


def _excess(energy: Tensor, doubt: Tensor) -> Tensor:
    return (energy.sqrt() - doubt.sqrt()).relu_()


def _in_place_on_rim(cells: Tensor) -> Tensor:
    """``(S, h, w)`` bool: where something near the top or bottom changes, apart and without travelling."""
    active = cells.clamp(max=1)
    columns = _around(active, 2, 0).clamp_(max=1)
    travels = _around(columns.amax(1), 0, 8) > _TRAVELS * _around(columns, 0, 8).amax(1)
    ever, rim = active.amax(1), _rim(cells.shape[2], cells)[:, None]
    return rim & (ever > 0) & ~travels & (_around(ever * ~rim, 3, 2) < 1)


def _is_no_shift(cells: Tensor, dx: Tensor, dy: Tensor, change: Tensor) -> Tensor:
    """``(S, h, w)`` bool: where small shifts explain little of the change, as in a clock's digits."""
    products = [dx * dx, dx * dy, dy * dy, dx * change, dy * change, change * change]
    xx, xy, yy, xc, yc, cc = _around(torch.stack([_cell_means(one) for one in products]), 1, 1)
    xx, yy = xx + 0.01 * (xx + yy) + 0.1, yy + 0.01 * (xx + yy) + 0.1
    explained = (yy * xc.square() - 2 * xy * xc * yc + xx * yc.square()) / (
        (xx * yy - xy.square()) * (cc + 0.1)
    )
    active = cells.clamp(max=1)
    return _around(((explained - _SHIFT_EXPLAINS) * active).sum(1), 2, 4) < 0


def _rim(side: int, like: Tensor) -> Tensor:
    return (torch.arange(side, device=like.device) + 0.5 - side / 2).abs() > side * (0.5 - RIM_SHARE)


def _cell_means(planes: Tensor) -> Tensor:
    """A sum and a product, which are many times faster on a CPU than pooling."""
    rows = planes.unflatten(-2, (-1, CELL)).sum(-2)
    return rows.unflatten(-1, (-1, CELL)) @ constant([CELL**-2] * CELL, planes)


def _around(cells: Tensor, down: int, across: int) -> Tensor:
    """Sums over the squares within so many rows and columns."""
    near_y, near_x = (
        cells.new_ones(side, side).triu_(-reach).tril_(reach)
        for side, reach in zip(cells.shape[-2:], (down, across), strict=True)
    )
    return near_y @ cells @ near_x
