import re
import shutil

import pytest

from action_mlp.cache.filling import sketches_of
from action_mlp.cache.store import Cache
from action_mlp.cli import main
from action_mlp.core.clips import Segment
from action_mlp.data.survey import ClipFacts, cache_bytes, survey
from action_mlp.io.video import write_video
from tests import tiny
from tests.data.small_files import counting_images, encode, noise


def surveyed(videos, cache):
    return survey(videos, sketches_of(videos, Cache(cache)), 1)


def test_a_sound_data_set_is_described_and_nothing_is_cached(tiny_folder, tmp_path, capsys):
    main(["check", str(tiny_folder), "pipeline=mds", *tiny.overrides("mds", f"cache={tmp_path}")])

    text = re.sub(" +", " ", capsys.readouterr().out)
    for expected in [
        "9 clips in 3 classes",
        " clips groups class\n 3 3 down\n 3 3 right\n 3 3 slant\n",
        "3 groups, from personNN-style file names\n clips classes group\n 3 3 person01\n",
        "Sizes: 88x72 (9)\nRates: 25 fps (9)\nDurations: 0.8 to 0.8 s",
        "Broken clips: none\n\nStill clips: none\n\nDuplicates: none\n\nCache: about ",
    ]:
        assert expected in text
    assert not list(tmp_path.iterdir())


def test_each_troubled_clip_is_named_and_broken_ones_fail_the_check(tmp_path, capsys):
    write_video(tmp_path / "run/a.mp4", tiny.sliding("down", 1), 25)
    write_video(tmp_path / "sit/still.mp4", tiny.still(), 30)
    shutil.copy(tmp_path / "run/a.mp4", tmp_path / "sit/copy.mp4")
    (tmp_path / "run/empty.mp4").touch()
    (counting_images(tmp_path / "run/images", [1, 5, 9]) / "9.png").write_bytes(b"half")

    with pytest.raises(SystemExit, match="2 of 5 clips are broken"):
        main(["check", str(tmp_path), "pipeline=mds", *tiny.overrides("mds")])

    text = capsys.readouterr().out.replace(f"{tmp_path}/", "")
    for expected in [
        "No groups are known",
        "Rates: 25 fps (2), 30 fps (1)",
        "Broken clips: 2\n  run/empty.mp4: is empty\n  run/images: its image 9.png is damaged",
        "Still clips: 1\n  sit/still.mp4\n",
        "Duplicates: 1\n  run/a.mp4 = sit/copy.mp4 (labelled run and sit)\n",
    ]:
        assert expected in text


def test_short_clips_and_a_lone_class_are_pointed_out(tmp_path, capsys):
    write_video(tmp_path / "run/a.mp4", tiny.sliding("down", 1, frames=3), 25)

    main(["check", str(tmp_path)])

    text = capsys.readouterr().out
    assert f"too short to use: 1\n  {tmp_path}/run/a.mp4" in text
    assert "Training needs at least two classes" in text


def test_a_duration_follows_the_timestamps(tmp_path):
    path = encode(tmp_path / "a.mkv", noise(4), codec="ffv1", stamps=[0, 1, 2, 39])

    (facts,) = surveyed([Segment(path)], tmp_path).values()

    assert facts.frames / facts.fps == pytest.approx(4)


def test_segments_are_judged_by_their_own_frames(tmp_path):
    path = encode(tmp_path / "a.mkv", noise(2)[[0, 0, 0, 0, 1, 0]], codec="ffv1")
    segments = [Segment(path, *span) for span in [(0, 4), (2, 5), (4, None), (4, 7), (4, 8), (6, None)]]

    assert list(surveyed(segments, tmp_path).values()) == [
        ClipFacts(4, 10, 48, 32, still=True),
        ClipFacts(3, 10, 48, 32, still=False),
        *[ClipFacts(2, 10, 48, 32, still=False)] * 2,
        *["the recording ends before this segment does"] * 2,
    ]


def test_the_estimate_is_near_what_the_cache_then_takes(tiny_folder, tmp_path):
    model = tiny.fitted(tiny_folder, "mds", f"cache={tmp_path}")
    taken = sum(path.stat().st_size for path in (tmp_path / "features").rglob("*.safetensors"))
    found = surveyed([Segment(path) for path in sorted(tiny_folder.glob("*/*.mp4"))], tmp_path)

    assert cache_bytes(model.extraction, found, model.device) == pytest.approx(taken, rel=0.25)
