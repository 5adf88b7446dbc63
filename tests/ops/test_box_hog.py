import math
from itertools import product

import numpy as np
import torch
import torch.nn.functional as F

from action_mlp.ops.descriptors.box_hog import crop_windows, hog_parts, window_hog


def slow_hog(window):
    padded = np.pad(window, 1, mode="edge")
    cells = np.zeros((8, 8, 9))
    for y, x in product(range(64), repeat=2):
        dx, dy = padded[y + 1, x + 2] - padded[y + 1, x], padded[y + 2, x + 1] - padded[y, x + 1]
        lower, share = divmod(math.degrees(math.atan2(dy, dx)) % 180 / 20, 1)
        cells[y // 8, x // 8, int(lower) % 9] += (1 - share) * math.hypot(dx, dy)
        cells[y // 8, x // 8, int(lower + 1) % 9] += share * math.hypot(dx, dy)
    blocks = []
    for y, x in product(range(7), repeat=2):
        block = cells[y : y + 2, x : x + 2].ravel()
        block = np.minimum(block / np.linalg.norm(block), 0.2)
        blocks.append(block / np.linalg.norm(block))
    return np.concatenate(blocks)


def test_hog_equals_a_slow_transcription(device):
    windows = torch.randint(0, 8, (18, 64, 64)) * 30.0  # few levels, so that angles fall on 0° and 180°

    found = window_hog(windows.to(device)).cpu()

    assert found.shape == (18, 1764)
    np.testing.assert_allclose(found[17], slow_hog(windows[17].double().numpy()), atol=1e-5)


def test_blank_windows_give_zeros_and_faint_ones_stay_faint():
    assert not window_hog(torch.full((1, 64, 64), 90.0)).any()
    assert (
        window_hog(torch.rand(1, 64, 64) / 100).norm() < 0.1 * window_hog(torch.rand(1, 64, 64) * 99).norm()
    )


def test_windows_are_their_boxes_resized_with_antialiasing(device):
    grey = torch.rand(2, 150, 200, device=device)
    boxes = [[10, 3, 74, 67], [100, 70, 130, 79], [0, 0, 200, 150], [31, 20, 200, 117]]

    windows = crop_windows(grey, torch.tensor([1, 0, 0, 1], device=device), grey.new_tensor(boxes))

    for window, image, (left, top, right, bottom) in zip(windows, grey[[1, 0, 0, 1]], boxes, strict=True):
        crop = image[None, None, top:bottom, left:right]
        torch.testing.assert_close(window, F.interpolate(crop, 64, mode="bilinear", antialias=True)[0, 0])


def test_a_mark_in_one_corner_reaches_one_part():
    windows = torch.zeros(1, 64, 64)
    windows[0, 3:9, 54:60] = 200

    parts = hog_parts(window_hog(windows))

    assert parts.shape == (1, 9, 144)
    assert parts[0].any(1).nonzero().tolist() == [[2]]
