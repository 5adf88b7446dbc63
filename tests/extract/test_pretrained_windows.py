import pytest
import torch
import torch.nn.functional as F
import transformers

from action_mlp import ActionRecognizer, InputError
from action_mlp.core.features import FeatureSet
from action_mlp.encode import FisherVectors
from action_mlp.extract import Frames, PretrainedWindows, backbone
from action_mlp.visualize.evidence import evidence_of, shares_of
from action_mlp.visualize.explain import explain
from tests import tiny
from tests.extract.moving_square import blotches


@pytest.fixture(scope="module")
def image_model(tmp_path_factory):
    return str(tiny.write_image_model(tmp_path_factory.mktemp("image")))


@pytest.fixture(scope="module")
def video_model(tmp_path_factory):
    return str(tiny.write_video_model(tmp_path_factory.mktemp("video")))


@pytest.fixture(params=["image_model", "video_model"])
def stage(request):
    return PretrainedWindows(weights=request.getfixturevalue(request.param), area_px=1200, patches=2)


def raw(stage, rgb, run=16):
    parts, state = [], None
    for at in range(0, len(rgb), run):
        rows, state = stage.step(Frames(rgb[at : at + run], 12.5, at, at + run >= len(rgb)), state)
        assert all(at - frame <= stage.delay for frame in rows.frame.tolist())
        parts.append(rows)
    return FeatureSet.concat(parts)


def there_and_back(move, frames):
    way = tiny.sliding(move, 1)
    return torch.cat([way, way.flip(0)] * 2)[:frames]


def normalised(rgb):
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return (rgb / 255 - mean) / deviation


def test_the_rows_are_the_patch_that_changed_and_the_frames_pooled_output(image_model):
    rgb = torch.randint(100, (1, 3, 28, 42), dtype=torch.uint8).repeat(3, 1, 1, 1)
    rgb[1, :, 14:, :14] += 150
    stage = PretrainedWindows(
        weights=image_model, half_precision=False, frames=1, patches=1, area_px=28 * 42, max_zoom=1
    )

    rows = raw(stage, rgb)

    output = transformers.AutoModel.from_pretrained(image_model)(normalised(rgb[1:2]))
    assert (rows.frame.tolist(), rows.xy.tolist()) == ([1], [pytest.approx([6.5, 20.5])])
    assert torch.allclose(rows.channels["pooled"].float(), F.normalize(output.pooler_output), atol=1e-3)
    assert torch.allclose(
        rows.channels["patch"].float(), F.normalize(output.last_hidden_state[:, 4]), atol=1e-3
    )


def test_a_video_model_sees_the_frames_of_a_window_together(video_model):
    rgb = torch.randint(256, (8, 3, 32, 32), dtype=torch.uint8)

    rows = raw(PretrainedWindows(weights=video_model, half_precision=False, patches=1, max_zoom=1), rgb)

    expected = transformers.AutoModel.from_pretrained(video_model).vision_model(normalised(rgb[1::2]))
    assert rows.frame.tolist() == [1, 3, 5, 7]
    assert torch.allclose(rows.channels["pooled"].float(), F.normalize(expected.pooler_output), atol=1e-3)


@pytest.mark.parametrize(
    ("length", "frames"),
    [(1, [0]), (6, [1, 3, 5]), (24, [4, 12, 20]), (31, [4, 12, 20]), (33, [4, 12, 20, 25, 28, 31])],
)
def test_frames_are_spread_over_each_window_and_a_small_rest_is_left(image_model, length, frames):
    rows = raw(PretrainedWindows(weights=image_model, area_px=1200), there_and_back("right", length))

    assert rows.frame.unique().tolist() == frames


def test_the_view_and_the_patches_follow_a_small_movement(stage):
    rgb = blotches(120, 160, torch.Generator().manual_seed(0)).repeat(12, 1, 1, 1).to(torch.uint8)
    for t in range(12):
        rgb[t, :, 50:62, 104 + t : 116 + t] = 255

    rows = raw(stage, rgb)

    left, top, right, bottom = rows.columns["view"][0].tolist()
    assert left <= 104 < 128 <= right < left + 80
    assert top <= 50 < 62 <= bottom
    assert (rows.xy - torch.tensor([116, 56])).abs().max() < 24


def test_rows_depend_neither_on_the_runs_nor_on_the_other_clips_of_a_batch(stage):
    clips = [there_and_back("right", 60), there_and_back("down", 9), there_and_back("slant", 30)[..., :60]]
    stage.backbone.half_precision = False

    together = stage.steps([Frames(rgb, 12.5) for rgb in clips], [None] * 3)

    for rgb, (rows, _) in zip(clips, together, strict=True):
        alone = raw(stage, rgb, run=5)
        assert torch.equal(rows.frame, alone.frame)
        assert torch.equal(rows.xy, alone.xy)
        assert torch.allclose(rows.channels["patch"], alone.channels["patch"], atol=2e-3)


def test_playing_backwards_keeps_the_mean_and_turns_the_trend_round(image_model):
    stage, rgb = PretrainedWindows(weights=image_model, area_px=1200, max_zoom=1), tiny.sliding("right", 1, 9)

    forth, back = (stage(Frames(way)).channels["pooled"].float().mean(0) for way in (rgb, rgb.flip(0)))

    (mean, trend, _), (mean_back, trend_back, _) = forth.chunk(3), back.chunk(3)
    assert F.cosine_similarity(mean, mean_back, dim=0) > 0.999
    assert F.cosine_similarity(trend, trend_back, dim=0) < -0.99


def test_no_rows_are_as_wide_as_some(stage):
    rows = raw(stage, tiny.still(4))

    some, none = (stage.select(part).channels for part in (rows, rows[:0]))

    assert [values.shape[1] for values in some.values()] == [values.shape[1] for values in none.values()]


@pytest.mark.parametrize("pipeline", ["fusion", "video"])
def test_the_model_file_names_its_weights_and_refuses_others(tiny_folder, tmp_path, pipeline):
    write = tiny.write_image_model if pipeline == "fusion" else tiny.write_video_model
    model = tiny.fusion(tiny_folder, write(tmp_path / "weights"), pipeline=pipeline)
    model.save(tmp_path / "model")
    clip = [tiny.sliding("right", 7)]

    assert ActionRecognizer.load(tmp_path / "model").predict(clip)[0] == model.predict(clip)[0]
    assert model.predict(clip)[0].label == "right"

    write(tmp_path / "weights", seed=1)
    backbone._in_memory.clear()
    with pytest.raises(InputError, match="not those that this model was trained with"):
        ActionRecognizer.load(tmp_path / "model").predict(clip)


def test_a_video_model_serves_a_timeline(tiny_folder, video_model):
    model = tiny.fusion(tiny_folder, video_model, pipeline="video")
    first, second = tiny.sliding("down", 4), tiny.sliding("right", 4)
    recording = torch.cat(
        [first, first[-1:].expand(40, -1, -1, -1), second[:1].expand(40, -1, -1, -1), second]
    )

    segments = model.timeline(recording, fps=25, decline=False)

    assert [segment.label for segment in segments] == ["down", "right"]


def test_each_term_takes_its_channel_and_explain_gives_its_share(tiny_folder, video_model, tmp_path):
    model = tiny.fusion(tiny_folder, video_model, "classifier.scene=[]", pipeline="video")

    scene = explain(model, tiny_folder / "down" / "person01_down.mp4", tmp_path / "why.png")

    names = [block.name for block in model.encoder(scene.features).blocks]
    assert names[-2:] == ["patches/patch", "pretrained/pooled"]
    shares = shares_of(evidence_of(model.encoder, model.classifier, scene))
    assert shares.keys() == {"motion", "appearance", "pretrained", "patches"}
    assert all(shares.values())
    with pytest.raises(InputError, match="its set has: pooled, patch"):
        FisherVectors(terms={"patches": "embeddings/patches"})(scene.features)


@pytest.mark.hub
def test_the_real_x_clip_tells_two_actions_apart_with_and_without_bfloat16(real_data):
    from action_mlp.io import read_video

    names = ["Archery_g08", "Archery_g09", "BabyCrawling_g08"]
    clips = [read_video(next(real_data.glob(f"ucf9/**/v_{name}_c01.*")), stop=24).frames for name in names]

    def looks(half_precision):
        stage = PretrainedWindows(weights="microsoft/xclip-base-patch32", half_precision=half_precision)
        assert len(stage.revision) == 40
        return F.normalize(torch.stack([raw(stage, rgb).channels["pooled"].float().mean(0) for rgb in clips]))

    exact, quick = looks(False), looks(True)

    assert exact[0] @ exact[1] > exact[0] @ exact[2] + 0.1
    assert (exact * quick).sum(1).min() > 0.999
