"""``model(batch)`` on a GPU: ``python -m benchmarks.gpu [PIPELINE ...] [SETTING=VALUE ...]``."""

import sys
from collections.abc import Sequence

import torch

from action_mlp import ActionRecognizer, Clip, Segment
from action_mlp.io.inputs import Video
from benchmarks.harness import PIPELINES, START_FRAMES, fitted_on_ucf9, ucf9_paths, ucf9_starts, wall_seconds

TRAINING_CLIPS = 64  # enough for mixtures of full size
CLIPS, COMPARED_CLIPS = 128, 24


def on_gpu(pipeline: str, *settings: str) -> str:
    model, clips = fitted_on_ucf9(pipeline, TRAINING_CLIPS, "device=cuda", *settings), ucf9_starts(CLIPS)
    frames, resident = sum(map(len, clips)), [Clip(clip.frames.cuda(), clip.fps) for clip in clips]
    files = [Segment(path, stop=START_FRAMES) for path in ucf9_paths(CLIPS)]
    torch.cuda.reset_peak_memory_stats()
    from_tensors, from_files = (frames / _seconds(model, videos) for videos in (resident, files))
    gib = torch.cuda.max_memory_allocated() / 2**30
    others = ucf9_starts(COMPARED_CLIPS)
    same = int((model(others).argmax(1).cpu() == model.cpu()(others).argmax(1)).sum())
    return (
        f"{from_tensors:.0f} frames a second from tensors on the GPU, {from_files:.0f} from files; "
        f"{gib:.1f} GiB; the CPU's label for {same} of {len(others)} clips"
    )


def _seconds(model: ActionRecognizer, videos: Sequence[Video]) -> float:
    return wall_seconds(lambda: model(videos).cpu(), 2)


def main(words: Sequence[str]) -> None:
    if not torch.cuda.is_available():
        print("There is no GPU.")
        return
    settings = [word for word in words if "=" in word]
    print(torch.cuda.get_device_name())
    for name in [word for word in words if word not in settings] or PIPELINES:
        for flow in ["flow=farneback"], []:
            print(
                f"{name}, {flow[0] if flow else 'its own flow'}: {on_gpu(name, *flow, *settings)}", flush=True
            )


if __name__ == "__main__":
    main(sys.argv[1:])
