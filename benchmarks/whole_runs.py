"""Timing whole commands, and making inputs of any size cheaply."""

import contextlib
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import av
import psutil

from action_mlp.io.video import read_video, write_video
from action_mlp.ops.image.levels import resize

ROOT = Path(__file__).parents[1]
CLI = [sys.executable, "-c", "from action_mlp.cli import main; main()"]
HYDRA = [sys.executable, str(ROOT / "train.py")]


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    gib: float  # the peak of all its processes' resident memory together; shared pages count in each

    def __str__(self) -> str:
        return f"{self.wall_s:.1f} s, {self.gib:.2f} GiB"


def measure(*command: object) -> Cost:
    before, start, peak = os.times(), time.perf_counter(), 0
    process = psutil.Popen(
        [str(word) for word in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        with contextlib.suppress(psutil.TimeoutExpired):
            process.wait(0.1)
    if process.returncode:
        raise SystemExit(f"failed: {' '.join(map(str, command))}")
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    return Cost(time.perf_counter() - start, cpu, peak / 2**30)


def resized_copy(source: Path, target: Path, size: tuple[int, int]) -> Path:
    """The first 2 s of a video as H.264 at 25 fps."""
    write_video(target, resize(read_video(source, stop=50).frames, size), 25)
    return target


def repeated(source: Path, target: Path, times: int) -> Path:
    """A video played so many times, without encoding it again."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with av.open(target, "w") as output:
        with av.open(source) as first:
            stream = output.add_stream_from_template(first.streams.video[0])
        for turn in range(times):
            with av.open(source) as video:
                shift = turn * video.streams.video[0].duration
                for packet in video.demux(video=0):
                    if packet.size:
                        packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                        output.mux(packet)
    return target
