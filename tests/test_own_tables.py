"""A table that a command writes can be read back from the folder that it was written to."""

import json
import shutil
from pathlib import Path

import pytest

from action_mlp.cli import main
from action_mlp.core.clips import Segment
from action_mlp.io.video import write_video
from tests import tiny
from tests.data.small_files import read_labels


@pytest.fixture
def _in_a_folder(mds_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mds_model.save("model.safetensors")
    write_video("new/=a.mp4", tiny.sliding("right", 1), 25)
    write_video("new/still.mp4", tiny.still(), 25)
    shutil.copy("new/=a.mp4", "=a.mp4")


@pytest.mark.usefixtures("_in_a_folder")
@pytest.mark.parametrize("output", ["a.csv", "out/deep/a.csv", "out/a.json"])
@pytest.mark.parametrize("timeline", [[], ["--timeline"]])
def test_what_predict_writes_is_read_back(output, timeline, tmp_path, monkeypatch):
    main(
        [
            "predict",
            "model.safetensors",
            "=a.mp4",
            "new/still.mp4",
            *timeline,
            "--no-decline",
            "--output",
            output,
        ]
    )
    monkeypatch.chdir("new")

    [clip] = read_labels(tmp_path / output)

    assert (clip.video.path.resolve(), clip.label) == (tmp_path / "=a.mp4", "right")


@pytest.mark.usefixtures("_in_a_folder")
def test_predict_prints_json(capsys):
    main(["predict", "model.safetensors", "new", "--json", "--no-decline"])

    moving, still = json.loads(capsys.readouterr().out)
    assert (moving["path"], moving["prediction"], moving["labels"]) == ("new/=a.mp4", "right", ["right"])
    assert max(moving["scores"], key=moving["scores"].get) == "right"
    assert (still["prediction"], still["labels"], bool(still["note"])) == (None, [], True)


@pytest.mark.usefixtures("_in_a_folder")
def test_a_runs_predictions_give_their_true_labels_and_frames_whatever_the_classes_are_called():
    Path("p.csv").write_text(
        "path,prediction,start,stop,label,fold,group,note\n'=a.mp4[2:9],stop,0.1,0.9,start,0,ann,"
    )

    [clip] = read_labels(Path("p.csv"))

    assert (clip.video, clip.label, clip.group) == (Segment(Path("=a.mp4"), 2, 9), "start", "ann")


def test_a_runs_several_labels_are_read_back_apart(tmp_path):
    write_video(tmp_path / "a.mp4", tiny.still(), 25)
    lines = ["path,prediction,'=x|y,eat,sit,label,fold,group,note", "a.mp4,eat,0,1,0,eat|sit,1,,"]
    (tmp_path / "a.csv").write_text("\n".join([*lines, "a.mp4,eat,0,1,0,'=x|y,1,,"]))

    assert [clip.label for clip in read_labels(tmp_path / "a.csv")] == ["eat", "sit", "=x|y"]
