"""What all benchmarks share: the clips, the clock and the yardstick."""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch

from action_mlp import ActionRecognizer, Clip
from action_mlp._util.threads import single_threaded
from action_mlp.extract.base import Frames
from action_mlp.io.video import read_video

PIPELINES = ("fast", "fusion", "mds", "trajectories", "midlevel")
START_FRAMES = 48


def ucf9_paths(count: int) -> list[Path]:
    """Clips spread evenly over ``$ACTION_MLP_DATA/ucf9``, all 320x240."""
    if "ACTION_MLP_DATA" not in os.environ:
        raise SystemExit("Set ACTION_MLP_DATA to the folder that holds ucf9/.")
    paths = sorted(Path(os.environ["ACTION_MLP_DATA"], "ucf9").glob("*/*.avi"))
    return [paths[(2 * i + 1) * len(paths) // (2 * count)] for i in range(count)]


def ucf9_clips(count: int, max_frames: int | None = None) -> list[Frames]:
    return [Frames(clip.frames[:max_frames], clip.fps) for clip in map(read_video, ucf9_paths(count))]


def ucf9_starts(count: int) -> list[Clip]:
    return [read_video(path, stop=START_FRAMES) for path in ucf9_paths(count)]


def fitted_on_ucf9(pipeline: str, count: int, *settings: str) -> ActionRecognizer:
    with tempfile.TemporaryDirectory() as cache:
        model = ActionRecognizer.from_pipeline(pipeline, [f"cache={cache}", *settings])
        return model.fit(ucf9_starts(count), [path.parent.name for path in ucf9_paths(count)])


def cpu_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least CPU time of several runs on one thread."""
    with single_threaded():
        return _least(work, repeats, time.process_time)


def wall_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least wall time of several runs, with each library free to use all cores."""
    return _least(work, repeats, time.perf_counter)


def stock_farneback(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return cv2.calcOpticalFlowFarneback(first, second, None, 0.5, 3, 15, 3, 5, 1.2, 0)


def unit_seconds(clip: Frames) -> float:
    """1 U: the CPU time of OpenCV's Farnebäck on one 320x240 pair."""
    grey = clip.grey[:11].to(torch.uint8).numpy()
    return cpu_seconds(lambda: [stock_farneback(grey[t], grey[t + 1]) for t in range(10)], 5) / 10


def _least(work: Callable[[], object], repeats: int, clock: Callable[[], float]) -> float:
    times = []
    for _ in range(repeats):
        start = clock()
        with torch.no_grad():
            work()
        times.append(clock() - start)
    return min(times)
