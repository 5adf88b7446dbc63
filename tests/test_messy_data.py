"""One untidy data set through the command line, and names and tensors that could be misread."""

import csv
import io
import json
import os
import shutil
from contextlib import redirect_stderr

import cv2
import pytest
import torch

from action_mlp import InputError, read_video
from action_mlp.cli import main
from action_mlp.experiment.prediction_table import prediction_csv
from action_mlp.io.video import write_video
from action_mlp.model.decision import Prediction
from tests import tiny

CLASSES = {"down": "=1+1, вниз: 下", "right": "007"}


def table(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def write_images(folder, frames):
    folder.mkdir(parents=True)
    for number, frame in enumerate(frames, 1):
        (folder / f"{number}.png").write_bytes(
            cv2.imencode(".png", frame.flip(0).permute(1, 2, 0).numpy())[1]
        )
    return folder


@pytest.fixture(scope="module")
def messy(tmp_path_factory):
    """The data, and the folder of a run on them."""
    root = tmp_path_factory.mktemp("messy") / "a=b, ${c} (vidéo)"
    for move, name in CLASSES.items():
        write_video(root / name / "day 1" / "take:1.MP4", tiny.sliding(move, 1), 25)
        write_video(root.parent / f"{move}.mkv", tiny.sliding(move, 2), 25)
        (root / name / "link.mkv").symlink_to(root.parent / f"{move}.mkv")
        write_images(root / name / "images", tiny.sliding(move, 3))
        for stray in ".DS_Store", "._take.mp4", "notes.txt":
            (root / name / stray).write_text("stray")
    shutil.copy(root.parent / "right.mkv", root / "007" / "copy.mkv")
    (root / "007" / "broken.mp4").write_text("half")
    (root / "empty").mkdir()
    out = root.parent / "run"
    with (root.parent / "log.txt").open("w", encoding="utf-8") as log, redirect_stderr(log):
        main(
            [
                "train",
                str(root),
                "--out",
                str(out),
                "pipeline=mds",
                *tiny.overrides("mds", "protocol.folds=3"),
            ]
        )
    return root, out


def test_training_uses_every_clip_and_keeps_copies_in_one_fold(messy):
    root, out = messy

    rows = {row["path"].removeprefix(f"{root}/"): row for row in table((out / "predictions.csv").read_text())}
    metrics = json.loads((out / "metrics.json").read_text())

    assert len(rows) == 7
    assert {row["label"] for row in rows.values()} == {"'=1+1, вниз: 下", "007"}
    assert rows["007/copy.mkv"]["fold"] == rows["007/link.mkv"]["fold"]
    assert [clip["path"] for clip in metrics["skipped"]] == [str(root / "007/broken.mp4")]
    assert metrics["accuracy"] == 1


def test_training_says_what_may_mislead(messy):
    log = (messy[0].parent / "log.txt").read_text("utf-8")

    for warning in "optimistic", "data.group_pattern", "empty holds no videos", "1 videos are copies":
        assert warning in log


def test_predict_takes_a_folder_of_images_as_one_clip(messy, capsys):
    root, out = messy

    main(["predict", str(out / "model.safetensors"), str(root / "007/images"), "--workers", "1"])

    assert [(row["path"], row["prediction"]) for row in table(capsys.readouterr().out)] == [
        (str(root / "007/images"), "007")
    ]


def test_small_odd_files_are_scored_or_are_told_why_not(mds_model, real_data):
    paths = [path for path in sorted((real_data / "odd").iterdir()) if path.stat().st_size < 20_000]

    predictions = dict(zip((path.name for path in paths), mds_model.predict(paths), strict=True))

    assert all(found.readable and sum(found.scores.values()) > 0 for found in predictions.values())
    assert predictions["video_90.mov"].reason.startswith("too short")


def test_evaluate_takes_image_folders_and_their_intervals_from_a_manifest(messy, tmp_path):
    both = torch.cat([tiny.sliding("down", 5), tiny.sliding("right", 5)])
    write_images(tmp_path / "both", both)
    (tmp_path / "list.csv").write_text(
        f"path;label;start;end\nboth;{CLASSES['down']};;0,76\nboth;007;0,76;\n"
    )
    model = messy[1] / "model.safetensors"

    main(
        ["evaluate", str(model), str(tmp_path / "list.csv"), "--out", str(tmp_path / "out"), "--workers", "1"]
    )

    rows = table((tmp_path / "out/predictions.csv").read_text())
    assert [(row["path"].rpartition("/")[2], row["prediction"]) for row in rows] == [
        ("both[0:19]", f"'{CLASSES['down']}"),
        ("both[19:]", "007"),
    ]
    assert torch.equal(read_video(tmp_path / "both").frames, both)


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        *[(name, f"'{name}") for name in ("=1+1", "+A1", "-A1", "@SUM(A1)", "\t=A1", " =A1")],
        *[(name, name) for name in ('a,"b"\n=c', "-1", "下")],
        ("a\r=b", "a\\r=b"),
        (os.fsdecode(b"caf\xe9"), "caf\\udce9"),
    ],
)
def test_a_name_stays_text_in_every_cell(name, cell):
    text = prediction_csv([name], [Prediction(name, {name: 1.0}, name)], [name], {"label": [name]})

    assert table(text.encode().decode()) == [
        {"path": cell, "prediction": cell, cell: "1.000000", "label": cell, "note": cell}
    ]


def test_a_class_cannot_take_over_a_column():
    [row] = table(prediction_csv(["a.mp4"], [Prediction("path", {"path": 1.0})], ["path"]))

    assert (row["path"], row["score:path"]) == ("a.mp4", "1.000000")


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (torch.zeros(1, 3, 8, 40, 40), "channels before time"),
        (torch.zeros(1, 8, 1, 40, 40), r"shape \(8, 1, 40, 40\)"),
        (torch.zeros(8, 3, 40, 40), r"pass \[frames\]"),
        (list(torch.zeros(8, 3, 40, 40)), r"shape \(3, 40, 40\)"),
        (torch.full((1, 8, 3, 40, 40), -0.5), "from -0.5"),
        (torch.full((1, 8, 3, 40, 40), torch.inf), "from inf"),
        ([b"frames"], "got bytes"),
    ],
)
def test_a_refused_tensor_is_told_the_shape_and_range(mds_model, batch, message):
    with pytest.raises(InputError, match=message) as refusal:
        mds_model(batch)

    assert "(T, 3, H, W) RGB, uint8 or float in 0..1" in str(refusal.value)


def test_an_empty_tensor_batch_gives_no_rows(mds_model):
    assert mds_model(torch.zeros(0, 8, 3, 40, 40)).shape == (0, 3)


@pytest.mark.parametrize("size", [(1, 1), (2, 300), (9, 7)])
def test_a_clip_of_a_few_pixels_gets_no_label_and_no_nan(mds_model, size):
    [prediction] = mds_model.predict([torch.zeros(19, 3, *size)])

    assert (prediction.label, list(prediction.scores.values())) == (None, pytest.approx([1 / 3] * 3))
