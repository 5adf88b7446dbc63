"""Training and testing on one recording."""

import numpy as np
import pytest
import torch

from action_mlp.cache.filling import fill_cache
from action_mlp.cli import main
from action_mlp.data import FolderDataModule
from action_mlp.data.fold_module import FoldDataModule
from action_mlp.data.protocols import GivenSplit
from action_mlp.experiment import timeline_folds
from action_mlp.io import write_video
from tests import tiny
from tests.data.small_files import set_up
from tests.timeline import panels


def labelled(folder, *rows):
    (folder / "a.csv").write_text("\n".join(["path,label,start_frame,end_frame,split", *rows]))
    return set_up(FolderDataModule(folder / "a.csv"))


@pytest.mark.parametrize(
    ("train", "test", "leaks"),
    [
        ("16,19", "20,39", True),
        ("0,19", "20,23", True),
        ("0,19", "20,39", False),
        ("6,9", "20,23", False),
    ],
)
def test_no_frame_is_borrowed_across_it(train, test, leaks, tmp_path):
    write_video(tmp_path / "a.mp4", tiny.still(60), 25)
    data = labelled(tmp_path, f"a.mp4,x,{train},train", f"a.mp4,x,{test},test", "a.mp4,x,45,59,train")
    model = tiny.unfitted("fast", "preprocess.fps=25", "tracks.length=3")
    filled = fill_cache(
        model.extraction, [clip.video for clip in data.clips], model.work, torch.device("cpu")
    )

    sides = FoldDataModule(filled.source, data.clips, *GivenSplit().split(data.clips, 0))

    assert sides.copies == data.clips[:1] * leaks


def test_a_timeline_learns_from_no_gap_that_it_is_tested_on(tmp_path, monkeypatch, capsys):
    down, right = (1, "down"), (1, "right")
    write_video(tmp_path / "a.mp4", panels.frames(0, down, right, down, (4,), right, down, right), panels.FPS)
    rows = ["down,0,11,", "right,12,23,", "down,24,35,test", "right,84,95,test", "down,96,107,"]
    labelled(tmp_path, *(f"a.mp4,{row}" for row in (*rows, "right,108,119,", "reviewed,0,119,")))
    learnt = []
    monkeypatch.setattr(timeline_folds, "train_timeline", lambda _, __, some, ___: learnt.extend(some))

    panels.train(tmp_path / "a.csv", tmp_path / "run")

    for one in learnt:
        assert one.known.any()
        assert not np.any(one.known[24:96])
    assert len(learnt) == 2
    main(["evaluate", str(tmp_path / "run"), str(tmp_path / "a.csv"), "--out", str(tmp_path / "out")])
    assert "was trained on" not in capsys.readouterr().err


@pytest.mark.parametrize("timeline", [[], ["--timeline"]])
def test_evaluating_notices_a_converted_copy_of_a_partly_labelled_recording(timeline, tmp_path, capsys):
    frames = torch.cat([tiny.sliding("down", 1), tiny.sliding("right", 1), tiny.still(60)])
    write_video(tmp_path / "a.mp4", frames, 25)
    write_video(tmp_path / "b.mp4", frames[1:], 25)
    labelled(tmp_path, "a.mp4,down,0,18,", "a.mp4,right,19,37,")
    panels.train(tmp_path / "a.csv", tmp_path / "run", "protocol=none", "preprocess.max_frames=32")
    labelled(tmp_path, "b.mp4,down,0,17,", "b.mp4,right,18,36,")

    main(
        [
            "evaluate",
            str(tmp_path / "run"),
            str(tmp_path / "a.csv"),
            "--out",
            str(tmp_path / "out"),
            *timeline,
        ]
    )

    assert "The model was trained on" in capsys.readouterr().err
