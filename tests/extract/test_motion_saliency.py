import pytest
import torch

from action_mlp._util.errors import InputError
from action_mlp.extract.base import Frames
from action_mlp.extract.flow import DIS, Farneback
from action_mlp.extract.proposals import Proposals
from action_mlp.extract.proposers import HuffmanProposer
from action_mlp.extract.saliency import MotionSaliency, SaliencyMaps
from action_mlp.ops.regions.superpixels import pixel_positions
from tests.extract.moving_square import moving_square

PLAIN = {"camera": "median", "texture_levels": None, "floor_levels": None}


def saliency_of(frames, work_pixels=None, **settings):
    stage = Proposals(
        flow=Farneback(),
        saliency=MotionSaliency(**settings),
        proposer=HuffmanProposer(),
        work_pixels=work_pixels,
    )
    return stage.saliency_at(frames, 1)


@pytest.mark.parametrize("settings", [PLAIN, {}])
def test_worked_example_of_a_moving_square(settings):
    clip = {"size": (306, 406), "side": 60, "corner": (120, 170), "noise": 2.0}
    frames, masks = moving_square(4, **clip)

    found = saliency_of(frames, **settings).mask.bool()

    assert found[masks[1]].float().mean() > 0.9  # no colour edge tells superpixels where the square ends
    assert (found & masks[1]).sum() / (found | masks[1]).sum() > 0.5
    assert not saliency_of(moving_square(4, speed=0, **clip)[0], **settings).mask.any()


def test_a_pan_changes_nothing(device):
    frames, masks = moving_square(1)
    rgb, flow = frames.rgb[0].to(device), (masks[:, None] * 2.0).expand(1, 2, -1, -1).to(device)

    torch.testing.assert_close(MotionSaliency()(rgb, flow + 5).map, MotionSaliency()(rgb, flow).map)


@pytest.mark.parametrize(("camera", "fooled"), [("median", True), ("affine", False)])
def test_only_the_affine_camera_sees_through_a_zoom(camera, fooled):
    rgb = moving_square(1)[0].rgb[0]
    zoom = pixel_positions(72, 96, rgb.device)[None] * 0.03

    assert MotionSaliency(camera=camera)(rgb, zoom).mask.any() == fooled


@pytest.mark.parametrize(("floor_levels", "fooled"), [(None, True), (1.0, False)])
def test_flow_where_the_picture_does_not_change_is_ignored(floor_levels, fooled):
    frames, masks = moving_square(1)
    flow = (masks[:, None] * 2.0).expand(1, 2, -1, -1)

    found = MotionSaliency(floor_levels=floor_levels)(frames.rgb[0], flow, torch.zeros(72, 96))

    assert found.mask.any() == fooled


def test_blank_regions_do_not_outvote_textured_ones_on_the_camera():
    rgb = moving_square(1)[0].rgb[0]
    rgb[:, 24:] = 0
    pan = torch.zeros(1, 2, 72, 96)
    pan[:, 0, :24] = 1

    assert MotionSaliency(texture_levels=None)(rgb, pan).mask[:20].any()
    assert not MotionSaliency()(rgb, pan).mask[:20].any()


@pytest.mark.parametrize("settings", [{"camera": "median", "texture_levels": None}, {}])
def test_gradcheck_of_the_flow_and_the_thresholds(settings):
    rgb = torch.rand(3, 6, 8).double() * 255
    inputs = [torch.randn(2, 2, 6, 8) / 2, torch.rand(6, 8) * 2, *torch.tensor([0.2, 1.0, 4.0])]

    def outputs(flow, change, floor_px, floor_levels, bins):
        thresholds = {"floor_px": floor_px, "floor_levels": floor_levels, "bins": bins}
        found = MotionSaliency(regions=12, temperature=0.2, **thresholds, **settings)(rgb, flow, change)
        return found.values, found.foreground

    assert torch.autograd.gradcheck(outputs, [x.double().requires_grad_() for x in inputs], fast_mode=True)


def test_gradcheck_of_the_grey_frames_through_the_flow():
    frames = moving_square(3, size=(32, 40), side=12, corner=(10, 10), speed=1, noise=3.0)[0]
    saliency, flow = MotionSaliency(regions=20, temperature=0.1), Farneback(backend="torch", iterations=1)

    def mask(grey):
        return saliency(frames.rgb[1], flow(grey), grey.diff(dim=0).abs().mean(0)).foreground

    grey = (frames.grey.double() + torch.rand(3, 32, 40)).requires_grad_()
    assert torch.autograd.gradcheck(mask, [grey], fast_mode=True, atol=1e-9)


def test_the_layer_gives_each_frame_of_a_batch_its_key_frames_saliency():
    clips = [moving_square(5, speed=speed)[0] for speed in (2, 1)]
    parts = {"flow": Farneback(), "saliency": MotionSaliency(regions=40)}
    stage = Proposals(**parts, proposer=HuffmanProposer())

    found = SaliencyMaps(**parts)(torch.stack([clip.rgb for clip in clips]))

    expected = [torch.stack([stage.saliency_at(clip, t).map for t in range(5)]) for clip in clips]
    torch.testing.assert_close(found.map, torch.stack(expected))
    assert found.mask.shape == (2, 5, 72, 96)


def test_saliency_under_dis_refuses_to_give_a_part_of_the_gradient():
    rgb = moving_square(3)[0].rgb[None].float().requires_grad_()

    found = SaliencyMaps(flow=DIS(), saliency=MotionSaliency(regions=40))(rgb)

    with pytest.raises(InputError, match="DIS has no gradient"):
        found.map.sum().backward()


def test_a_cold_temperature_approaches_the_hard_steps():
    frames = moving_square(4)[0]

    torch.testing.assert_close(saliency_of(frames, temperature=1e-6).mask, saliency_of(frames).mask)


def test_gradients_reach_the_frames_through_the_flow_and_the_thresholds(device):
    rgb = moving_square(4)[0].rgb.to(device, torch.float32).requires_grad_()
    floor_px, bins = (torch.tensor(x, device=device, requires_grad=True) for x in (0.2, 10.0))

    found = saliency_of(Frames(rgb), 2000, floor_px=floor_px, bins=bins, floor_levels=None, temperature=0.05)
    found.mask.sum().backward()

    assert rgb.grad.isfinite().all()
    assert rgb.grad[3].any()  # the last frame enters through the flow alone
    assert floor_px.grad < 0 < bins.grad


@pytest.mark.parametrize("temperature", [0.0, 0.1])
@pytest.mark.parametrize("contrast", [0, 1])
def test_gradients_are_finite_on_still_frames(temperature, contrast):
    rgb = (moving_square(4, speed=0)[0].rgb.float() * contrast).requires_grad_()

    found = saliency_of(Frames(rgb), temperature=temperature)
    (found.map + found.mask).sum().backward()

    assert rgb.grad.isfinite().all()


@pytest.mark.parametrize(
    "setting",
    [
        {"regions": 0},
        {"bins": 1},
        {"floor_px": -1},
        {"temperature": -1},
        {"camera": "x"},
        {"texture_levels": 0},
    ],
)
def test_bad_settings_are_refused_by_name(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        MotionSaliency(**setting)
