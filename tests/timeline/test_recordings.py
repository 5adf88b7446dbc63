"""Timelines of recordings whose frames come unevenly, or have no rate."""

import pytest
import torch
from PIL import Image

from action_mlp import ActionRecognizer
from action_mlp.cli import main
from action_mlp.core.clips import Segment
from action_mlp.timeline import summarize
from action_mlp.timeline.recordings import cache_recordings
from tests import tiny
from tests.io import media
from tests.timeline import panels


def test_a_pause_between_two_cached_parts_shifts_no_movement(tmp_path):
    frames = panels.frames(0, (2,), (1,), (1, "down"), (1,)).permute(0, 2, 3, 1).numpy()
    stamps = [100 * i + 6000 * (i >= 24) for i in range(len(frames))]
    media.write(tmp_path / "a.mkv", frames, stamps=stamps)
    model, video = tiny.unfitted("fast", "preprocess.max_frames=100"), Segment(tmp_path / "a.mkv")

    recordings, parts = cache_recordings(model.extraction, {video: [video]}, model.work, torch.device("cpu"))

    times_s = [recordings[video].clock.seconds(i) for i in recordings[video].moving.nonzero()[0]]
    assert parts == 2
    assert (times_s[0], times_s[-1]) == pytest.approx((9.5, 10.7), abs=0.35)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A run on two folders of images, in which each panel moves for a second, and then both do."""
    folder, rows = tmp_path_factory.mktemp("images"), ["path,label,start,end"]
    for person in 0, 1:
        (folder / f"p{person}").mkdir()
        frames = panels.frames(person, (1, "down"), (1, "right"), (2, "down", "right"))
        for i, frame in enumerate(frames.permute(0, 2, 3, 1).numpy()):
            Image.fromarray(frame).save(folder / f"p{person}" / f"{i}.png")
        rows += [f"p{person},down,0,1", f"p{person},right,1,2"]
    (folder / "a.csv").write_text("\n".join(rows))
    panels.train(
        folder / "a.csv", folder / "run", "data.fps=12", "data.background=true", "decision.familiarity=null"
    )
    return folder


def test_tables_of_segments_keep_the_rate_that_was_given(folder, tmp_path):
    options = "--timeline", "--fps", "12", "--output", str(tmp_path / "a.csv")
    main(["predict", str(folder / "run"), str(folder / "p0"), *options])

    for table in tmp_path / "a.csv", folder / "run" / "segments.csv":
        assert next(iter(summarize(table).observed.values())) == [(0, pytest.approx(4))]


def test_a_budget_says_what_rate_it_assumes(folder, tmp_path, caplog):
    (tmp_path / "a.csv").write_text(f"path,label,start,end\n{folder / 'p0'},down,0,1")

    summarize(tmp_path / "a.csv")

    assert "25 fps is assumed" in caplog.text


def test_the_background_has_a_score_over_time(folder):
    model, steps = ActionRecognizer.load(folder / "run" / "model.safetensors"), []

    model.timeline(folder / "p0", fps=12, on_scores=steps.append)

    assert model.chain.timeline
    assert max(steps[-2].scores, key=steps[-2].scores.get) == "background"
    assert [sum(step.scores.values()) for step in steps] == pytest.approx([1] * len(steps))
