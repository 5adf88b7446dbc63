"""``model(batch)`` on one core and on all: ``python -m benchmarks.batches [PIPELINE ...]``."""

import sys
from functools import partial

from action_mlp._util.threads import single_threaded
from benchmarks.harness import PIPELINES, fitted_on_ucf9, ucf9_starts, wall_seconds

CLIPS = 16
ROUNDS = 5  # of both timings in turn, so that a machine's slow spells fall on both


def on_cores(pipeline: str) -> str:
    model, clips = fitted_on_ucf9(pipeline, 18, "device=cpu"), ucf9_starts(CLIPS)
    frames, cores = sum(map(len, clips)), model.work.workers

    def both() -> tuple[float, float]:
        model.work.workers = 1
        with single_threaded():
            alone = wall_seconds(partial(model, clips), 1)
        model.work.workers = cores
        return alone, wall_seconds(partial(model, clips), 1)

    alone, shared = map(min, zip(*(both() for _ in range(ROUNDS)), strict=True))
    return f"{frames / alone:.0f} frames a second on one core, {alone / shared:.2f} times that on {cores}"


if __name__ == "__main__":
    for name in sys.argv[1:] or PIPELINES:
        print(f"{name}: {on_cores(name)}", flush=True)
