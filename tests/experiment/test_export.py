import csv
import shutil

import numpy as np
import pytest

from action_mlp.cli import main
from action_mlp.io.video import write_video
from tests import tiny


def index(folder):
    return list(csv.DictReader((folder / "index.csv").read_text("utf-8").splitlines()))


def test_descriptors_are_those_that_the_model_extracts(tiny_folder, mds_model, tmp_path):
    command = ["extract", str(tiny_folder), "--out", str(tmp_path), "pipeline=mds", *tiny.overrides("mds")]

    main(command)

    rows = index(tmp_path)
    assert [row["label"] for row in rows] == [move for move in tiny.MOVES for _ in range(3)]
    points = mds_model.extract(rows[4]["path"])["points"]
    with np.load(tmp_path / rows[4]["file"]) as arrays:
        np.testing.assert_array_equal(arrays["points/surf"], points.channels["surf"])
        np.testing.assert_array_equal(arrays["points/xy"], points.xy)
        np.testing.assert_allclose(arrays["times_s"], np.arange(19) / 25)
    with pytest.raises(SystemExit, match="already holds"):
        main(command)


def test_a_model_encodes_unlabelled_videos_and_says_why_it_cannot(tiny_folder, mds_model, tmp_path):
    clips, out = shutil.copytree(tiny_folder / "down", tmp_path / "clips"), tmp_path / "out"
    write_video(clips / "still.mp4", tiny.still(), 25)
    (clips / "torn.mp4").write_text("no video")
    mds_model.save(tmp_path / "model")
    command = ["extract", str(clips), "--out", str(out), "--model", str(tmp_path / "model"), "workers=1"]

    main(command)

    rows = index(out)
    assert [(bool(row["file"]), bool(row["note"])) for row in rows] == [(True, False)] * 3 + [
        (False, True)
    ] * 2
    features = mds_model.extract(rows[0]["path"])
    expected = mds_model.encoder(features.with_set("words", mds_model.encoder.vocabulary(features))).dense()
    with np.load(out / rows[0]["file"]) as arrays:
        np.testing.assert_array_equal(arrays["windows/surf"], expected)
    with pytest.raises(SystemExit, match="brings its own stages"):
        main([*command, "flow=dis", "--overwrite"])
