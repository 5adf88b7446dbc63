"""The default pipeline's logits as a function of its pixels and of what it has learnt."""

import copy

import pytest
import torch

from action_mlp import InputError
from action_mlp.extract import Frames
from tests import tiny


@pytest.fixture(scope="module")
def model(tiny_folder):
    return tiny.fitted(tiny_folder, "fast", "flow=farneback", "flow.backend=torch", "tracks.points=8")


def frames(pan=0):
    """A little noise keeps pixels off the ends of their range, and gradients off the bins' borders."""
    clip = tiny.sliding("down", 7, 15)
    clip = torch.stack([frame.roll(pan * t, 2) for t, frame in enumerate(clip)])
    return (clip + 2 + torch.rand(clip.shape, dtype=torch.float64)) / 260


@pytest.mark.parametrize("pan", [0, 1])
def test_the_gradient_at_the_pixels_is_true(model, pan):
    exact, clip = copy.deepcopy(model).double(), frames(pan)
    ways = torch.randn(2, *clip.shape, dtype=torch.float64)

    def logits(steps):
        return exact.logits([(clip + torch.tensordot(steps, ways, 1)).requires_grad_()], fps=25)

    steps = torch.zeros(2, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(logits, steps, eps=1e-9, atol=1e-3, fast_mode=True)
    assert torch.autograd.grad(logits(steps)[0, 0], steps)[0].abs().min() > 0.1


def test_gradients_reach_the_stages_and_leave_the_logits_as_they_are(model):
    model, clips = copy.deepcopy(model), [tiny.sliding("down", 7), tiny.still(), tiny.sliding("right", 8, 27)]
    plain = model.logits(clips, fps=25)
    tracks = model.extraction.by_name["tracks"]
    tracks.height_weight = torch.nn.Parameter(torch.tensor(tracks.height_weight))
    learnt = [values.requires_grad_() for values in (*model.encoder.buffers(), model.classifier.slopes)]
    pixels = [(clip / 255).requires_grad_() for clip in clips]

    logits = model.logits(pixels, fps=25, batch_size=3)
    logits[:, 0].sum().backward()

    assert torch.allclose(logits, plain, atol=0.05)
    for values in (pixels[0], pixels[2], tracks.height_weight, *learnt):
        assert values.grad.isfinite().all()
        assert values.grad.any()


def test_flow_without_a_gradient_is_refused(tiny_folder):
    with pytest.raises(InputError, match="flow=farneback"):
        tiny.fitted(tiny_folder, "fast").logits([frames().requires_grad_()], fps=25)


def test_tracks_made_without_gradients_can_feed_a_network(model):
    with torch.no_grad():
        rows = model.extraction.by_name["tracks"](Frames(tiny.sliding("down", 7)[::2], 12.5))

    assert not any(values.is_inference() for values in (rows.frame, rows.path, *rows.channels.values()))
