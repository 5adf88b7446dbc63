import base64
import csv
import io
import re

import numpy as np
import pytest
import torch
from PIL import Image

from action_mlp.cli import main
from action_mlp.core.clips import Segment
from action_mlp.io.video import write_video
from action_mlp.visualize.model_views import CROP_PX, Trained, contact_sheets
from action_mlp.visualize.presenting import present
from action_mlp.visualize.report import MAX_MISTAKES, confident_mistakes, confusion
from tests import tiny
from tests.experiment.run_tables import right_where, write_run


def page(folder):
    return (folder / "report.html").read_text("utf-8")


def sections(folder):
    return set(re.findall(r'<h2 id="(\w+)"', page(folder)))


def grey_levels(uri):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2]))).convert("L"))


def counting(path, fps=25):
    """Frame t has the level 4t."""
    write_video(path, (4 * torch.arange(60, dtype=torch.uint8)).view(-1, 1, 1, 1).expand(-1, 3, 72, 88), fps)
    return path


def test_mistakes_are_ranked_by_margin_and_show_their_own_segment(tmp_path):
    videos = [Segment(counting(tmp_path / "long.mp4"), start, start + 12) for start in (0, 12, 30, 48)]
    scores = [{"a": 0.4, "b": 0.6}, {"a": 1, "b": 0}, {"a": 0.9, "b": 0.1}, None]

    rows = write_run(tmp_path / "run", list("aabb"), scores, videos=videos).rows

    worst, other = confident_mistakes(rows)
    assert (worst.label, worst.margin, other.margin) == ("b", pytest.approx(0.8), pytest.approx(0.2))
    assert grey_levels(worst.picture)[60, 80::160].tolist() == pytest.approx([128, 144, 160], abs=2)
    assert confusion(rows).predictions == ["a", "b", ""]
    assert confusion(rows).cells == [(0, 0, 1, 0.5), (0, 1, 1, 0.5), (1, 0, 1, 0.5), (1, 2, 1, 0.5)]


def test_names_stay_text_and_missing_videos_only_lose_their_pictures(tmp_path):
    name = "<i>R&D {{ 1 }}"
    videos = [Segment(tmp_path / f"<i>{i}.mp4") for i in range(2)]
    write_run(tmp_path / "run", [name, "b"], [{name: 0, "b": 1}] * 2, videos=videos, config={"x": name})

    present(tmp_path / "run")

    assert "<i>" not in page(tmp_path / "run")
    assert "&lt;i&gt;R&amp;D {{ 1 }}" in page(tmp_path / "run")
    assert "No picture" in page(tmp_path / "run")


def test_a_large_run_gives_a_small_page(tmp_path):
    names, rng = [f"class {i}" for i in range(100)], np.random.default_rng(0)
    scores = [dict(zip(names, row, strict=True)) for row in rng.random((3000, 100)).tolist()]
    write_run(tmp_path / "run", names * 30, scores, videos=[Segment(counting(tmp_path / "a.mp4"))] * 3000)

    present(tmp_path / "run")

    assert page(tmp_path / "run").count("<img") == MAX_MISTAKES
    assert len(page(tmp_path / "run")) < 1e6


def test_the_default_logger_gets_each_fold_and_the_whole(tmp_path):
    labels = list("abab")
    write_run(tmp_path / "run", labels, right_where(labels, [1, 1, 1, 0]), folds=[1, 1, 2, 2])

    present(tmp_path / "run")

    rows = csv.DictReader((tmp_path / "run/logs/version_0/metrics.csv").read_text().splitlines())
    assert [(row["fold/accuracy"], row["accuracy"]) for row in rows] == [
        ("1.0", ""),
        ("0.5", ""),
        ("", "0.75"),
    ]


def test_sections_follow_what_was_tested_and_saved(tiny_folder, tmp_path, capsys):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    for out, more in (("fit", ["protocol=none"]), ("folds", ["refit=false", "logger=tensorboard"])):
        main(
            [
                "train",
                str(tiny_folder),
                "--out",
                str(tmp_path / out),
                "pipeline=mds",
                *tiny.overrides("mds", *more),
            ]
        )
    model = str(tmp_path / "fit/model.safetensors")
    main(["evaluate", model, str(tiny_folder), "--out", str(tmp_path / "test"), "--workers", "1"])

    scored = {"confusion", "classes", "mistakes", "skipped", "time"}
    assert sections(tmp_path / "fit") == {"skipped", "codewords", "time", "config"}
    assert sections(tmp_path / "folds") == scored | {"folds", "config"}
    assert sections(tmp_path / "test") == scored
    assert re.search(r"Accuracy +100.0% +\[70.1, 100.0\]", capsys.readouterr().err)
    assert EventAccumulator(str(tmp_path / "folds/logs/version_0")).Reload().Scalars("accuracy")[0].value == 1


def test_codeword_sizes_count_the_clustered_descriptors(tiny_folder):
    vocabulary = tiny.fitted(
        tiny_folder, "mds", "codebook=category", "codebook.samples=200"
    ).encoder.vocabulary

    assert len(vocabulary.sizes["surf"]) == len(vocabulary.words["surf"])
    assert vocabulary.sizes["surf"].sum() == 3 * 200


def test_contact_sheets_show_the_members_frames_under_ids_that_can_be_picked(tiny_folder, tmp_path):
    model = tiny.fitted(tiny_folder, "midlevel")
    fast_segment = Segment(counting(tmp_path / "a.mp4", 60), 10)

    pick, picture = contact_sheets(Trained(model, [fast_segment] * 9))[1].detectors[-1]

    picked = tiny.fitted(tiny_folder, "midlevel", f"detectors.picks=[{pick}]").encoder.detectors
    frames = [frame for frame in picked.member_frame[1, 0].tolist() if frame >= 0]
    shown = grey_levels(picture)[CROP_PX // 2, CROP_PX // 2 :: CROP_PX].tolist()
    assert shown == pytest.approx([4 * (10 + 2 * frame) for frame in frames[:5]], abs=5)
