import math

import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.autograd import gradcheck

from action_mlp.ops.descriptors.surf import dominant_direction, facing_one_way, scale_patches, surf
from action_mlp.ops.image.windows import AreaTable


def texture(height, width):
    coarse = torch.rand(1, 1, height // 3, width // 3, generator=torch.Generator().manual_seed(1))
    return (F.interpolate(coarse, (height, width), mode="bicubic")[0] * 255).clamp(0, 255).round()


def slow_surf(image, x, y, side):
    """The four steps of the specification, for an odd window."""
    padded = np.pad(image, side, mode="edge")
    window = padded[y + side - side // 2 :][:side, x + side - side // 2 :][:, :side]
    patch = cv2.resize(window, (21, 21), interpolation=cv2.INTER_AREA)
    values = np.zeros((4, 4, 4))
    for i in range(20):
        for j in range(20):
            weight = math.exp(-((i - 9.5) ** 2 + (j - 9.5) ** 2) / (2 * 3.3**2))
            dx = patch[i, j + 1] - patch[i, j] + patch[i + 1, j + 1] - patch[i + 1, j]
            dy = patch[i + 1, j] - patch[i, j] + patch[i + 1, j + 1] - patch[i, j + 1]
            values[i // 5, j // 5] += weight * np.array([dx, dy, abs(dx), abs(dy)])
    return values.ravel() / np.linalg.norm(values)


@given(st.integers(0, 69), st.integers(0, 49), st.sampled_from([21, 25, 33, 63, 99]))
def test_upright_surf_equals_the_slow_transcription_also_at_the_borders(x, y, side):
    image = texture(50, 70)

    found = surf(scale_patches(image, torch.tensor([[[x, y]]]).float(), torch.tensor([[(side + 0.5) / 21]])))

    assert found[0, 0].tolist() == pytest.approx(slow_surf(image[0].numpy(), x, y, side), abs=2e-3)


def test_chosen_patches_and_their_mirror_images_are_described_alike():
    patches, chosen = 255 * torch.rand(2, 21, 21, 6), torch.tensor([[True, False] * 3] * 2)

    first, second = (facing_one_way(one, chosen) for one in (patches, patches.flip(2)))

    assert torch.equal((first == second).all(1).all(1), chosen)


def test_a_wider_gaussian_lets_the_outer_cells_count():
    ramp = torch.arange(21.0)[:, None].expand(1, 21, 21, 1) * 10

    narrow, even = (surf(ramp, sigma).view(16, 4)[:, 0] for sigma in (3.3, 1e4))

    assert narrow[0] < 0.03 * narrow[5]
    assert even.tolist() == pytest.approx([32**-0.5] * 16, abs=1e-4)


def test_large_images_lose_no_precision(device):
    small = texture(60, 60).to(device)
    large = F.pad(small, (1200, 0, 900, 0), value=255.0)
    large[:, :450] = 0
    xy, scale = torch.tensor([[[30.0, 30.0]]], device=device), torch.tensor([[1.2]], device=device)

    far = surf(scale_patches(large, xy + xy.new_tensor([1200, 900]), scale))

    assert torch.allclose(far, surf(scale_patches(small, xy, scale)), atol=2e-3)


@pytest.mark.parametrize("degrees", [0, 37, 90, 200, 359])
def test_the_direction_of_a_ramp_is_found(degrees):
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    image = (torch.arange(64) * cos + torch.arange(60)[:, None] * sin)[None]

    found = dominant_direction(AreaTable.of(image, 20), torch.tensor([[[30.0, 30.0]]]), torch.tensor([[2.0]]))

    assert found[0, 0].tolist() == pytest.approx([cos, sin], abs=1e-3)


def test_oriented_surf_does_not_change_when_the_image_turns():
    image, xy, scale = texture(81, 81), torch.tensor([[[40.0, 40.0]]]), torch.tensor([[2.0]])

    def cosine(oriented):
        a, b = (surf(scale_patches(i, xy, scale, oriented=oriented)) for i in (image, image.rot90(1, (1, 2))))
        return float((a * b).sum())

    assert cosine(oriented=True) > 0.97 > cosine(oriented=False)


@pytest.mark.parametrize("oriented", [False, True])
def test_a_flat_image_gives_zeros_and_finite_gradients(oriented):
    image = torch.full((1, 40, 40), 90.0, requires_grad=True)

    found = surf(scale_patches(image, torch.tensor([[[20.0, 20.0]]]), torch.ones(1, 1), oriented=oriented))
    found.sum().backward()

    assert found.abs().max() < 1e-3
    assert image.grad.isfinite().all()


@pytest.mark.parametrize("oriented", [False, True])
def test_gradcheck_for_the_image_and_the_scale(oriented):
    image = (torch.rand(1, 30, 32, dtype=torch.float64) * 255).requires_grad_()
    xy, scale = torch.tensor([[[15.0, 14.0]]]).double(), torch.tensor([[1.13]]).double().requires_grad_()

    def described(image, scale):
        return surf(scale_patches(image, xy, scale, oriented=oriented, snap=False))

    assert gradcheck(described, (image, scale), eps=1e-7, fast_mode=True)


@pytest.mark.parametrize(("kind", "median", "fifth"), [("upright", 0.99, 0.97), ("oriented", 0.95, 0)])
def test_agreement_with_opencv(reference, kind, median, fifth):
    saved = np.load(reference / "surf.npz")
    points = torch.from_numpy(saved["keypoints"])[None]
    image = torch.from_numpy(saved["image"]).float()[None]

    patches = scale_patches(image, points[..., :2], points[..., 2] * 1.2 / 9, oriented=kind == "oriented")
    if kind == "upright":
        patches = patches.rot90(-1, (1, 2))  # OpenCV's upright window is turned clockwise
    cosine = F.cosine_similarity(surf(patches)[0], torch.from_numpy(saved[kind]))

    assert cosine.median() >= median
    assert cosine.quantile(0.05) >= fifth
