import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.autograd import gradcheck

from action_mlp.ops.image.integral import integral_image, window_sums, window_sums_at
from action_mlp.ops.motion.grid import constant_count_step, grid_points, scale_from_area
from action_mlp.ops.motion.masks import base_masks, motion_map_statistics, motion_masks, remove_outliers


@pytest.fixture
def body_and_speck(device):
    mask = torch.zeros(1, 240, 320, device=device)
    mask[0, 50:110, 100:140] = 1
    mask[0, 200:203, 20:23] = 1
    return mask


def test_a_base_mask_holds_what_moves_strictly_faster_than_the_threshold():
    flow = torch.tensor([[[[0.0, 1.0, 0.8, -2.0]], [[0.0, 0.0, 0.8, 0.0]]]])

    assert base_masks(flow, 1.0).tolist() == [[[0, 0, 1, 1]]]


@pytest.mark.parametrize(
    ("noisy", "used", "flagged"),
    [
        ((), (0, 1, 2), False),
        ((1,), (0, 2), False),
        ((0, 2), (1,), False),
        ((0, 1, 2), (2,), True),
    ],
)
def test_noisy_base_masks_are_left_out_of_the_union(noisy, used, flagged):
    base = torch.zeros(1, 3, 240 * 320)
    for i in range(3):
        base[0, i, 10_000 * i :][: 15_001 if i in noisy else 15_000] = 1
    base = base.view(1, 3, 240, 320)

    masks, flags = motion_masks(base, 0.1953125)

    assert torch.equal(masks, base[:, used].amax(1))
    assert flags.tolist() == [flagged]


def test_outlier_removal_drops_the_speck(body_and_speck):
    _, mean, deviation = motion_map_statistics(body_and_speck, 11)
    cleaned = remove_outliers(body_and_speck, 11, 2.0)

    assert float(mean) == pytest.approx(107.257, abs=1e-3)
    assert float(deviation) == pytest.approx(21.110, abs=1e-3)
    assert float(mean - 2 * deviation) == pytest.approx(65.036, abs=2e-3)
    assert (body_and_speck.sum(), cleaned.sum(), cleaned[0, 200:].sum()) == (2409, 2340, 0)


def test_statistics_over_the_whole_frame_would_remove_nothing(body_and_speck):
    counts = window_sums(body_and_speck, 11)

    assert float(counts.mean() - 2 * counts.std(correction=0)) == pytest.approx(-35.008, abs=1e-3)


@pytest.mark.parametrize(("whole", "step", "count"), [(False, 2.7928, 290), (True, 2, 585)])
def test_the_grid_on_the_cleaned_mask(body_and_speck, whole, step, count):
    cleaned = remove_outliers(body_and_speck, 11, 2.0)

    found = constant_count_step(cleaned.sum((1, 2)), 300, whole=whole)

    assert float(found) == pytest.approx(step, abs=1e-4)
    assert len(grid_points(cleaned > 0, found)[0]) == count


@given(st.lists(st.floats(0.3, 9), min_size=1, max_size=3), st.integers(0, 99))
def test_grid_points_follow_the_formula(steps, seed):
    steps = [round(step * 64) / 64 for step in steps]
    masks = torch.rand(len(steps), 13, 17, generator=torch.Generator().manual_seed(seed)) > 0.4
    expected = [
        (t, x, y)
        for t, step in enumerate(steps)
        for y in (int((k + 0.5) * step) for k in range(20))
        for x in (int((k + 0.5) * step) for k in range(20))
        if step >= 1 and y < 13 and x < 17 and masks[t, y, x]
    ]

    index, xy = grid_points(masks, torch.tensor(steps))

    assert [(t, x, y) for t, (x, y) in zip(index.tolist(), xy.tolist(), strict=True)] == expected


def test_scales_grow_with_the_area_up_to_a_limit():
    assert float(scale_from_area(torch.tensor(840.0), 1681, 1.2, 1.2)) == pytest.approx(1.7996, abs=1e-4)
    found = scale_from_area(torch.tensor([5828.0, 20_000.0]), 15_000, 2.4, 2.4)
    assert found.tolist() == pytest.approx([3.3325, 4.8], abs=1e-4)


@given(st.sampled_from([1, 3, 11, 41]), st.booleans())
def test_window_sums_equal_a_convolution(side, gradient):
    images = torch.rand(2, 9, 14, dtype=torch.float64, requires_grad=gradient)
    expected = torch.conv2d(images[:, None], images.new_ones(1, 1, side, side), padding=side // 2)[:, 0]
    index, y, x = torch.ones(2, 9, 14).nonzero(as_tuple=True)

    assert torch.allclose(window_sums(images, side), expected)
    assert torch.allclose(window_sums_at(images, side, index, torch.stack([x, y], 1)), expected.flatten())
    assert torch.allclose(integral_image(images)[:, -1, -1], images.sum((1, 2)))


def cleaned_masks(flow, threshold, fraction, sigmas, temperature):
    united, _ = motion_masks(base_masks(flow, threshold, temperature)[None], fraction, temperature)
    return remove_outliers(united, 3, sigmas, temperature)


def test_soft_masks_pass_gradcheck_for_the_flow_and_every_threshold():
    inputs = [torch.randn(3, 2, 5, 6), *torch.tensor([1.0, 0.6, 1.0])]
    inputs = [value.double().requires_grad_() for value in inputs]

    assert gradcheck(lambda *values: cleaned_masks(*values, 0.3), inputs)
    assert all(g.abs().sum() > 0 for g in torch.autograd.grad(cleaned_masks(*inputs, 0.3).sum(), inputs))


def test_soft_masks_become_the_hard_ones_as_the_temperature_falls():
    flow = torch.randn(3, 2, 12, 16, dtype=torch.float64)

    soft, hard = (cleaned_masks(flow, 1.5, 0.9, 1.0, temperature) for temperature in (1e-7, 0))

    assert 0 < hard.mean() < 1
    assert torch.allclose(soft, hard, atol=1e-6)
