import math

import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F

from action_mlp.ops.motion.disturbances import find_action

HEIGHT, WIDTH = 240, 320
Y, X = np.mgrid[:HEIGHT, :WIDTH]


def moved(image, x, y, degrees=0.0, zoom=1.0):
    matrix = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), degrees, zoom)
    matrix[:, 2] += x, y
    return cv2.warpAffine(image, matrix, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)


def written(image, text, corner, size=0.5, ink=255):
    return cv2.putText(image.clip(0, 255).astype(np.uint8), text, corner, 0, size, ink, 2)


DISTURBANCES = {
    "nothing": lambda image, t, rng: image,
    "flicker": lambda image, t, rng: image * (1 + 0.1 * math.sin(2.6 * t)),
    "lamp": lambda image, t, rng: (
        image * (1 + 0.2 * (t % 2) * np.exp(-((X - 80) ** 2 + (Y - 90) ** 2) / 9000))
    ),
    "noise": lambda image, t, rng: image + rng.normal(0, 12, image.shape),
    "hundredths": lambda image, t, rng: written(image, f"12:00:07.{8 * t:02}", (8, 20)),
    "seconds": lambda image, t, rng: written(image, f"12:00:{9 + (t > 4):02}", (170, 228), 0.8, 0),
    "slow pan": lambda image, t, rng: moved(image, 0.6 * t, 0.4 * t),
    "fast pan": lambda image, t, rng: moved(image, 5.3 * (t - 6), -2.2 * (t - 6)),
    "zoom and roll": lambda image, t, rng: moved(image, 0, 0, 0.15 * t, 1 + 0.003 * t),
}


def filmed(disturbance="nothing", path=None, *, plain=False):
    """``(1, 13, 120, 160)``. A 14 px patch is at ``path(t)`` in a textured scene of twice that size."""
    rng = np.random.default_rng(0)
    scene = cv2.resize(rng.uniform(40, 200, (24, 32)), (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    scene = np.full_like(scene, 90) if plain else scene
    patch, frames = cv2.resize(rng.uniform(0, 255, (4, 4)), (14, 14)), []
    for t in range(13):
        image = scene
        if path:
            at = np.column_stack([np.eye(2), path(t)])
            cover, shown = (cv2.warpAffine(one, at, (WIDTH, HEIGHT)) for one in (np.ones_like(patch), patch))
            image = scene * (1 - cover) + shown
        frames.append(DISTURBANCES[disturbance](image, t, rng).clip(0, 255))
    grey = torch.tensor(np.stack(frames)[None], dtype=torch.float32)
    return F.interpolate(grey, (120, 160), mode="bilinear", antialias=True).round()


@pytest.mark.parametrize("disturbance", DISTURBANCES)
def test_a_disturbance_is_no_motion_and_does_not_pull_the_box(disturbance, device):
    stretches = filmed(disturbance), filmed(disturbance, lambda t: (180 + 4 * math.sin(0.7 * t), 130))

    motion = find_action(torch.cat(stretches).to(device))

    assert motion.moves.tolist() == [False, True]
    (left, top), (right, bottom) = (motion.box[1].cpu() * torch.tensor([WIDTH, HEIGHT])).tolist()
    assert 140 < left < 190 < right < 240
    assert 110 < top < 137 < bottom < 170
    assert motion.camera_moves.tolist() == ["pan" in disturbance or "zoom" in disturbance] * 2


def test_pure_noise_is_no_motion():
    assert not find_action(torch.randint(256, (3, 13, 120, 160)).float()).moves.any()


@pytest.mark.parametrize("path", [lambda t: (30 + 2 * math.sin(0.6 * t), 12), lambda t: (10 + 9 * t, 215)])
def test_what_moves_where_clocks_are_counts(path):
    assert find_action(filmed(path=path)).moves.item()


@pytest.mark.parametrize("speed", [1, 8])
def test_a_lone_object_on_a_plain_background_is_no_pan(speed):
    motion = find_action(filmed(path=lambda t: (60 + speed * t, 100), plain=True))

    assert (motion.moves.item(), motion.camera_moves.item()) == (True, False)


def test_a_pan_counts_if_the_camera_is_the_action():
    motion = find_action(filmed("slow pan"), camera_counts=True)

    assert motion.moves.item()
    assert motion.box.diff(dim=1).min() > 0.9


def test_other_stretches_change_nothing():
    stretches = [filmed(name, lambda t: (100 + t, 130)) for name in ("nothing", "fast pan", "hundredths")]

    together = find_action(torch.cat(stretches))

    for grey, change in zip(stretches, together.change, strict=True):
        assert torch.allclose(find_action(grey).change[0], change, atol=0.01)
