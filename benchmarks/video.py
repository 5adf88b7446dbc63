"""Reading video with ``pipeline=fast``: a camera that slows down, and the cost of large frames.

python -m benchmarks.video [slowing] [sizes]
"""

import os
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch

from action_mlp import ActionRecognizer, Clip, read_video, write_video
from action_mlp.ops.image.levels import resize
from benchmarks.harness import cpu_seconds, ucf9_clips, ucf9_paths, unit_seconds

TESTED = ("daria", "lyova", "moshe")
KEPT = {25: (1, [0]), 15: (5, [0, 2, 3]), 8.3: (3, [0]), 6.25: (4, [0])}  # of so many frames, these


def weizmann_paths() -> list[Path]:
    return sorted(Path(os.environ["ACTION_MLP_DATA"], "weizmann").rglob("*.avi"))


def weizmann_model() -> ActionRecognizer:
    """Of all but the tested people."""
    paths = [path for path in weizmann_paths() if not path.name.startswith(TESTED)]
    labels, people = [path.parent.name for path in paths], [path.name.split("_")[0] for path in paths]
    return ActionRecognizer.from_pipeline("fast", ["workers=1", "device=cpu"]).fit(
        paths, labels, groups=people
    )


def slowing(model: ActionRecognizer) -> None:
    """Clips that stand for the slow part of a 25 fps recording."""
    paths = [path for path in weizmann_paths() if path.name.startswith(TESTED)]
    takes = [read_video(path, stop=64).frames for path in paths]
    truth = torch.tensor([model.classes.index(path.parent.name) for path in paths])
    for rate, (period, kept) in KEPT.items():
        right: dict[str, int] = dict.fromkeys(("by number", "nearest frame", "along the flow"), 0)
        for frames, label in zip(takes, truth, strict=True):
            numbers = torch.tensor([i for i in range(len(frames)) if i % period in kept])
            nearest = numbers[(torch.arange(int(numbers[-1]) + 1)[:, None] - numbers).abs().argmin(1)]
            timed = Clip(frames[numbers], 25, (numbers / 25).tolist())
            found = model([Clip(frames[numbers], 25), Clip(frames[nearest], 25), timed]).argmax(1) == label
            right = {way: count + int(hit) for (way, count), hit in zip(right.items(), found, strict=True)}
        print(f"{rate} fps, right of {len(paths)}: {right}", flush=True)


def sizes(model: ActionRecognizer) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for size, count in ((480, 854), 4), ((1080, 1920), 1):
            clips = [read_video(path, stop=75).frames for path in ucf9_paths(4)[:count]]
            paths = [Path(folder, f"{i}.mp4") for i in range(count)]
            for path, frames in zip(paths, clips, strict=True):
                write_video(path, resize(frames, size), 25)
            cost = cpu_seconds(partial(model.predict, paths)) / sum(map(len, clips))
            print(f"{size[0]}p, file to label: {cost / unit_seconds(ucf9_clips(1, 11)[0]):.3f} U a frame")


def main(words: Sequence[str]) -> None:
    model = weizmann_model()
    for part in (slowing, sizes):
        if not words or part.__name__ in words:
            part(model)


if __name__ == "__main__":
    main(sys.argv[1:])
