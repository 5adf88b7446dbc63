import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from action_mlp import ActionRecognizer, read_video
from action_mlp.cli import main
from action_mlp.data.modules import FolderDataModule
from action_mlp.data.protocols import LeaveOneGroupOut
from action_mlp.experiment.results import Results
from action_mlp.experiment.run_folder import RunFolder
from action_mlp.io.video import write_video
from tests import tiny


def train(data, out, *more, pipeline="mds"):
    main(["train", str(data), "--out", str(out), f"pipeline={pipeline}", *tiny.overrides(pipeline, *more)])
    return json.loads((out / "metrics.json").read_text())


def rows_of(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def scores_of(row):
    return [float(row[move]) for move in tiny.MOVES]


@pytest.fixture
def folder(tiny_folder, tmp_path):
    return shutil.copytree(tiny_folder, tmp_path / "vidéo (1), a=${b}")


def test_a_run_goes_on_past_bad_clips_and_accounts_for_them(folder, tmp_path, capsys):
    (folder / "down" / "person02_broken.mp4").write_bytes(b"\0" * 999)
    write_video(folder / "right" / "person03_still.mp4", tiny.still(), 25)

    metrics = train(folder, tmp_path / "run")

    assert (metrics["protocol"], len(metrics["per_fold"])) == ("group_kfold", 3)
    assert metrics["accuracy"] == 9 / 10
    assert metrics["mean_class_accuracy"] == pytest.approx((1 + 3 / 4 + 1) / 3)
    assert (metrics["clips"]["broken"], metrics["clips"]["without_motion"]) == (1, 1)
    assert [Path(clip["path"]).stem for clip in metrics["skipped"]] == ["person02_broken", "person03_still"]
    assert {"extract", "fit_encoder", "test"} <= metrics["seconds"].keys()
    assert "person02_broken.mp4: cannot be read as a video" in capsys.readouterr().err
    rows = rows_of(tmp_path / "run" / "predictions.csv")
    assert list(rows[0]) == ["path", "prediction", *tiny.MOVES, "label", "fold", "group", "note"]
    assert [(row["prediction"], row["note"]) for row in rows if row["note"]] == [("", "no usable motion")]
    assert yaml.safe_load((tmp_path / "run" / "config.yaml").read_text("utf-8"))["data"]["root"] == str(
        folder
    )


@pytest.mark.parametrize("output", ["down/person01_down.mp4", "model.safetensors", "scores.xlsx"])
def test_predict_writes_no_table_over_other_kinds_of_file(folder, mds_model, output, monkeypatch):
    monkeypatch.chdir(folder)
    mds_model.save("model.safetensors")
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}

    with pytest.raises(SystemExit, match="the suffix of"):
        main(["predict", ".", "down/person01_down.mp4", "--output", output, "--overwrite"])

    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before


def test_train_takes_the_flags_of_the_other_commands_and_shows_its_settings(capsys):
    main(["train", "--workers", "3", "pipeline=mds", "--overwrite", "seed=4", "--settings"])

    config = yaml.safe_load(capsys.readouterr().out)
    assert (config["workers"], config["overwrite"], config["seed"]) == (3, True, 4)
    assert "masks" in config


def test_evaluate_points_out_the_clips_that_the_model_was_trained_on(folder, tmp_path, capsys):
    train(folder, tmp_path / "run", "protocol=none")
    tiny.write_folder(folder, [7])

    main(["evaluate", str(tmp_path / "run"), str(folder), "--out", str(tmp_path / "test")])

    assert json.loads((tmp_path / "test/metrics.json").read_text())["clips"]["trained_on"] == 9
    assert "trained on 9 of these 12 clips" in capsys.readouterr().err
    assert "trained on 9 of these clips" in (tmp_path / "test/report.html").read_text("utf-8")


def test_a_fold_that_still_clips_leave_with_one_class_is_named(folder, tmp_path):
    shutil.rmtree(folder / "slant")
    (folder / "right/person02_right.mp4").unlink()
    write_video(folder / "right/person03_right.mp4", tiny.still(), 25)

    with pytest.raises(SystemExit, match=r"fold person01 must train on two classes.*protocol=none"):
        train(folder, tmp_path / "run", "protocol=leave_one_group_out")


@pytest.mark.parametrize("pipeline", list(tiny.SMALL))
def test_a_run_evaluate_predict_and_a_tensor_give_the_same_scores(tiny_folder, tmp_path, pipeline):
    new, model = tiny.write_folder(tmp_path / "new", [7]), tmp_path / "run" / "model.safetensors"

    metrics = train(tiny_folder, tmp_path / "run", f"data.test_root={new}", pipeline=pipeline)
    main(["evaluate", str(model), str(new), "--out", str(tmp_path / "test"), "--device", "cpu"])
    main(["predict", str(model), str(new), "--output", str(tmp_path / "scores.csv"), "--device", "cpu"])

    assert (
        metrics["accuracy"] == json.loads((tmp_path / "test" / "metrics.json").read_text())["accuracy"] == 1
    )
    tables = [
        rows_of(tmp_path / name) for name in ("run/predictions.csv", "test/predictions.csv", "scores.csv")
    ]
    for rows in zip(*tables, strict=True):
        expected = ActionRecognizer.load(model)(read_video(rows[0]["path"]).frames[None])[0].tolist()
        assert all(scores_of(row) == pytest.approx(expected, abs=1e-4) for row in rows)


@pytest.mark.parametrize("pipeline", list(tiny.SMALL))
def test_nothing_fitted_changes_with_the_test_folds_clips_or_labels(folder, tmp_path, pipeline):
    def fitted_on_the_first_two_people(name):
        protocol = ["protocol=leave_one_group_out", "++protocol.only=[person03]", "refit=false"]
        train(folder, tmp_path / name, *protocol, f"cache={tmp_path / name}", pipeline=pipeline)
        return {path.name: path.read_bytes() for path in (tmp_path / name / "fitted").rglob("*.safetensors")}

    before = fitted_on_the_first_two_people("before")
    (folder / "down" / "person03_down.mp4").rename(folder / "right" / "person03_relabelled.mp4")
    write_video(folder / "slant" / "person03_slant.mp4", tiny.sliding("down", 9), 25)

    assert len(before) >= 2  # the encoder and the classifier, and any annotators
    assert fitted_on_the_first_two_people("after") == before


def test_a_second_run_reuses_everything_and_a_finished_run_is_kept(tiny_folder, tmp_path):
    cache = f"cache={tmp_path / 'cache'}"
    first = train(tiny_folder, tmp_path / "run", cache)
    table = (tmp_path / "run" / "predictions.csv").read_text()

    with pytest.raises(SystemExit, match=r"already holds metrics\.json"):
        train(tiny_folder, tmp_path / "run", cache)
    second = train(tiny_folder, tmp_path / "run", cache, "overwrite=true", "refit=false")

    assert (first["clips"]["extracted"], second["clips"]["extracted"]) == (9, 0)
    assert "fit_classifier" in first["seconds"].keys() - second["seconds"].keys()
    assert (tmp_path / "run" / "predictions.csv").read_text() == table
    assert not (tmp_path / "run" / "model.safetensors").exists()


def test_a_shared_codebook_is_fitted_once_and_must_be_free_of_labels(tiny_folder, tmp_path):
    def codebooks(share):
        cache = tmp_path / f"cache_{share}"
        options = f"cache={cache}", f"share_codebook={share}", "refit=false"
        assert train(tiny_folder, tmp_path / str(share), *options, pipeline="trajectories")["accuracy"] == 1
        return sum(b"words_hog" in path.read_bytes() for path in (cache / "fitted").rglob("*.safetensors"))

    assert (codebooks(False), codebooks(True)) == (3, 1)
    with pytest.raises(SystemExit, match="uses no labels"):
        train(tiny_folder, tmp_path / "run", "share_codebook=true")


def test_a_class_that_a_fold_never_trained_on_counts_as_wrong(folder, tmp_path):
    for person in (2, 3):
        (folder / "slant" / f"person0{person}_slant.mp4").unlink()

    metrics = train(folder, tmp_path / "run", "protocol=leave_one_group_out")

    assert [figures["recall"] for figures in metrics["per_class"].values()] == [1, 1, 0]


def test_an_official_protocol_can_average_its_rounds(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(FolderDataModule, "official", LeaveOneGroupOut(only=["person01", "person02"]))
    monkeypatch.setattr(FolderDataModule, "averages_folds", True)
    write_video(folder / "right" / "person01_still.mp4", tiny.still(), 25)

    metrics = train(folder, tmp_path / "run", "protocol=official")

    assert (metrics["accuracy"], metrics["pooled"]["accuracy"]) == ((3 / 4 + 1) / 2, 6 / 7)


def test_protocol_none_only_fits(tiny_folder, tmp_path):
    assert train(tiny_folder, tmp_path, "protocol=none")["accuracy"] is None
    assert ActionRecognizer.load(tmp_path / "model.safetensors").classes == list(tiny.MOVES)


def test_predict_labels_what_it_can_and_then_fails(mds_model, tiny_folder, tmp_path, capsys):
    mds_model.save(tmp_path / "model")
    videos = [str(tmp_path / "gone.mp4"), str(tiny_folder / "down" / "person01_down.mp4")]

    with pytest.raises(SystemExit, match="1 of 2 videos could not be read"):
        main(["predict", str(tmp_path / "model"), *videos])
    (tmp_path / "old.csv").touch()
    with pytest.raises(SystemExit, match="exists"):
        main(["predict", str(tmp_path / "model"), *videos, "--output", str(tmp_path / "old.csv")])

    assert [row["prediction"] for row in csv.DictReader(capsys.readouterr().out.splitlines())] == ["", "down"]


def test_a_hydra_sweep_gives_each_job_a_folder_and_shares_the_extraction(tiny_folder, tmp_path):
    script = Path(__file__).parents[2] / "train.py"
    sweep = [
        "-m",
        "pipeline=mds",
        "codebook=kmeans,component",
        f"data.root={tiny_folder}",
        "out=sweep",
        "cache=c",
    ]

    subprocess.run([sys.executable, script, *sweep, *tiny.overrides("mds")], cwd=tmp_path, check=True)

    jobs = [json.loads((tmp_path / "sweep" / job / "metrics.json").read_text()) for job in "01"]
    assert [(job["accuracy"], job["clips"]["extracted"]) for job in jobs] == [(1, 9), (1, 0)]


@pytest.mark.parametrize("switch", ["overwrite", "share_codebook", "refit"])
def test_no_is_never_taken_for_true(tiny_folder, tmp_path, switch):
    with pytest.raises(SystemExit, match=f"{switch} must be true or false"):
        train(tiny_folder, tmp_path, f"{switch}=no")


def test_a_users_own_config_file_is_kept(tiny_folder, tmp_path):
    (tmp_path / "config.yaml").write_text("mine")

    with pytest.raises(SystemExit, match=r"already holds config\.yaml"):
        main(["train", "pipeline=mds", "--out", str(tmp_path), str(tiny_folder)])


def test_two_runs_that_started_in_one_folder_both_keep_their_results(tmp_path):
    folders = [RunFolder(tmp_path / "run", overwrite=False, how_to_overwrite="") for _ in range(2)]

    for seed, folder in enumerate(folders):
        folder.write(Results([], [], {}, False, {"seed": seed}), config_yaml="")

    assert [json.loads(path.read_text())["seed"] for path in sorted(tmp_path.glob("*/metrics.json"))] == [
        0,
        1,
    ]
