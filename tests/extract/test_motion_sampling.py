import pytest
import torch
import torch.nn.functional as F
from torch import nn

from action_mlp._util.errors import InputError
from action_mlp.core.features import FeatureSet
from action_mlp.extract.base import Frames
from action_mlp.extract.descriptors import SIFT, SURF
from action_mlp.extract.flow import Farneback, Flow, SharpDIS
from action_mlp.extract.masks import MotionMasks
from action_mlp.extract.motion_sampling import MotionDenseSampling
from action_mlp.extract.preprocess import Preprocess
from action_mlp.extract.samplers import ConstantCountGrid, DenseGrid, MaskScales
from tests.extract.moving_square import moving_square


def extractor(**settings):
    parts = {
        "flow": Farneback(),
        "masks": MotionMasks(noisy_fraction=0.5),
        "sampler": ConstantCountGrid(points=40),
        "scales": MaskScales(),
        "descriptor": SURF(),
    }
    return MotionDenseSampling(**parts | settings)


class ScriptedFlow(Flow):
    """A frame's first pixel says how many of its top rows move."""

    def forward(self, grey):
        rows = torch.arange(grey.shape[-2])[:, None] < grey[..., :-1, :1, :1]
        return 3.0 * torch.stack([rows.expand_as(grey[..., 1:, :, :])] * 2, dim=-3)


def scripted(moving_rows):
    rgb = torch.randint(0, 255, (len(moving_rows) + 1, 3, 40, 40), dtype=torch.uint8)
    rgb[:-1, :, 0, 0] = torch.tensor(moving_rows, dtype=torch.uint8)[:, None]
    return Frames(rgb)


@pytest.mark.parametrize(("flow", "descriptor"), [(Farneback, SURF), (SharpDIS, SIFT)])
def test_points_lie_on_the_moving_square_in_constant_number(device, flow, descriptor):
    frames, square = moving_square(8)
    stage = extractor(flow=flow(), descriptor=descriptor()).to(device)

    rows = stage(Frames(frames.rgb.to(device))).to("cpu")

    near = F.max_pool2d(square.float(), 41, 1, 20) > 0
    assert near[rows.frame.long(), rows.xy[:, 1].long(), rows.xy[:, 0].long()].all()
    assert rows.frame.unique().tolist() == [1, 2, 3, 4, 5]
    assert rows.frame.bincount()[1:].tolist() == pytest.approx([80] * 5, rel=0.3)
    (described,) = rows.channels.values()
    assert described.shape[1] == descriptor.width
    assert described.norm(dim=1).tolist() == pytest.approx([1] * len(rows), abs=1e-3)


def test_scales_follow_the_areas_of_the_mask():
    masks = torch.zeros(1, 240, 320)
    masks[0, 50:112, 100:194] = 1  # 5,828 pixels
    points = ConstantCountGrid()(masks > 0)
    inner = ((points.xy - torch.tensor([147, 81])).abs() < 8).all(1)

    local, whole = MaskScales()(masks, points).unbind(1)

    assert whole.tolist() == pytest.approx([3.3325] * len(whole), abs=1e-4)
    assert local[inner].tolist() == pytest.approx([2.4] * int(inner.sum()))
    assert 1.2 * 1.25 < local.min() < 1.2 * 1.4  # a corner sees about a quarter


def test_a_mask_smaller_than_the_point_count_is_unusable():
    inside = torch.zeros(2, 30 * 40, dtype=torch.bool)
    inside[0, :299], inside[1, :300] = True, True

    assert ConstantCountGrid(points=300)(inside.view(2, 30, 40)).index.tolist() == [1] * 300


def test_the_dense_grid_covers_frames_with_any_motion():
    inside = torch.zeros(2, 240, 320, dtype=torch.bool)
    inside[1, 0, 0] = True

    assert DenseGrid(step_px=16)(inside).index.tolist() == [1] * 300


@pytest.mark.parametrize(
    ("moving_rows", "frames"),
    [
        ([10] * 10 + [40] * 5, range(1, 11)),  # partly noisy: the masks of three noisy flows are dropped
        ([40] * 6, range(1, 5)),  # noisy throughout
        ([40] * 5 + [0] + [40] * 3, [1, 2, 3, 7]),  # one duplicated frame does not switch the fallback off
    ],
)
def test_masks_of_three_noisy_flows_count_only_in_a_clip_that_is_noisy_throughout(moving_rows, frames):
    rows = extractor(flow=ScriptedFlow())(scripted(moving_rows))

    assert rows.frame.unique().tolist() == list(frames)


@pytest.mark.parametrize("stride", [1, 2, 5])
@pytest.mark.parametrize("run", [1, 3, 7])
def test_rows_do_not_depend_on_how_the_clip_is_cut(run, stride):
    frames, _ = moving_square(15)
    stage, parts, state = extractor(stride=stride), [], None
    for at in range(0, 15, run):
        rows, state = stage.step(Frames(frames.rgb[at : at + run], start=at, last=at + run >= 15), state)
        parts.append(rows)

    cut, whole = FeatureSet.concat(parts), extractor()(frames)
    whole = whole[(whole.frame - 1) % stride == 0]

    assert torch.equal(cut.frame, whole.frame)
    assert torch.equal(cut.xy, whole.xy)
    assert torch.allclose(cut.channels["surf"], whole.channels["surf"], atol=1e-5)


@pytest.mark.parametrize(("stride", "temperature"), [(1, 0.0), (3, 0.0), (2, 0.2)])
def test_clips_of_any_lengths_and_sizes_get_the_same_rows_side_by_side(stride, temperature, device):
    rgb = moving_square(15)[0].rgb.to(device)
    clips = [rgb, rgb[:9].flip(-1), rgb[:2], rgb[:12, :, 8:], rgb[:1].repeat(8, 1, 1, 1), rgb[2:].flip(0)]
    masks = MotionMasks(relative=1.0, remove_camera_motion=True, noisy_fraction=1, temperature=temperature)
    sampler = ConstantCountGrid(points=20, temperature=temperature)
    stage, states, parts = (
        extractor(masks=masks, sampler=sampler, stride=stride, floor_levels=5, mirror_local=True),
        {},
        {},
    )
    for at in (0, 7, 14):
        runs = {i: Frames(clip[at : at + 7], start=at) for i, clip in enumerate(clips) if at < len(clip)}
        made = stage.steps(list(runs.values()), [states.get(i) for i in runs])
        for i, (rows, states[i]) in zip(runs, made, strict=True):
            parts.setdefault(i, []).append(rows)

    for i, clip in enumerate(clips):
        together, alone = FeatureSet.concat(parts[i]), stage(Frames(clip))
        torch.testing.assert_close(vars(together), vars(alone), atol=2e-3, rtol=0)
    assert all(len(FeatureSet.concat(parts[i])) for i in (0, 1, 3, 5))


def test_noise_and_flicker_alone_give_no_points_and_leave_the_masks_of_a_movement():
    moving = moving_square(7)[0]
    light = torch.tensor([0, 6, -6, 9, 0, -9, 6])[:, None, None, None]
    still = Frames(((0.1 * moving.rgb[:1] + 100) + light + 4 * torch.randn(moving.rgb.shape)).round())
    masks = MotionMasks(threshold_px=0.25, relative=1.2, noisy_fraction=1)
    trusting, wary = (extractor(masks=masks, stride=3, floor_levels=levels) for levels in (0, 5))

    assert len(trusting(still)) > 0 == len(wary(still))
    assert torch.equal(wary(moving).xy, trusting(moving).xy)


def test_masks_ignore_a_panning_and_zooming_camera():
    y, x = torch.meshgrid(torch.arange(60.0), torch.arange(80.0), indexing="ij")
    own = torch.zeros(2, 3, 2, 60, 80)
    own[0, :, 0, 10:30, 40:60], own[1, :, 1, 35:55, 5:25] = 2, -2
    flow = own + torch.stack([4 + 0.05 * x, 0.05 * y - 2])

    assert MotionMasks()(flow).noisy.all()
    assert torch.equal(MotionMasks(remove_camera_motion=True)(flow).values, MotionMasks()(own).values)


@pytest.mark.parametrize("speed", [0.6, 20])
def test_a_relative_threshold_finds_the_fastest_part_at_any_speed(speed):
    flow = torch.full((3, 2, 60, 80), speed / 10)
    flow[:, 0, 10:40, 40:70] = speed

    mask = MotionMasks(threshold_px=0.3, relative=1.0)(flow).values[0]

    assert mask.sum() == mask[10:40, 40:70].sum() > 800


def test_a_hard_mask_refuses_a_gradient_for_its_threshold():
    threshold = nn.Parameter(torch.tensor(1.0))
    masks = MotionMasks(threshold_px=threshold)(torch.randn(3, 2, 8, 8)).values

    with pytest.raises(InputError, match="temperature 0"):
        (masks.sum() + threshold).backward()


def test_the_soft_grid_passes_gradcheck_for_its_step_weights_and_scales():
    masks = torch.rand(2, 2, 9, 11, dtype=torch.float64, requires_grad=True)
    grid, scales = ConstantCountGrid(points=8, temperature=0.2), MaskScales(window=3, full_fraction=1)

    def outputs(masks):
        points = grid(masks)
        return points.step, points.weight, scales(masks, points)

    assert torch.autograd.gradcheck(outputs, masks, fast_mode=True)
    assert all(torch.autograd.grad(part.sum(), masks, retain_graph=True)[0].any() for part in outputs(masks))


@pytest.mark.parametrize(("temperature", "rounded"), [(1e-6, False), (0.3, True)])
def test_the_soft_grid_is_the_papers_when_it_is_cold_or_the_mask_is_hard(temperature, rounded):
    masks = torch.rand(2, 3, 20, 30, dtype=torch.float64)
    masks = masks.round() if rounded else masks

    soft, hard = (ConstantCountGrid(points=37, temperature=t)(masks) for t in (temperature, 0))

    torch.testing.assert_close(vars(soft), vars(hard) | {"weight": torch.ones(len(hard.xy)).double()})
    torch.testing.assert_close(hard.step, ((masks > 0.5).sum((2, 3)).double() / 37).sqrt())


def test_an_empty_soft_mask_has_no_points_and_a_finite_gradient():
    masks = torch.zeros(1, 1, 8, 8, requires_grad=True)

    points = ConstantCountGrid(temperature=0.2)(masks)

    assert not len(points.xy)
    assert torch.autograd.grad(points.step.sum(), masks)[0].isfinite().all()


def test_the_gradient_of_descriptors_to_the_threshold_is_right():
    rgb = moving_square(4)[0].rgb.double()
    weights = torch.randn(64, dtype=torch.float64)

    def loss(threshold):
        masks = MotionMasks(threshold_px=threshold, noisy_fraction=0.5, temperature=0.2)
        rows = extractor(flow=Farneback(backend="torch"), masks=masks)(Frames(rgb))
        return (rows.channels["surf"] @ weights).sum()

    threshold = nn.Parameter(torch.tensor(1.0, dtype=torch.float64))
    loss(threshold).backward()

    assert threshold.grad != 0
    assert float(threshold.grad) == pytest.approx(float(loss(1 + 1e-7) - loss(1 - 1e-7)) / 2e-7, rel=1e-3)


def test_gradients_reach_float_frames_through_the_preprocessing():
    frames = (moving_square(4)[0].rgb / 255).requires_grad_()
    stage = extractor(masks=MotionMasks(noisy_fraction=0.5, temperature=0.2))

    stage(Frames(Preprocess(area_px=6000)(frames))).channels["surf"][:, 0].sum().backward()

    assert frames.grad.isfinite().all()
    assert (frames.grad.abs().sum((1, 2, 3)) > 0).all()  # three of the frames act only through the mask


def test_still_frames_give_finite_gradients():
    grey = torch.full((4, 40, 48), 100.0, requires_grad=True)

    MotionMasks(temperature=0.2)(Farneback()(grey)).values.sum().backward()

    assert grey.grad.isfinite().all()


@pytest.mark.parametrize(
    ("size", "enlarge", "expected"),
    [((1080, 1920), False, (208, 370)), ((144, 180), True, (248, 310)), ((144, 180), False, (144, 180))],
)
def test_bytes_and_floats_are_preprocessed_alike(size, enlarge, expected):
    frames, stage = torch.randint(0, 256, (1, 3, *size), dtype=torch.uint8), Preprocess(enlarge=enlarge)

    resized = stage(frames)

    assert resized.shape[2:] == expected
    assert torch.equal(stage(frames / 255), resized)
    assert torch.equal(stage((frames / 255).requires_grad_()), resized.float())
