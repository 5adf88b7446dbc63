import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from action_mlp import Clip, read_video
from action_mlp._util.files import replacing
from action_mlp._util.threads import single_threaded
from action_mlp.cache import filling
from action_mlp.cache.work import Work
from action_mlp.core.clips import Segment
from action_mlp.data.clips import Fold, LabelledClip
from action_mlp.data.fold_module import FoldDataModule
from action_mlp.io.streams import StreamReader
from tests import tiny

CPU = torch.device("cpu")


@pytest.fixture
def fill(tmp_path):
    def fill(videos, *overrides, pipeline="mds", workers=1, cache="cache"):
        extraction = tiny.unfitted(pipeline, *overrides).extraction
        return filling.fill_cache(extraction, videos, Work(cache=tmp_path / cache, workers=workers), CPU)

    return fill


@pytest.fixture
def videos(tiny_folder):
    return [Segment(path) for path in sorted(tiny_folder.glob("*/person01*"))]


def surf(filled, i):
    return filled.source[i]["points"].channels["surf"]


def test_a_second_run_extracts_nothing_even_from_renamed_files(fill, videos, tmp_path):
    first = fill(videos)
    renamed = Segment(shutil.copy(videos[1].path, tmp_path / "other name.mp4"))

    second = fill([videos[0], renamed], "codebook.words=5")

    assert (first.extracted, second.extracted) == (3, 0)
    assert surf(second, 1).dtype == torch.float16
    assert torch.equal(surf(first, 1), surf(second, 1))


@pytest.mark.parametrize("change", ["flow=dis", "masks.threshold_px=0.9", "preprocess.area_px=5000"])
def test_other_settings_extract_again(fill, videos, change):
    fill(videos[:1])

    assert fill(videos[:1], change).extracted == 1


def test_new_content_under_an_old_name_is_extracted_again(fill, videos, tmp_path):
    for video in videos[:2]:
        assert fill([Segment(shutil.copy(video.path, tmp_path / "a.mp4"))]).extracted == 1


def test_a_new_saliency_stage_reuses_the_tracks(fill, videos, tmp_path):
    fill(videos[:1], pipeline="midlevel")
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.safetensors")}

    fill(videos[:1], "saliency.bins=5", pipeline="midlevel")

    assert (len(before), len(list(tmp_path.rglob("*.safetensors")))) == (4, 5)  # with the backdrop and sketch
    assert before == {path: path.stat().st_mtime_ns for path in before}


@pytest.mark.parametrize("ending", [b"", b"\1" * 100])
def test_a_damaged_entry_is_made_again(fill, videos, tmp_path, ending):
    expected = surf(fill(videos[:1]), 0).clone()
    entry = max(tmp_path.rglob("features/*/*.safetensors"), key=lambda path: path.stat().st_size)
    entry.write_bytes(entry.read_bytes()[:-100] + ending)

    again = fill(videos[:1])

    assert again.extracted == 1
    assert torch.equal(surf(again, 0), expected)


def test_two_runs_at_once_share_a_cache(fill, videos):
    extraction, cache = (
        (alone := fill(videos)).source.extraction,
        alone.source.cache.folder.with_name("shared"),
    )

    with single_threaded(), ThreadPoolExecutor(2) as pool:
        runs = list(
            pool.map(
                lambda _: filling.fill_cache(extraction, videos, Work(cache=cache, workers=1), CPU), "ab"
            )
        )

    assert all(torch.equal(surf(alone, i), surf(run, i)) for run in runs for i in range(3))


def test_overlapping_segments_share_one_decode_and_equal_the_cut_clips(fill, videos, monkeypatch):
    decoded, pictures, path = [], StreamReader.pictures, videos[0].path
    monkeypatch.setattr(
        StreamReader, "pictures", lambda own, *rest: decoded.append(own.path) or pictures(own, *rest)
    )
    spans = [(9, 18), (0, 16), (14, None)]

    segments = fill([Segment(path, *span) for span in [*spans, (10, 40), (30, 40)]])
    assert decoded == [path]
    clips = fill([read_video(path, *span) for span in spans])

    assert segments.broken == dict.fromkeys([3, 4], "the recording ends before this segment does")
    assert [clip.info.frame_count for clip in segments.source.clips] == [9, 16, 5]
    assert all(torch.equal(surf(segments, i), surf(clips, i)) for i in range(3))


def test_broken_and_motionless_videos_get_their_cause(fill, videos, tmp_path):
    (tmp_path / "text.mp4").write_text("no video")
    bad = [Segment(tmp_path / "text.mp4"), Segment(tmp_path / "gone.mp4")]

    filled = fill([*bad, Clip(tiny.still(), 25), Clip(tiny.sliding("down", 1, 3), 25), videos[0]])

    assert "cannot be read as a video" in filled.broken[0]
    assert "No such file" in filled.broken[1]
    problems = [clip.problem for clip in filled.source.clips]
    assert problems == ["no usable motion", "too short: 3 frames, and a motion mask takes 4", None]


def test_a_fold_serves_its_sides_again_and_again_without_copies_of_test_clips(fill, videos):
    clips = [LabelledClip(video, label) for video, label in zip([*videos, videos[2]], "abcc", strict=True)]

    fold = FoldDataModule(fill([clip.video for clip in clips]).source, clips, Fold("1", [0, 1, 2], [3]))

    assert fold.copies == [clips[2]]
    for _ in range(2):
        [(features, labels)] = fold.train_dataloader()
        assert sorted(labels.tolist()) == [0, 1]
        assert all(len(own["points"]) > 0 for own in features)
    assert [labels.tolist() for _, labels in fold.test_dataloader()] == [[2]]


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def interrupted():
        with replacing(tmp_path / "a") as partial:
            partial.write_text("half")
            raise KeyboardInterrupt

    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()

    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_what_a_short_interval_borrows_does_not_depend_on_earlier_runs(fill, videos):
    brief = [Segment(videos[0].path, 8, 11)]
    fill(brief, "preprocess.fps=25", "tracks.length=3", pipeline="fast")

    filled = fill(brief, "preprocess.fps=25", "tracks.length=12", pipeline="fast")

    assert filled.source.clips[0].info.frame_count > 12
    assert filled.source.clips[0].problem is None
