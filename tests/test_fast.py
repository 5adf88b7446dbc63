"""What the default pipeline promises as a whole."""

import copy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F

from action_mlp import ActionRecognizer, Clip, InputError, read_video
from action_mlp.cli import main
from action_mlp.io.video import write_video
from action_mlp.visualize.evidence import evidence_of, shares_of
from action_mlp.visualize.explain import explain
from tests import tiny


@pytest.fixture(scope="module")
def model(tiny_folder):
    return tiny.fitted(tiny_folder, "fast")


def test_a_few_real_clips_give_useful_probabilities(real_data):
    def clips(*people):
        return [
            next(real_data.glob(f"weizmann/**/{p}_{action}.avi"))
            for p in people
            for action in ("bend", "jack")
        ]

    model = ActionRecognizer.from_pipeline("fast", ["workers=1", "device=cpu"])
    scores = model.fit(clips("daria", "denis", "eli"), [0, 1] * 3)(clips("moshe"))

    assert scores.diagonal().min() > 0.75


def test_a_brief_action_in_a_long_still_clip_is_found(tiny_folder):
    action = tiny.sliding("right", 7)
    clip = torch.cat([action[:1].expand(150, -1, -1, -1), action, action[-1:].expand(120, -1, -1, -1)])

    assert tiny.fitted(tiny_folder, "fast", "preprocess.max_frames=64").predict([clip])[0].label == "right"


def test_the_order_of_the_clips_changes_nothing(tiny_folder):
    paths = sorted(tiny_folder.glob("*/*.mp4"))
    clips = [tiny.sliding(move, 7) for move in tiny.MOVES]

    one, other = (
        tiny.unfitted("fast", "encoder.samples=500").fit(order, [path.parent.name for path in order])(clips)
        for order in (paths, paths[::-1])
    )

    assert torch.allclose(one, other, atol=1e-4)


def enlarged(frames, size):
    return F.interpolate(frames.contiguous(memory_format=torch.channels_last), size, mode="bilinear")


def test_other_sizes_and_rates_share_the_model(model):
    for move in tiny.MOVES:
        frames = tiny.sliding(move, 7)
        clips = [
            Clip(enlarged(frames, (360, 440)), 25),
            Clip(frames[::2], 12.5),
            Clip(frames.repeat_interleave(2, 0), 50),
        ]

        assert [prediction.label for prediction in model.predict(clips)] == [move] * 3


def test_a_1080p_file_at_60_fps_agrees_with_its_tensor(model, tmp_path):
    write_video(
        tmp_path / "a.mp4", enlarged(tiny.sliding("right", 7, 16).repeat_interleave(2, 0), (1080, 1920)), 60
    )

    from_file, from_tensor = model([tmp_path / "a.mp4", read_video(tmp_path / "a.mp4")])

    assert from_file.argmax() == 1
    assert torch.allclose(from_file, from_tensor, atol=1e-5)


def test_companions_and_concurrent_calls_change_nothing(model, monkeypatch):
    clips = [
        tiny.sliding("down", 5, 15),
        tiny.still(),
        tiny.sliding("slant", 6, 21),
        tiny.sliding("down", 6, 3),
    ]
    settings = torch.get_num_threads(), torch.is_grad_enabled(), torch.get_rng_state().tolist()

    with ThreadPoolExecutor(4) as pool:
        alone = torch.cat(list(pool.map(lambda clip: model([clip]), clips)))

    assert torch.allclose(model(clips), alone, atol=1e-6)
    assert (torch.get_num_threads(), torch.is_grad_enabled(), torch.get_rng_state().tolist()) == settings


def test_scoring_makes_no_tensor_off_the_models_device(tiny_folder, device):
    model = tiny.fitted(tiny_folder, "fast", "flow=farneback", "flow.backend=torch")
    batch = torch.stack([tiny.sliding(move, 7) for move in tiny.MOVES])
    moved, on_device = copy.deepcopy(model).to(device), batch.to(device)

    with torch.device("meta"):
        scores = moved(on_device)

    assert scores.argmax(1).tolist() == model(batch).argmax(1).tolist() == [0, 1, 2]


def test_under_the_threshold_the_answer_is_unknown(model, mds_model, tmp_path, capsys):
    video = tmp_path / "a.mp4"
    write_video(video, tiny.sliding("down", 7), 25)
    best = max(model.predict([video])[0].scores.values())
    model.save(tmp_path / "model")

    main(["predict", str(tmp_path / "model"), str(video), "--threshold", str((best + 1) / 2)])

    row = capsys.readouterr().out.splitlines()[1]
    assert row.split(",")[1] == ""
    assert "unknown" in row
    assert model.predict([video], threshold=best - 1e-4)[0].label == "down"
    with pytest.raises(InputError, match="needs probabilities"):
        mds_model.predict([video], threshold=0.5)


def test_a_crop_is_stored_and_hides_what_lies_outside(tiny_folder, tmp_path):
    tiny.fitted(tiny_folder, "fast", "preprocess.crop=[0,0,0.75,1]").save(tmp_path / "model")
    frames = tiny.sliding("down", 7)
    disturbed = frames.clone()
    disturbed[..., 66:] = torch.randint(256, (19, 3, 72, 22))

    clean, other = ActionRecognizer.load(tmp_path / "model")([frames, disturbed])

    assert torch.equal(clean, other)
    with pytest.raises(InputError, match="crop must be"):
        tiny.unfitted("fast", "preprocess.crop=[0,0,640,480]")


def test_the_evidence_falls_on_the_actor_and_adds_up_to_the_score(model, tmp_path):
    write_video(tmp_path / "a.mp4", tiny.sliding("down", 8), 25)  # the square fills x 6 to 32

    scene = explain(model, tmp_path / "a.mp4", tmp_path / "why.png")

    evidence = evidence_of(model.encoder, model.classifier, scene)
    in_favour, x = evidence["motion"].relu(), scene.features["tracks"].xy[:, 0]
    assert in_favour[(x > 2) & (x < 36)].sum() > 0.9 * in_favour.sum()
    logits = model([tmp_path / "a.mp4"])[0].log() - model.classifier.bias
    assert float(sum(map(torch.sum, evidence.values()))) == pytest.approx(
        float(logits[0] - logits.mean()), rel=0.1
    )


def test_a_model_that_learnt_the_background_shows_it(tmp_path):
    def tinted(colour, person):
        frames = tiny.sliding("down", person) // 2
        frames[:, colour, :, 44:] += (100, 51)[colour]  # equally bright, so motion cannot tell them apart
        return frames

    videos = [tinted(colour, person) for colour in (0, 1) for person in (1, 2, 3)]
    model = tiny.unfitted("fast").fit(videos, "rrrggg", groups=[1, 2, 3] * 2)
    write_video(tmp_path / "a.mp4", tinted(0, 8), 25)

    scene = explain(model, tmp_path / "a.mp4", tmp_path / "why.png")

    assert scene.verdict == "Predicted: r"
    assert shares_of(evidence_of(model.encoder, model.classifier, scene))["appearance"] > 0.8


def test_classes_that_differ_only_in_direction_are_told_apart_by_motion(tmp_path):
    def both_ways(person):
        return [tiny.sliding("right", person), tiny.sliding("right", person).flip(0)]

    model = tiny.unfitted("fast").fit(
        [*both_ways(1), *both_ways(2), *both_ways(3)], "rlrlrl", groups="aabbcc"
    )
    write_video(tmp_path / "a.mp4", both_ways(8)[1], 25)

    scene = explain(model, tmp_path / "a.mp4", tmp_path / "why.png")

    assert scene.verdict == "Predicted: l"
    assert shares_of(evidence_of(model.encoder, model.classifier, scene))["motion"] > 0.7


def test_importing_and_help_load_no_heavy_library():
    program = (
        "import atexit, sys, action_mlp.cli._main;"
        "atexit.register(lambda: print({'torch', 'lightning', 'torchvision'} & set(sys.modules)));"
        "action_mlp.cli.main(['--help'])"
    )

    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)

    assert done.stdout.splitlines()[-1] == "set()"
