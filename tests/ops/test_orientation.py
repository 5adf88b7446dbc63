import math

import numpy as np
import pytest
import torch

from action_mlp.ops.descriptors.tubes import cell_table, patch_lookup, track_histograms
from action_mlp.ops.image.planes import polar
from tests.extract.moving_texture import panning

SIZE, CELL = (21, 26), 8


def slow_frame(dx, dy, xy, still_bin):
    """One patch's normalised histogram, pixel by pixel."""
    left, top = (
        min(max(round(p) - CELL, 0), side - 2 * CELL) for p, side in zip(xy, SIZE[::-1], strict=True)
    )
    cells = np.full((2, 2, 8 + still_bin), 0.05)
    for i, j in np.ndindex(2 * CELL, 2 * CELL):
        u, v, bins = dx[top + j, left + i], dy[top + j, left + i], cells[i // CELL, j // CELL]
        if still_bin and math.hypot(u, v) <= 0.4:
            bins[8] += 1
            continue
        lower, share = divmod(math.degrees(math.atan2(v, u)) % 360 / 45, 1)
        bins[int(lower) % 8] += math.hypot(u, v) * (1 - share)
        bins[int(lower + 1) % 8] += math.hypot(u, v) * share
    return np.sqrt(cells / cells.sum()).ravel()


def slow_track(grey, flow, path):
    def gradient(plane):
        padded = np.pad(plane, 1, mode="reflect")
        return padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1]

    fields = {"hog": map(gradient, grey), "hof": flow}
    fields |= {"mbhx": map(gradient, flow[:, 0]), "mbhy": map(gradient, flow[:, 1])}
    frames = {
        name: [slow_frame(*field, xy, name == "hof") for field, xy in zip(values, path, strict=True)]
        for name, values in fields.items()
    }
    return {name: np.reshape(values, (3, 2, -1)).mean(1).ravel() for name, values in frames.items()}


def describe(grey, flow, first, paths, *, pool, flow_step=1):
    table = cell_table([grey[None]], [flow[None]], cell=CELL, pool=pool, flow_step=flow_step)
    lookup = patch_lookup([SIZE], first * 0, paths, cell=CELL, pool=pool)
    return track_histograms(table.tensor_split([2], dim=1), first * 0, first, *lookup)


@pytest.mark.parametrize("gradients", [False, True])
@pytest.mark.parametrize("pool", [1, 2, 4])
def test_histograms_equal_the_formula_where_patches_line_up_with_the_pools(pool, gradients, device):
    grey, flow = panning(8, *SIZE), torch.randn(8, 2, *SIZE) / 2
    first, paths = torch.tensor([0, 2, 2]), torch.rand(3, 6, 2) * torch.tensor(SIZE[::-1])
    if pool > 1:
        paths = (paths / pool).round().mul(pool).minimum(torch.tensor([16, 12]))

    inputs = (values.to(device).clone().requires_grad_(gradients) for values in (grey, flow))
    found = describe(*inputs, first.to(device), paths.to(device), pool=pool)

    for row, t in enumerate(first):
        expected = slow_track(grey[t : t + 6].numpy(), flow[t : t + 6].numpy(), paths[row].tolist())
        for name, values in expected.items():
            np.testing.assert_allclose(found[name][row].detach().cpu(), values, atol=5e-4, err_msg=name)


def test_patches_between_pools_are_interpolated_on_the_right_axis():
    grey, flow = torch.zeros(3, *SIZE), torch.zeros(3, 2, *SIZE)
    flow[:, 0, 4:12, 8:16] = 2.0  # even within each pool, so that interpolation is exact
    first, paths = torch.tensor([0]), torch.tensor([[[9.0, 11.0], [13, 10], [15, 9]]])

    pooled = describe(grey, flow, first, paths, pool=4, flow_step=2)

    torch.testing.assert_close(pooled["hof"], describe(grey, flow, first, paths, pool=1)["hof"])


def test_opencvs_angles_are_within_a_hundredth_of_a_degree():
    dx, dy = torch.randn(2, 50, 50)

    gap = polar(dx, dy)[1] - torch.atan2(dy, dx)

    assert gap.sin().abs().max() < math.radians(0.01)
