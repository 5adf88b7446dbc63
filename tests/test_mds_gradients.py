"""The logits of method A's features, with Fisher vectors and a linear classifier."""

import pytest
import torch
from torch import nn

from action_mlp import ActionRecognizer
from action_mlp._util.errors import InputError
from tests import tiny

SETTINGS = "encoder=fisher", "classifier=linear", "encoder.components=3", "encoder.dimensions=6"
SMALL = [setting for setting in tiny.overrides("mds") if not setting.startswith(("encoder", "codebook"))]


def fitted(*more):
    clips = [tiny.sliding(move, person, 7) for move in tiny.MOVES for person in (1, 2)]
    labels = [move for move in tiny.MOVES for _ in range(2)]
    return ActionRecognizer.from_pipeline("mds", [*SMALL, *SETTINGS, *more]).fit(clips, labels, fps=25)


def clip(dtype):
    """With some noise: flow has a small step where pixels repeat exactly."""
    frames = tiny.sliding("slant", 3, 4)[None].to(dtype) / 255
    return 0.05 + 0.9 * frames + 0.02 * torch.rand_like(frames)


def test_the_logits_pass_gradcheck_for_the_pixels_and_the_thresholds():
    model = fitted("flow=farneback", "masks.temperature=0.1").double()
    masks = model.extraction.by_name["points"].masks

    frames = clip(torch.float64)
    directions = torch.randn(*frames.shape, 2, dtype=torch.float64) / 100

    def logits(change, threshold, relative):
        masks.threshold_px, masks.relative = threshold, relative
        return model.logits(frames + directions @ change, fps=25)

    inputs = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in ([0, 0], 0.5, 0.8)]

    assert torch.autograd.gradcheck(logits, inputs, eps=1e-7)
    assert all(part.any() for part in torch.autograd.grad(logits(*inputs)[0, 0], inputs))


def test_with_hard_masks_the_logits_reach_the_pixels_but_refuse_a_threshold():
    model, frames = fitted("flow=farneback"), clip(torch.float32).requires_grad_()

    (gradient,) = torch.autograd.grad(model.logits(frames, fps=25)[0, 0], frames)

    assert gradient.isfinite().all()
    assert gradient.flatten(2).any(2).tolist() == [[False, True, False, False]]  # the described frame
    model.extraction.by_name["points"].masks.threshold_px = nn.Parameter(torch.tensor(1.0))
    with pytest.raises(InputError, match="temperature 0"):
        model.logits(frames.detach(), fps=25).sum().backward()
