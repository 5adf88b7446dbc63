from itertools import pairwise

import pytest
import torch

from action_mlp._util.errors import InputError
from action_mlp.core.features import ClipInfo, Features, FeatureSet
from action_mlp.extract.base import Frames
from action_mlp.extract.flow import Farneback, Flow
from action_mlp.extract.proposals import Proposals
from action_mlp.extract.proposers import Candidates, GridProposer, HuffmanProposer, Proposer
from action_mlp.extract.saliency import MotionSaliency
from action_mlp.io.video import read_video
from action_mlp.ops.regions.packed import inside_regions
from tests.extract.moving_square import moving_square


def proposals(**settings):
    parts = {"flow": Farneback(), "saliency": MotionSaliency(), "proposer": HuffmanProposer()}
    return Proposals(**parts | settings)


def assert_same_rows(first, second):
    tensors = [{"frame": rows.frame, "xy": rows.xy, **rows.columns} for rows in (first, second)]
    torch.testing.assert_close(*tensors, atol=0, rtol=0)


@pytest.mark.parametrize("work_pixels", [None, 48 * 36])
def test_a_late_node_covers_the_moving_square_in_the_pixels_given(work_pixels, device):
    frames, _ = moving_square(13)

    rows = proposals(work_pixels=work_pixels)(Frames(frames.rgb.to(device))).to("cpu")

    assert rows.frame.unique().tolist() == [0, 10]
    last = rows[(rows.frame == 10) & (rows.columns["order"] < 4)]
    best = (last.columns["box"] - torch.tensor([30, 20, 54, 44])).abs().amax(1).argmin()
    assert last.columns["box"][best].tolist() == pytest.approx([30, 20, 54, 44], abs=9)
    assert last.xy[best].tolist() == pytest.approx([41.5, 31.5], abs=3)
    points = torch.tensor([[42.0, 32], [80, 60], [10, 32]])
    assert inside_regions(last.columns["region"], points, (72, 96))[best].tolist() == [True, False, False]


def test_appearance_has_two_unit_parts_or_is_zero_for_a_thin_box():
    rows = proposals(max_rows=None)(moving_square(4)[0])
    box, appearance = rows.columns["box"], rows.columns["appearance"]
    large = (box[:, 2:] - box[:, :2]).amin(1) >= 8

    assert (appearance.dtype, appearance.shape[1]) == (torch.float16, 1839)
    assert 0 < large.sum() < len(large)
    for part in appearance.float().split(1764, dim=1):
        torch.testing.assert_close(part.norm(dim=1), large.float(), atol=1e-3, rtol=0)


@pytest.mark.parametrize("cuts", [range(13), [0, 1, 4, 5, 11, 12], [0, 7, 9, 12], [0, 12, 12]])
def test_runs_do_not_change_the_rows(cuts):
    frames, _ = moving_square(12)
    stage = proposals(key_step=5, saliency=MotionSaliency(regions=60))
    parts, state = [], None
    for run, (start, stop) in enumerate(pairwise(cuts), start=2):
        rows, state = stage.step(Frames(frames.rgb[start:stop], start=start, last=run == len(cuts)), state)
        parts.append(rows)

    assert len(state) == 3
    assert_same_rows(FeatureSet.concat(parts), stage(frames))


class BestRegions(Proposer):
    def forward(self, rgb, saliency):
        best = (saliency.values > 0.5).diag()[saliency.values > 0.5]
        return Candidates(saliency.labels, best, torch.ones(len(best)))


@pytest.mark.parametrize("proposer", [HuffmanProposer(), GridProposer(), BestRegions()])
def test_clips_get_the_same_rows_together_as_alone(proposer):
    clips = [moving_square(n, speed=speed)[0] for n, speed in ((9, 2), (6, 0), (1, 1), (13, 3))]
    clips.append(moving_square(7, size=(60, 70))[0])
    stage = proposals(key_step=4, saliency=MotionSaliency(regions=60), proposer=proposer, max_rows=12)

    together = stage.steps(clips, [None] * len(clips))

    assert len(together[0][0]) > 0
    for clip, (rows, _) in zip(clips, together, strict=True):
        assert_same_rows(rows, stage(clip))


def test_bytes_are_cached_and_come_back_as_the_appearance():
    frames, stage = moving_square(4)[0], proposals(as_bytes=True)

    cached = stage.step(frames, None)[0]

    assert cached.columns["appearance"].dtype == torch.uint8
    torch.testing.assert_close(stage.select(cached).columns, proposals()(frames).columns, atol=0.004, rtol=0)


def test_float_frames_give_the_rows_of_uint8_frames():
    frames, stage = moving_square(4)[0], proposals(work_pixels=3000)

    assert_same_rows(stage(Frames(frames.rgb.float())), stage(frames))


def test_flow_is_taken_around_key_frames_only():
    seen = []

    class Watched(Flow):
        def forward(self, grey):
            seen.extend(grey[..., 0, 0].tolist())
            return torch.stack([0 * grey[:, 1:]] * 2, dim=2)

    numbered = Frames(torch.arange(21, dtype=torch.uint8).view(-1, 1, 1, 1).expand(-1, 3, 16, 16))
    proposals(flow=Watched(), proposer=GridProposer())(numbered)
    assert seen == []

    proposals(flow=Watched())(numbered)
    assert seen == [[0, 1, 2], [9, 10, 11, 12], [19, 20]]


def test_the_cap_keeps_a_subset_with_the_last_four_nodes():
    frames, _ = moving_square(4)

    every, capped = proposals(max_rows=None)(frames), proposals(max_rows=10)(frames)

    assert every.columns["order"].tolist() == list(range(len(every)))[::-1]
    assert len(capped) == 10 < len(every)
    assert capped.columns["order"][-4:].tolist() == [3, 2, 1, 0]
    assert_same_rows(capped, every[len(every) - 1 - capped.columns["order"].long()])


def test_key_frames_are_thinned_evenly_after_extraction():
    stage = proposals(proposer=GridProposer(cells=1), key_step=1, max_key_frames=3)
    rows, _ = stage.step(moving_square(9)[0], None)

    assert rows.frame.tolist() == list(range(9))
    assert stage.select(rows).frame.tolist() == [1, 4, 7]
    assert rows.columns["box"][0].tolist() == [0, 0, 96, 72]
    assert rows.xy[0].tolist() == [47.5, 35.5]


def test_two_frames_are_enough():
    assert proposals()(moving_square(2)[0]).frame.unique().tolist() == [0]


@pytest.mark.parametrize("shape", [(1, 3, 40, 50), (5, 3, 40, 50), (3, 3, 1, 1), (3, 3, 2, 90)])
def test_a_still_clip_has_no_rows_and_no_problem(shape):
    stage = proposals()

    rows = stage(Frames(torch.full(shape, 80, dtype=torch.uint8)))

    assert_same_rows(rows, stage(moving_square(2)[0])[:0])
    assert stage.problem(Features({"proposals": rows}, ClipInfo(shape[0], 25, *shape[2:]))) is None


def test_the_last_node_of_a_real_wave_spans_both_arms(real_data):
    rgb = read_video(real_data / "weizmann/wave2/daria_wave2.avi").frames
    rows = proposals()(Frames(rgb[len(rgb) // 2 :][:3]))

    assert rows.columns["box"][-1].tolist() == pytest.approx([28, 47, 92, 78], abs=12)


@pytest.mark.parametrize(
    "setting", [{"key_step": 0}, {"max_rows": 3}, {"work_pixels": 0}, {"max_overlap": 2}]
)
def test_bad_settings_are_refused_by_name(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        proposals(**setting)
