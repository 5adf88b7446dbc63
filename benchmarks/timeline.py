"""Timelines with ``pipeline=fast``: their accuracy, how live ones agree with them, and speed.

python -m benchmarks.timeline [weizmann] [side_by_side] [rooms] [lips] [synthetic] [speed] [Hydra overrides]
"""

import csv
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mean

import av
import torch

from action_mlp import ActionRecognizer, Clip, read_video
from action_mlp._util.files import write_text
from action_mlp._util.threads import single_threaded
from action_mlp.cli import main as action_mlp
from action_mlp.data.clips import LabelledClip
from action_mlp.data.formats.layouts import weizmann as weizmann_clips
from action_mlp.data.modules import FolderDataModule
from action_mlp.data.synthetic.recordings import render_recordings
from action_mlp.experiment.record import read_run
from action_mlp.experiment.run_folder import RunFolder
from action_mlp.experiment.timelines import evaluate_timelines
from action_mlp.io.video import frame_edges, write_video
from action_mlp.timeline.metrics import Comparison, Interval, timeline_metrics
from benchmarks.harness import ucf9_clips

# The rule for the window and the smoothing was chosen on these people, and on the seeds 100 and 101.
TUNED_ON = ("daria", "denis", "eli")
SEEDS = (0, 1, 2)
MINUTES = 10
PAIRS = ("jack", "wave2"), ("bend", "wave1")
PAIR_FRAMES, BOUT_FRAMES = 750, (50, 125)


def trained_without(person: str, clips: Sequence[LabelledClip], overrides: Sequence[str]) -> ActionRecognizer:
    others = [clip for clip in clips if clip.group != person]
    paths, labels = [clip.video.path for clip in others], [clip.label for clip in others]
    model = ActionRecognizer.from_pipeline("fast", overrides)
    return model.fit(paths, labels, groups=[clip.group for clip in others])


def joined(person: str, clips: Sequence[LabelledClip]) -> tuple[Clip, list[Interval]]:
    """A person's clips end to end, in a random order."""
    own = [clip for clip in clips if clip.group == person]
    random.Random(person).shuffle(own)
    takes, truth, at = [read_video(clip.video.path) for clip in own], [], 0
    for clip, take in zip(own, takes, strict=True):
        truth.append(Interval(clip.label, at, at := at + len(take)))
    return Clip(torch.cat([take.frames for take in takes]), takes[0].fps), truth


def frame_accuracy(model: ActionRecognizer, recording: Clip, truth: Sequence[Interval]) -> float:
    found = [Interval(str(s.label), s.start_frame, s.stop_frame) for s in model.timeline(recording)]
    return timeline_metrics([Comparison(truth, found, range(len(recording)))])["frame_accuracy"]


def weizmann(_: Path, overrides: Sequence[str]) -> None:
    clips, accuracy = weizmann_clips(_real("weizmann")), {}
    for person in sorted({str(clip.group) for clip in clips}):
        accuracy[person] = frame_accuracy(trained_without(person, clips, overrides), *joined(person, clips))
        print(f"Weizmann, {person}: {accuracy[person]:.1%} of frames", flush=True)
    fresh = [value for person, value in accuracy.items() if person not in TUNED_ON]
    print(f"Weizmann: {mean(fresh):.1%} on those not tuned on, {mean(accuracy.values()):.1%} on all")


def side_by_side(folder: Path, overrides: Sequence[str]) -> None:
    """Two of a person's Weizmann clips side by side, in either order. Each plays and freezes at random."""
    clips = {(clip.group, clip.label): clip.video.path for clip in weizmann_clips(_real("weizmann"))}
    for pair in PAIRS:
        rows = []
        for number, person in enumerate(sorted({str(person) for person, _ in clips})):
            rng, halves, path = random.Random(f"{person}{pair}"), [], folder / f"{person}_{pair[0]}.mp4"
            for action in rng.sample(pair, 2):
                take, plays, at = read_video(clips[person, action]).frames, torch.zeros(PAIR_FRAMES), 0
                while (start := at + rng.randint(*BOUT_FRAMES) - 25 * (not at)) < PAIR_FRAMES - BOUT_FRAMES[
                    0
                ]:
                    at = min(start + rng.randint(*BOUT_FRAMES), PAIR_FRAMES)
                    plays[start:at] = 1
                    rows.append(f"{path},{action},{number % 3},{start / 25},{at / 25}")
                there_and_back = torch.cat([take, take.flip(0)[1:-1]])
                halves.append(there_and_back[plays.cumsum(0).long() % len(there_and_back)])
            write_video(path, torch.cat(halves, dim=3), 25)
        scores = timeline_metrics(_cross_validated(folder / pair[0], rows, overrides), several=True)
        for action, own in scores["per_class"].items():
            print(f"{action}: F1 {own['segment_f1']:.3f} by bouts, {own['by_frame']['f1']:.3f} by frames")


def rooms(folder: Path, overrides: Sequence[str]) -> None:
    """Five folds of whole recordings."""
    scores = timeline_metrics(
        _cross_validated(folder, _dealt(_real("rooms") / "intervals.csv", 5), overrides)
    )
    loose, half = (scores["by_overlap"][overlap]["f1"] for overlap in ("0.1", "0.5"))
    print(f"Rooms: {scores['frame_accuracy']:.1%} of frames; F1 {loose:.3f} at a tenth, {half:.3f} at half")


def lips(folder: Path, overrides: Sequence[str]) -> None:
    """Three folds, with the other words as background. Some constants were chosen on ``fold=0``."""
    rows = _dealt(_real("lips") / "digits.csv", 3)
    scores = timeline_metrics(_cross_validated(folder, rows, ["data.background=true", *overrides]))
    print(f"Lips: F1 {scores['segment_f1']:.3f} at half, {scores['by_overlap']['0.1']['f1']:.3f} at a tenth")


def _dealt(manifest: Path, folds: int) -> list[str]:
    """Its rows, with the recordings dealt out to groups in the order of their names."""
    rows = list(csv.DictReader(manifest.read_text().splitlines()))
    group = {name: i % folds for i, name in enumerate(sorted({row["path"] for row in rows}))}
    return [
        f"{manifest.parent / r['path']},{r['label']},{group[r['path']]},{r['start']},{r['end']}" for r in rows
    ]


def _cross_validated(folder: Path, rows: Sequence[str], overrides: Sequence[str]) -> list[Comparison]:
    """A fold for each group. Unlike in the run's own figures, gaps are scored: they must get no label."""
    write_text(folder / "labels.csv", "\n".join(["path,label,group,start,end", *rows]))
    settings = ["pipeline=fast", "protocol=leave_one_group_out", "refit=false", *overrides]
    action_mlp(["train", str(folder / "labels.csv"), "--out", str(folder / "run"), *settings])
    tested = read_run(folder / "run").timelines
    return [replace(one.comparison, frames=range(len(frame_edges(Path(one.path))) - 1)) for one in tested]


def synthetic(folder: Path, overrides: Sequence[str]) -> None:
    """Trains on six actors, and tests on three others."""
    for seed in SEEDS:
        training = render_recordings(folder / f"train{seed}", seed=2 * seed)
        test = render_recordings(folder / f"test{seed}", seed=2 * seed + 1, actors=3)
        for background in ("true", "false"):
            out = folder / f"run{seed}{background}"
            settings = ["pipeline=fast", "protocol=none", f"data.background={background}", *overrides]
            action_mlp(["train", str(training), "--out", str(out), *settings])
            results = RunFolder(out / "test", overwrite=False, how_to_overwrite="")
            model = ActionRecognizer.load(out / "model.safetensors")
            metrics = evaluate_timelines(model, FolderDataModule(test), results)
            print(
                f"Synthetic, seed {seed}, data.background={background}: segment F1 "
                f"{metrics['segment_f1']:.3f}, {metrics['frame_accuracy']:.1%} of frames",
                flush=True,
            )


def speed(folder: Path, overrides: Sequence[str]) -> None:
    """The whole command, on UCF101 clips, which never rest, with a Weizmann model, whose window is short."""
    model, recording = folder / "model.safetensors", folder / "long.mp4"
    trained_without(TUNED_ON[0], weizmann_clips(_real("weizmann")), overrides).save(model)
    write_video(folder / "part.mp4", torch.cat([clip.rgb for clip in ucf9_clips(9, 100)]), 25)
    _loop(folder / "part.mp4", recording, 60 * MINUTES)
    # The command reports its own peak: a child's ru_maxrss starts from that of its parent.
    program = "from action_mlp.cli import main; main(); print(open('/proc/self/status').read())"
    arguments = [
        "predict",
        model,
        recording,
        "--timeline",
        "--device",
        "cpu",
        "--output",
        folder / "segments.csv",
    ]
    before, start = os.times(), time.perf_counter()
    status = subprocess.check_output([sys.executable, "-c", program, *arguments], text=True)
    wall, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])
    peak_gib = int(status.partition("VmHWM:")[2].split()[0]) / 2**20
    print(
        f"{MINUTES} minutes of 320x240: {wall:.1f} s ({60 * MINUTES / wall:.1f} times faster than it plays), "
        f"{cpu:.1f} s of CPU ({60 * MINUTES / cpu:.1f} times), at most {peak_gib:.2f} GiB"
    )


def _loop(part: Path, whole: Path, seconds: float) -> None:
    """Repeat a file's packets, which is far quicker than encoding so many frames."""
    with av.open(str(whole), "w") as output:
        stream, shift = None, 0
        while True:
            with av.open(str(part)) as source:
                video = source.streams.video[0]
                stream = stream or output.add_stream_from_template(video)
                for packet in (packet for packet in source.demux(video) if packet.size):
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                    if packet.dts * packet.time_base >= seconds:
                        return
                    output.mux(packet)
                shift += video.duration


def _real(name: str) -> Path:
    if "ACTION_MLP_DATA" not in os.environ:
        raise SystemExit(f"Set ACTION_MLP_DATA to the folder that holds {name}/.")
    return Path(os.environ["ACTION_MLP_DATA"], name)


def main() -> None:
    parts = {part.__name__: part for part in (weizmann, side_by_side, rooms, lips, synthetic, speed)}
    overrides = [word for word in sys.argv[1:] if word not in parts]
    for name in [word for word in sys.argv[1:] if word in parts] or parts:
        with tempfile.TemporaryDirectory() as folder, single_threaded():
            parts[name](Path(folder), overrides)


if __name__ == "__main__":
    main()
