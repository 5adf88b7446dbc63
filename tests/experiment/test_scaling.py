import json
import shutil
import sys

import pytest
import yaml
from joblib.externals.loky import get_reusable_executor
from omegaconf import OmegaConf

from action_mlp.cli import _training, main
from action_mlp.cli import _training as training
from action_mlp.config.builder import compose_config
from action_mlp.experiment import merge, sweeps
from tests import tiny

SETTINGS = ["pipeline=mds", *tiny.overrides("mds", "protocol.folds=2")]


def metrics_of(folder):
    return json.loads((folder / "metrics.json").read_text())


def outcome(folder):
    figures = {name: value for name, value in metrics_of(folder).items() if name not in ("seconds", "clips")}
    return figures, (folder / "predictions.csv").read_text(), (folder / "model.safetensors").read_bytes()


@pytest.fixture(scope="module")
def start(tiny_folder):
    """Trains in this process, without the report."""

    def start(out, *more, in_sweep=False, present=lambda *_, **__: None):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(_training, "present", present)
            training.train(
                compose_config([*SETTINGS, f"data.root={tiny_folder}", *more]), out, in_sweep=in_sweep
            )
        return out

    return start


@pytest.fixture(scope="module")
def whole(start, tmp_path_factory):
    return start(tmp_path_factory.mktemp("whole"))


@pytest.fixture(scope="module")
def _folds(start, tmp_path_factory):
    folder = tmp_path_factory.mktemp("folds")
    for fold in "01":
        start(folder / fold, f"fold={fold}")
    return folder


@pytest.fixture
def folds(_folds, tmp_path):
    return shutil.copytree(_folds, tmp_path / "folds")


def test_merged_folds_equal_the_run_made_in_one_piece(folds, whole):
    main(["merge", str(folds)])

    assert outcome(folds) == outcome(whole)
    assert (folds / "report.html").exists()
    assert not (folds / "1" / "model.safetensors").exists()
    with pytest.raises(SystemExit, match="already holds"):
        main(["merge", str(folds)])


def test_a_merge_of_missing_repeated_or_other_folds_is_refused(folds, start):
    def refused(reason):
        with pytest.raises(SystemExit, match=reason):
            main(["merge", str(folds)])
        assert not (folds / "metrics.json").exists()

    shutil.copytree(folds / "0", folds / "2")
    refused("both hold fold=0")
    shutil.rmtree(folds / "2")
    (folds / "1" / "metrics.json").unlink()
    refused("fold=1 is missing or unfinished")
    start(folds / "1", "fold=1", "seed=1", "overwrite=true")
    refused("they are not one run")
    (folds / "1" / merge.FOLD).write_text("{")
    refused("is damaged")


def test_a_fold_that_does_not_exist_is_refused_before_extracting(start, tmp_path):
    with pytest.raises(ValueError, match="no fold=2: the protocol gives 2 folds"):
        start(tmp_path / "run", "fold=2", f"cache={tmp_path}")

    assert not (tmp_path / "features").exists()


def test_a_repeated_sweep_keeps_a_finished_job_and_refuses_another_ones_folder(folds, start):
    before = (folds / "0" / "metrics.json").stat()

    start(folds / "0", "fold=0", "workers=2", in_sweep=True)
    with pytest.raises(ValueError, match="already holds"):
        start(folds / "0", "fold=1", in_sweep=True)

    assert (folds / "0" / "metrics.json").stat().st_mtime_ns == before.st_mtime_ns


def test_a_run_stopped_at_its_report_resumes_and_no_other_takes_its_folder(start, whole, tmp_path):
    def stopping(folder, **_):
        (folder / f".{'0' * 32}.partial").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        start(tmp_path, present=stopping)
    with pytest.raises(ValueError, match="already holds"):
        start(tmp_path, "seed=1")
    start(tmp_path, "workers=2")

    assert outcome(tmp_path) == outcome(whole)
    assert metrics_of(tmp_path)["clips"]["extracted"] == 0
    assert "fit_classifier" not in metrics_of(tmp_path)["seconds"]
    assert not list(tmp_path.glob(".*"))


def test_any_number_of_workers_gives_the_same_run(start, whole, tmp_path):
    assert outcome(start(tmp_path / "run", "workers=3", f"cache={tmp_path}")) == outcome(whole)


def test_two_ranks_each_extract_a_shard_and_one_writes_the_run(start, whole, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")

    out = start(tmp_path / "run", "devices=2", f"cache={tmp_path}")

    assert outcome(out) == outcome(whole)
    assert metrics_of(out)["clips"]["extracted"] == 9
    progress = capfd.readouterr().err
    assert "5 clips: 5 extracted" in progress
    assert "4 clips: 4 extracted" in progress


@pytest.mark.parametrize(
    ("launcher", "share"), [("joblib", "n_jobs=2"), ("submitit_local", "cpus_per_task=1")]
)
def test_a_launcher_runs_the_folds_after_one_extraction(
    tiny_folder, whole, tmp_path, monkeypatch, launcher, share
):
    pytest.importorskip(f"hydra_plugins.hydra_{launcher.partition('_')[0]}_launcher")
    sweep = ["-m", "fold=0,1", f"hydra/launcher={launcher}", f"hydra.launcher.{share}", "cache=cache"]
    quiet = "hydra/hydra_logging=none"  # or Hydra would take over this process's logging
    monkeypatch.setattr(sys, "argv", ["train.py", *sweep, quiet, *SETTINGS, f"data.root={tiny_folder}"])
    monkeypatch.chdir(tmp_path)

    training.main()
    get_reusable_executor().shutdown()

    (out,) = (tmp_path / "runs").iterdir()  # jobs that start later keep the sweep's time in its name
    assert [metrics_of(out / job)["clips"]["extracted"] for job in "01"] == [0, 0]
    assert yaml.safe_load((out / "1" / "config.yaml").read_text())["job_cpus"] >= 1
    merge.merge([out], out)
    assert metrics_of(out)["per_fold"] == metrics_of(whole)["per_fold"]


@pytest.mark.parametrize("asking", ["device=cuda", "hydra.launcher.gpus_per_node=1"])
def test_a_machine_without_a_gpu_submits_gpu_jobs_and_extracts_nothing(
    tiny_folder, tmp_path, monkeypatch, asking
):
    plugin = pytest.importorskip("hydra_plugins.hydra_submitit_launcher.submitit_launcher")
    submitted = []
    monkeypatch.setattr(
        plugin.BaseSubmititLauncher, "launch", lambda _, jobs, **__: submitted.extend(jobs) or []
    )
    monkeypatch.setattr(sweeps.torch.cuda, "is_available", lambda: False)
    sweep = ["-m", "fold=0,1", "hydra/launcher=submitit_slurm", "hydra/hydra_logging=none", "cache=cache"]
    monkeypatch.setattr(sys, "argv", ["train.py", *sweep, asking, f"data.root={tiny_folder}"])
    monkeypatch.chdir(tmp_path)

    training.main()

    assert len(submitted) == 2
    assert not (tmp_path / "cache").exists()


def test_a_refused_hydra_run_leaves_no_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train.py", "hydra/hydra_logging=none", "data.root=gone", "out=run"])
    monkeypatch.chdir(tmp_path)

    with pytest.raises(SystemExit, match="gone"):
        training.main()

    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("launcher", "jobs", "cpus"),
    [
        ({"_target_": "x.JoblibLauncher", "n_jobs": 3}, 10, 4),
        ({"_target_": "x.JoblibLauncher", "n_jobs": 8}, 2, 6),
        ({"_target_": "x.LocalLauncher", "cpus_per_task": None}, 20, 1),
        ({"_target_": "x.SlurmLauncher", "cpus_per_task": None}, 2, 1),
        ({"_target_": "x.SlurmLauncher", "cpus_per_task": 32}, 2, 32),
    ],
)
def test_jobs_share_twelve_cores(monkeypatch, launcher, jobs, cpus):
    monkeypatch.setattr(sweeps, "cpu_count", lambda: 12)

    assert sweeps.job_cpus(OmegaConf.create(launcher), jobs) == cpus
