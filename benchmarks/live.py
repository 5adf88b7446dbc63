"""Live streams with ``pipeline=fast``, on Weizmann's actions with rests between them.

python -m benchmarks.live [pipe] [agreement] [memory]
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle, islice
from operator import length_hint
from pathlib import Path

import av
import psutil
import torch
from torch import Tensor

from action_mlp import ActionRecognizer, Clip, read_video
from action_mlp._util.threads import single_threaded
from action_mlp.io.writing import write_pictures
from action_mlp.ops.image.levels import resize
from benchmarks.video import TESTED, weizmann_model, weizmann_paths
from benchmarks.whole_runs import CLI

FPS, REST_FRAMES = 25, 40


def recording(person: str) -> Tensor:
    """Each action, between rests on its first and last frame."""
    takes = [read_video(path).frames for path in weizmann_paths() if path.name.startswith(person)]
    rests = [take[i].expand(REST_FRAMES // 2, -1, -1, -1) for take in takes for i in (0, -1)]
    return torch.cat(
        [part for i, take in enumerate(takes) for part in (rests[2 * i], take, rests[2 * i + 1])]
    )


def by_frame(bouts: Iterable[tuple[object, float, float | None]], count: int) -> list[object]:
    labels: list[object] = [None] * count
    for label, start_s, end_s in bouts:
        for frame in range(round(start_s * FPS), min(round((end_s or 0) * FPS), count)):
            labels[frame] = label
    return labels


def agreeing(model: ActionRecognizer, video: Clip | Path, live: Iterable[tuple], count: int) -> int:
    offline = by_frame(((one.label, one.start_s, one.end_s) for one in model.timeline(video)), count)
    return sum(a == b for a, b in zip(offline, by_frame(live, count), strict=True))


def agreement(model: ActionRecognizer, _: Path) -> None:
    """Delays are in the stream's time, so they leave the work out."""
    same, total, delays = 0, 0, []
    for frames in map(recording, TESTED):
        rest, bouts = iter(range(len(frames))), []
        for event in model.stream(_Counted(frames, rest), fps=FPS):
            now_s = (len(frames) - length_hint(rest)) / FPS
            delays.append(now_s - (event.start_s if event.end_s is None else event.end_s))
            bouts.append((event.label, event.start_s, event.end_s))
        same, total = same + agreeing(model, Clip(frames, FPS), bouts, len(frames)), total + len(frames)
    window_s = model.timeline_settings.window_s
    print(f"{same / total:.1%} of {total} frames agree with the offline timeline")
    print(f"{len(delays)} events came after at most {max(delays):.2f} s; the window is {window_s} s")


class _Counted:
    """Frames that have a length, and so are never dropped."""

    def __init__(self, frames: Tensor, numbers: Iterable[int]) -> None:
        self.frames, self.numbers = frames, numbers

    def __iter__(self) -> Iterator[Tensor]:
        return (self.frames[number] for number in self.numbers)

    def __len__(self) -> int:
        return len(self.frames)


def pipe(model: ActionRecognizer, folder: Path) -> None:
    """720p H.264 at playing speed, to the command on one core."""
    frames, video, fifo = recording(TESTED[0])[: 30 * FPS], folder / "720.mp4", folder / "pipe"
    write_pictures(
        video, (resize(one, (720, 1280))[0].permute(1, 2, 0).numpy() for one in frames.split(1)), FPS
    )
    model.save(folder / "model.safetensors")
    os.mkfifo(fifo)
    command = psutil.Popen([*CLI, "predict", str(folder), str(fifo), "--live"], stdout=subprocess.PIPE)
    command.cpu_affinity(command.cpu_affinity()[:1])
    lines: list[tuple[float, dict]] = []
    reader = threading.Thread(
        target=lambda: lines.extend((time.monotonic(), json.loads(x)) for x in command.stdout)
    )
    reader.start()
    with (
        fifo.open("wb", 0) as end,
        av.open(end, "w", "nut", buffer_size=4096) as out,
        av.open(video) as source,
    ):
        stream = out.add_stream_from_template(source.streams.video[0])
        began, before = time.monotonic(), sum(command.cpu_times()[:2])  # the model has been loaded by now
        for number, packet in enumerate(one for one in source.demux(video=0) if one.size):
            time.sleep(max(0.0, began + number / FPS - time.monotonic()))
            packet.stream = stream
            out.mux(packet)
        busy = (sum(command.cpu_times()[:2]) - before) / (time.monotonic() - began)
    reader.join()
    bouts = [(event["label"], event["start_s"], event["end_s"]) for _, event in lines]
    delay = max(at - began - event["start_s"] for at, event in lines if event["end_s"] is None)
    print(f"720p: {busy:.0%} of a core, {lines[-1][1]['dropped']} frames dropped")
    print(f"starts came after at most {delay:.2f} s; the window is {model.timeline_settings.window_s} s")
    print(f"{agreeing(model, video, bouts, len(frames)) / len(frames):.1%} of frames agree")


def memory(model: ActionRecognizer, _: Path) -> None:
    frames, process = recording(TESTED[0]), psutil.Process()

    def numbers() -> Iterator[int]:
        for count, number in enumerate(islice(cycle(range(len(frames))), 3600 * FPS), 1):
            if count in (60 * FPS, 600 * FPS, 3600 * FPS):
                print(f"{count // 60 // FPS} min: {process.memory_info().rss / 2**20:.0f} MiB", flush=True)
            yield number

    print(f"{sum(1 for _ in model.stream(_Counted(frames, numbers()), fps=FPS))} events")


def main(words: Sequence[str]) -> None:
    model = weizmann_model()
    with tempfile.TemporaryDirectory() as folder, single_threaded():
        for part in (pipe, agreement, memory):
            if not words or part.__name__ in words:
                part(model, Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
