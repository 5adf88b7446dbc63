"""Fitting one fold of synthetic features shaped like UCF11 and MPII Cooking: ``python -m benchmarks.scale``.

Each fit runs on one thread in a process of its own. Making the features stands in for reading the cache,
and counts towards the time.
"""

import argparse
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch

from action_mlp import ActionRecognizer
from action_mlp._util.threads import single_threaded
from action_mlp._util.timing import Stopwatch
from action_mlp.data.synthetic.clips import render_demo
from action_mlp.extract.base import Frames
from action_mlp.io.video import read_video
from benchmarks.harness import unit_seconds
from benchmarks.scale_features import Density, Shape, SyntheticCache

LIMIT_GIB = 16
HELD_OUT_CLIPS = 11

# The lengths are assumed. Every frame has a usable mask, and every cap on rows is reached.
UCF11 = Shape(
    class_sizes=[145, 123, *[100] * 9],
    training_clips=1124,
    groups=24,
    median_frames=150,
    frames_sigma=0.4,
    sets={"points": Density(600)},
)
# Sizes and lengths follow the published annotations, with the background last. The rows are assumed.
MPII = Shape(
    class_sizes=[*np.interp(range(64), [0, 16, 32, 48, 56, 60, 63], [7, 17, 37, 88, 130, 179, 258]), 1861],
    training_clips=5380,
    groups=11,
    median_frames=120,
    frames_sigma=0.88,
    sets={"tracks": Density(80, first_frame=15), "proposals": Density(64, frame_step=12)},
)
CASES = {"ucf11": (UCF11, "experiment=mds_ucf11"), "mpii": (MPII, "experiment=midlevel_mpii")}


def peak_gib() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20)


class StagePrinter(Stopwatch):
    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.process_time()
        yield
        print(f"  {stage}: {time.process_time() - start:.0f} s; peak so far {peak_gib():.2f} GiB", flush=True)


def measure(case: str, share: float, folder: Path) -> float:
    """Print the costs of one fit, and return its peak memory in GiB."""
    shape, experiment = CASES[case]
    model = ActionRecognizer.from_pipeline(overrides=[experiment, "workers=1", "device=cpu"])
    clips = [read_video(path) for path in sorted(render_demo(folder / "demo", actors=2).glob("*/*.mp4"))]
    unit = unit_seconds(Frames(clips[0].frames, clips[0].fps))
    cache = SyntheticCache(folder / "cache", shape, [model.extract(clip) for clip in clips])
    training = cache.training(model.extraction, share)
    frames = sum(clip.info.frame_count for clip in training.features.clips)
    print(f"{case}, {experiment}: {len(training.labels)} synthetic clips, {frames} frames", flush=True)

    start = time.process_time()
    model.fit_features(training, stopwatch=StagePrinter())
    seconds = time.process_time() - start
    model.save(path := folder / "model.safetensors")
    print(
        f"  fit: {seconds:.0f} s CPU = {seconds / unit:.0f} U (1 U = {1e3 * unit:.1f} ms), of which "
        f"{cache.making_seconds:.0f} s made features; peak {peak_gib():.2f} GiB; "
        f"model {path.stat().st_size / 1e6:.0f} MB",
        flush=True,
    )

    test, start = cache.held_out(model.extraction, HELD_OUT_CLIPS), time.process_time()
    found = [prediction.label for prediction in model.predict_features(test.features)]
    print(
        f"  held out: {np.equal(found, test.labels).sum()} of {len(found)} right, "
        f"{(time.process_time() - start) / len(found):.1f} s a clip",
        flush=True,
    )
    return peak_gib()


def _measure_alone(case: str, share: float) -> float:
    with tempfile.TemporaryDirectory() as folder, single_threaded(), torch.no_grad():
        return measure(case, share, Path(folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=CASES)
    parser.add_argument("--share", type=float, default=1.0, help="of the clips; every class keeps two")
    arguments = parser.parse_args()
    if not 0 < arguments.share <= 1:
        parser.error("--share must be above 0 and at most 1")
    cases = [arguments.only] if arguments.only else list(CASES)
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        over = [
            case for case in cases if pool.submit(_measure_alone, case, arguments.share).result() > LIMIT_GIB
        ]
    if over:
        raise SystemExit(f"over {LIMIT_GIB} GiB: {', '.join(over)}")


if __name__ == "__main__":
    main()
