"""``model(batch)`` on one core, on all, and on a GPU: ``python -m benchmarks.batches [PIPELINE ...]``."""

import sys
import tempfile
from functools import partial

import torch

from action_mlp import ActionRecognizer, Clip, read_video
from action_mlp._util.threads import single_threaded
from benchmarks.harness import ucf9_paths, wall_seconds

PIPELINES = ("fast", "fusion", "mds", "trajectories", "midlevel")
FRAMES = 48
CPU_CLIPS, GPU_CLIPS = 16, 128


def real_clips(count: int) -> tuple[list[Clip], list[str]]:
    paths = ucf9_paths(count)
    return [read_video(path, stop=FRAMES) for path in paths], [path.parent.name for path in paths]


def fitted(pipeline: str, *settings: str) -> ActionRecognizer:
    with tempfile.TemporaryDirectory() as cache:
        model = ActionRecognizer.from_pipeline(pipeline, ["device=cpu", f"cache={cache}", *settings])
        return model.fit(*real_clips(18))


def on_cores(pipeline: str) -> str:
    model, clips = fitted(pipeline), real_clips(CPU_CLIPS)[0]
    frames, cores = sum(map(len, clips)), model.work.workers
    shared = wall_seconds(partial(model, clips), 2)
    model.work.limit(1)
    with single_threaded():
        alone = wall_seconds(partial(model, clips), 2)
    return f"{frames / alone:.0f} frames a second on one core, {alone / shared:.2f} times that on {cores}"


def on_gpu(pipeline: str) -> str:
    """With Farnebäck's flow, which runs there, on clips that are there already."""
    model, clips = fitted(pipeline, "flow=farneback"), real_clips(GPU_CLIPS)[0]
    expected = model(clips).argmax(1)
    model, resident = model.cuda(), [Clip(clip.frames.cuda(), clip.fps) for clip in clips]
    seconds = wall_seconds(lambda: model(resident).cpu())
    same = int((model(resident).argmax(1).cpu() == expected).sum())
    return (
        f"{sum(map(len, clips)) / seconds:.0f} frames a second on {torch.cuda.get_device_name()}; "
        f"the CPU's label for {same} of {len(clips)} clips"
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or PIPELINES:
        print(f"{name}: {on_cores(name)}", flush=True)
        if torch.cuda.is_available():
            print(f"{name}: {on_gpu(name)}", flush=True)
