import logging

import pytest
import torch

from action_mlp import ActionRecognizer, Clip
from action_mlp.cli import main
from action_mlp.core.clips import Segment
from action_mlp.extract.time_scale import choose_time_scale, with_context
from action_mlp.io.video import write_video
from tests import tiny


def scale_of(model):
    return model.extraction.preprocess.fps, model.extraction.by_name["tracks"].length


@pytest.mark.parametrize(
    ("counts", "fps", "overrides", "expected"),
    [
        ([13] * 5, 25, [], (12.5, 6)),
        ([4] + [50] * 19, 25, [], (12.5, 6)),  # one stray clip changes nothing
        ([9] * 3 + [50] * 17, 25, [], (25, 6)),
        ([6] * 5, 30, [], (25, 3)),
        ([16] * 5, 240, [], (100, 6)),
        ([5] * 5, 5, [], (12.5, 3)),
        ([9] * 5, 25, ["preprocess.fps=12.5"], (12.5, 3)),
        ([5] * 5, 25, ["tracks.length=6"], (25, 6)),
    ],
)
def test_the_scale_suits_the_durations_and_a_users_setting_wins(counts, fps, overrides, expected):
    model = tiny.unfitted("fast", *overrides)
    choose_time_scale(model.extraction, [Clip(torch.zeros(4, 3, 1, 1), 100)])  # as by an earlier fit

    choose_time_scale(model.extraction, [Clip(torch.zeros(count, 3, 1, 1), fps) for count in counts])

    assert scale_of(model) == expected


def test_short_intervals_borrow_alike_on_both_sides_where_there_is_room(tmp_path):
    write_video(tmp_path / "a.mp4", tiny.still(60), 25)
    extraction = tiny.unfitted("fast", "preprocess.fps=25", "tracks.length=3").extraction
    spans = [(20, 25), (20, 31), (20, 40), (0, 3), (58, 60), (57, None), (0, None), (70, 72)]

    found = with_context(extraction, Segment(tmp_path / "a.mp4"), spans)

    assert found == [(18, 27), (19, 32), (20, 40), (0, 7), (54, 60), (53, 60), (0, None), (70, 72)]


def test_brief_clips_are_learnt_and_the_model_keeps_their_scale(tmp_path, caplog):
    takes = [(move, person) for move in tiny.MOVES for person in (1, 2, 3)]
    with caplog.at_level(logging.INFO, "action_mlp"):
        model = tiny.unfitted("fast").fit([tiny.sliding(*take, 5) for take in takes], [m for m, _ in takes])
    model.save(tmp_path / "model")
    write_video(tmp_path / "a.mp4", tiny.sliding("right", 7), 25)

    stored = ActionRecognizer.load(tmp_path / "model")

    assert "preprocess.fps=25 tracks.length=3" in caplog.text
    assert scale_of(stored) == (25, 3)
    videos = [tiny.sliding("down", 7, 4), Segment(tmp_path / "a.mp4", 18, 19)]
    assert [one.label for one in stored.predict(videos, decline=False)] == ["down", "right"]


def test_a_run_learns_intervals_of_a_few_frames(tiny_folder, tmp_path):
    times = (0.2, 0.28), (0.2, 0.32), (0.5, 0.7)
    rows = [f"{p},{p.parent.name},{start},{end}" for p in tiny_folder.glob("*/*.mp4") for start, end in times]
    (tmp_path / "a.csv").write_text("\n".join(["path,label,start,end", *rows]))

    settings = tiny.overrides("fast", "protocol=none", "timelines=false")
    main(["train", str(tmp_path / "a.csv"), "--out", str(tmp_path / "run"), *settings])

    model = ActionRecognizer.load(tmp_path / "run" / "model.safetensors")
    assert scale_of(model) == (25, 3)
    assert len(model.trained_on) == len(rows)
