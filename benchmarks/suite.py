"""Every pipeline through every interface, on small and large inputs, and each stage beside its peer.

    python -m benchmarks.suite [PART ...]

Without parts it runs all, which takes about three hours on two cores. It needs ``ACTION_MLP_DATA``.
"""

import json
import sys
import tempfile
from functools import cache, partial
from pathlib import Path
from subprocess import run
from unittest.mock import patch

from action_mlp import ActionRecognizer, read_video
from action_mlp.data.synthetic.clips import ACTIONS, render_demo
from benchmarks.harness import PIPELINES, cpu_seconds, ucf9_clips, ucf9_paths, unit_seconds, wall_seconds
from benchmarks.whole_runs import CLI, HYDRA, measure, repeated, resized_copy

PEER_U = 2.4  # a frame, for the extraction alone of the C++ Dense Trajectories; measured elsewhere
PYTHON_FIT = """
import sys; from pathlib import Path; from action_mlp import ActionRecognizer
videos = sorted(Path(sys.argv[1]).glob("*/*.mp4"))
model = ActionRecognizer.from_pipeline(sys.argv[2], sys.argv[4:])
model.fit(videos, [video.parent.name for video in videos]).save(sys.argv[3])
"""

_scratch = tempfile.TemporaryDirectory()


def fresh() -> Path:
    return Path(tempfile.mkdtemp(dir=_scratch.name))


@cache
def demo() -> Path:
    return render_demo(fresh() / "demo", actors=3)


@cache
def model_of(pipeline: str) -> Path:
    """Trained through Python, with its default settings, on 15 synthetic clips."""
    path = fresh() / "model.safetensors"
    cost = measure(sys.executable, "-c", PYTHON_FIT, demo(), pipeline, path, f"cache={fresh()}")
    print(f"{pipeline}, fit on 15 clips through Python: {cost}; model {path.stat().st_size / 1e6:.1f} MB")
    return path


@cache
def real_clip(size: tuple[int, int] = (240, 320)) -> Path:
    return resized_copy(ucf9_paths(7)[2], fresh() / "clip.mp4", size)


def interfaces() -> None:
    for pipeline in PIPELINES:
        model_of(pipeline)
        settings = f"pipeline={pipeline}", "protocol=none"
        by_hydra = measure(*HYDRA, *settings, f"data.root={demo()}", f"out={fresh()}", f"cache={fresh()}")
        by_cli = measure(*CLI, "train", demo(), "--out", fresh(), *settings, f"cache={fresh()}")
        predict = measure(*CLI, "predict", model_of(pipeline), real_clip())
        print(f"{pipeline}: Hydra {by_hydra}; command line {by_cli}; predict on a 2 s clip {predict}")


def frames() -> None:
    paths = ucf9_paths(23)
    count, unit = sum(len(read_video(path)) for path in paths), unit_seconds(ucf9_clips(1)[0])
    for pipeline in PIPELINES[1:]:
        model = ActionRecognizer.load(model_of(pipeline))
        print(f"{pipeline}, {_per_frame(model, paths, count * unit, repeats=1)}")


def default() -> None:
    """With mixtures of full size, which take 64 clips."""
    paths, training = ucf9_paths(23), ucf9_paths(64)
    model = ActionRecognizer.from_pipeline("fast", [f"cache={fresh()}", "device=cpu"])
    model.fit(training, [path.parent.name for path in training]).save(stored := fresh() / "model")
    clips, unit = [read_video(path) for path in paths], unit_seconds(ucf9_clips(1)[0])
    count = sum(map(len, clips))
    print(f"fast, {_per_frame(model, paths, count * unit, repeats=3)}; 1 U = {1e3 * unit:.1f} ms")
    print(f"fast, tensors: {count / wall_seconds(partial(model, clips), 2):.0f} frames a second")
    print(f"predict on a 2 s clip: {measure(*CLI, 'predict', stored, real_clip())}")


def _per_frame(model: ActionRecognizer, paths: list[Path], units_s: float, repeats: int) -> str:
    with patch.object(model.work, "workers", 1):  # or several threads share the clips
        cost = cpu_seconds(partial(model.predict, paths), repeats) / units_s
    return f"file to label: {cost:.3f} U a frame, {PEER_U / cost:.1f} times the peer's speed"


def sizes() -> None:
    for size in ((120, 160), (240, 320), (1080, 1920)):
        video = repeated(real_clip(size), fresh() / "video.mp4", 10)
        costs = (f"{name} {measure(*CLI, 'predict', model_of(name), video)}" for name in PIPELINES)
        print(f"predict on 20 s at {size[1]}x{size[0]}: {'; '.join(costs)}")


def lengths() -> None:
    for seconds in (60, 600):
        video = repeated(real_clip(), fresh() / "video.mp4", seconds // 2)
        costs = (f"{name} {measure(*CLI, 'predict', model_of(name), video)}" for name in PIPELINES)
        print(f"predict on {seconds} s at 320x240: {'; '.join(costs)}")


def clips() -> None:
    """Each clip is rendered anew, since copies would be kept in one fold."""
    for count in (30, 300, 3000):
        folder = render_demo(fresh() / "clips", actors=count // len(ACTIONS))
        cost = measure(*CLI, "train", folder, "--out", fresh(), f"cache={fresh()}", "protocol=kfold")
        print(f"fast, five folds and the model on {count} synthetic clips: {cost}")


def ucf9() -> None:
    data, seconds = ucf9_paths(1)[0].parents[1], []
    for settings in ([], ["workers=1", "protocol=holdout", "refit=false"]):
        out = fresh()
        cost = measure(*CLI, "train", data, "--out", out, f"cache={fresh()}", *settings)
        metrics = json.loads((out / "metrics.json").read_text("utf-8"))
        seconds.append(metrics["seconds"]["extract"])
        print(f"action-mlp train ucf9 {' '.join(settings)}: {cost}; by stage {metrics['seconds']}")
    print(f"all workers extract {seconds[1] / seconds[0]:.2f} times as fast as one")


def module(name: str) -> None:
    run([sys.executable, "-m", f"benchmarks.{name}"], check=True)


PARTS = {part.__name__: part for part in (default, interfaces, frames, sizes, lengths, clips, ucf9)} | {
    name: partial(module, name)
    for name in (
        "mds",
        "trajectories",
        "proposals",
        "chi2",
        "detectors",
        "timeline",
        "scale",
        "batches",
        "gpu",
        "calls",
        "declining",
        "accuracy",
        "pretrained",
        "live",
    )
}

if __name__ == "__main__":
    if set(sys.argv[1:]) - set(PARTS):
        raise SystemExit(f"{__doc__}\nThe parts: {', '.join(PARTS)}")
    for name in sys.argv[1:] or PARTS:
        print(f"== {name}", flush=True)
        PARTS[name]()
