import csv
import json
from collections import Counter

import pytest
import torch

from action_mlp import ActionRecognizer, InputError, read_video
from action_mlp.cli import main
from action_mlp.data.formats.layouts import weizmann
from action_mlp.data.synthetic.recordings import render_recordings
from action_mlp.io.video import write_video
from benchmarks.timeline import frame_accuracy, joined, trained_without
from tests import tiny
from tests.data.small_files import encode


def recording(rest=24):
    """Down on the frames 0 to 18, a rest, and right for the last 19."""
    down, right = tiny.sliding("down", 1), tiny.sliding("right", 1)
    return torch.cat(
        [down, down[-1:].expand(rest // 2, -1, -1, -1), right[:1].expand(rest // 2, -1, -1, -1), right]
    )


@pytest.fixture(scope="module")
def fast_model(tiny_folder):
    return tiny.fitted(tiny_folder, "fast")


@pytest.fixture(scope="module")
def files(fast_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("timeline")
    fast_model.save(folder / "model")
    write_video(folder / "long.mp4", recording(), 25)
    return folder


def run(*words):
    main([str(word) for word in words])


@pytest.mark.parametrize("pipeline", ["fast", "mds", "trajectories", "midlevel"])
def test_every_pipeline_leaves_a_rest_shorter_than_the_window_unlabelled(tiny_folder, pipeline):
    model = tiny.fitted(tiny_folder, pipeline)

    down, right = model.timeline(recording(), window_s=2.0, smoothing_s=0.3)

    assert (down.label, right.label) == ("down", "right")
    assert (down.start_frame, right.stop_frame) == (0, 62)
    assert down.stop_frame == pytest.approx(18, abs=3)
    assert right.start_frame == pytest.approx(43, abs=5)
    assert model.timeline(tiny.still()) == model.timeline(recording()[:1]) == []


def test_each_frame_is_extracted_once(fast_model, monkeypatch):
    seen, stills = Counter(), fast_model.extraction.by_name["stills"]
    steps = stills.steps

    def counted(runs, states):
        seen.update(frame for run in runs for frame in range(run.start, run.start + len(run)))
        return steps(runs, states)

    monkeypatch.setattr(stills, "steps", counted)

    assert len(fast_model.timeline(recording())) == 2
    assert seen == Counter(range(31))


def test_paths_clips_and_tensors_agree(fast_model, files):
    clip = read_video(files / "long.mp4")

    timelines = [fast_model.timeline(video) for video in (files / "long.mp4", clip, clip.frames)]

    assert timelines[0] == timelines[1] == timelines[2] != []


def test_times_follow_the_files_own_stamps(mds_model, tmp_path):
    stamps = [t + 300 * (t >= 30) for t in range(62)]  # the camera stops for 30 s during the rest
    video = encode(tmp_path / "v.mp4", recording().permute(0, 2, 3, 1).contiguous().numpy(), stamps=stamps)

    last = mds_model.timeline(video)[-1]

    assert (last.start_s, last.end_s) == pytest.approx((30 + last.start_frame / 10, 36.2))


def test_a_threshold_leaves_the_less_certain_unlabelled(fast_model, mds_model):
    weaker, stronger = sorted(fast_model.timeline(recording()), key=lambda segment: segment.score)

    assert fast_model.timeline(recording(), threshold=(weaker.score + stronger.score) / 2) == [stronger]
    with pytest.raises(InputError, match="needs probabilities"):
        mds_model.timeline(recording(), threshold=0.5)


def test_the_settings_come_from_the_actions_durations_and_are_stored(tmp_path):
    clips = [tiny.sliding(move, 1, frames) for move, frames in (("down", 20), ("right", 18), ("slant", 8))]
    model = tiny.unfitted().fit(clips, [7, 8, 0], fps=6, background=0)
    model.save(tmp_path / "model")

    settings = ActionRecognizer.load(tmp_path / "model").timeline_settings

    assert (settings.window_s, settings.smoothing_s, settings.background) == (1.8, 0.9, 0)
    assert [[segment.label for segment in model.timeline(clip)] for clip in clips] == [[7], [8], []]


def test_predict_writes_both_formats_and_goes_on_past_a_broken_video(files, tmp_path):
    run("predict", files / "model", files / "long.mp4", "--timeline", "--output", tmp_path / "s.vtt")
    with pytest.raises(SystemExit, match="1 of 2 videos"):
        run(
            "predict",
            files / "model",
            "gone.mp4",
            files / "long.mp4",
            "--timeline",
            "--output",
            tmp_path / "s.csv",
        )

    rows = list(csv.DictReader((tmp_path / "s.csv").read_text().splitlines()))
    assert [row["label"] for row in rows] == ["down", "right"]
    assert (tmp_path / "s.vtt").read_text().endswith(f"00:00:0{rows[1]['start']} --> 00:00:02.480\nright\n")


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["--window", "1"], "need --timeline"),
        (["--scores", "absent.csv"], "needs --timeline"),
        (["--output", "absent.vtt"], "subtitles need"),
        (["--timeline", "--window", "nan"], "window must be"),
        (["--timeline", "--smoothing", "-1"], "smoothing must be"),
    ],
)
def test_senseless_options_are_refused(files, words, reason):
    with pytest.raises(SystemExit, match=reason):
        run("predict", files / "model", files / "long.mp4", *words)


def test_frames_that_were_trained_on_are_not_scored(files, tmp_path):
    def evaluate(*rows):
        lines = ["path,label,split,start_frame,end_frame", *(f"{files / 'long.mp4'},{row}" for row in rows)]
        (tmp_path / "m.csv").write_text("\n".join(lines))
        run("evaluate", files / "model", tmp_path / "m.csv", "--timeline", "--out", tmp_path, "--overwrite")
        return json.loads((tmp_path / "metrics.json").read_text())

    metrics = evaluate("down,train,0,18", "right,test,43,")

    assert (metrics["frames"], metrics["found_segments"], metrics["segment_f1"]) == (19, 1, 1)
    with pytest.raises(SystemExit, match="training intervals among"):
        evaluate("down,test,0,8", "down,train,9,18", "right,test,43,")


def test_evaluating_timelines_notices_training_recordings(files, tiny_folder, tmp_path, capsys):
    write_video(tmp_path / "new.mp4", tiny.sliding("down", 8), 25)
    rows = [f"{tiny_folder / 'down/person01_down.mp4'},down,2,15", "new.mp4,down,0,18"]
    rows.append(f"{files / 'long.mp4'},down,0,18")  # which holds two training clips
    (tmp_path / "m.csv").write_text("\n".join(["path,label,start_frame,end_frame", *rows]))

    run("evaluate", files / "model", tmp_path / "m.csv", "--timeline", "--out", tmp_path)

    assert json.loads((tmp_path / "metrics.json").read_text())["recordings"] == {"total": 3, "trained_on": 2}
    assert "trained on 2 of these 3 recordings" in capsys.readouterr().err


def test_a_background_class_keeps_other_movement_unlabelled(tmp_path):
    manifest = render_recordings(tmp_path, actors=3, rounds=1)
    header, *rows = manifest.read_text().splitlines()
    sides = [f"{row},{'test' if row.startswith('person01') else 'train'}" for row in rows]
    manifest.write_text("\n".join([f"{header},split", *sides]))
    settings = tiny.overrides("fast", "pipeline=fast", "protocol=none", "data.background=true")
    run("train", manifest, "--out", tmp_path / "run", *settings)

    run("evaluate", tmp_path / "run/model.safetensors", manifest, "--timeline", "--out", tmp_path / "test")

    metrics = json.loads((tmp_path / "test/metrics.json").read_text())
    assert metrics["true_segments"] == 5
    assert metrics["segment_f1"] >= 0.8
    assert "background" not in (tmp_path / "test/segments.csv").read_text().replace(str(tmp_path), "")


def test_a_new_persons_joined_weizmann_clips(real_data):
    people, actions = ("ido", "ira", "moshe", "shahar"), ("bend", "jack", "walk", "wave2")
    clips = [c for c in weizmann(real_data / "weizmann") if c.group in people and c.label in actions]

    model = trained_without("ido", clips, tiny.overrides("fast"))

    assert frame_accuracy(model, *joined("ido", clips)) >= 0.85


def test_scores_over_time_tile_the_movement(files, tmp_path):
    run("predict", files / "model", files / "long.mp4", "--timeline", "--scores", tmp_path / "scores.csv")

    first, second, *_, last = csv.DictReader((tmp_path / "scores.csv").read_text().splitlines())
    assert list(first) == ["path", "start", "end", "down", "right", "slant"]
    assert (first["start"], first["end"], last["end"]) == ("0.000", second["start"], "2.480")
    assert min(float(first["down"]), float(last["right"])) > 0.5


def test_unfamiliar_movement_is_declined_unless_that_is_turned_off(fast_model, caplog):
    backwards = tiny.sliding("down", 1).flip(0)

    with caplog.at_level("INFO"):
        assert fast_model.timeline(backwards) == []
    assert "0.8 s got no label" in caplog.text
    assert len(fast_model.timeline(backwards, decline=False)) == 1
