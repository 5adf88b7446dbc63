"""How well copies and shared sources are found under names that tell nothing, and what it costs.

Run ``python -m benchmarks.leaks $ACTION_MLP_DATA [SET ...]``. The set ``scale`` is 20,000 made-up recordings.
"""

import argparse
import shutil
import tempfile
from collections import Counter
from itertools import combinations
from pathlib import Path

import av
import numpy as np
import torch
from torch.nn.functional import interpolate

from action_mlp import ActionRecognizer, Segment, read_video
from action_mlp._util.threads import single_threaded
from action_mlp.cache.filling import fill_cache, sketches_of
from action_mlp.cache.sketches import Sketch
from action_mlp.cache.store import Cache
from action_mlp.data.clips import LabelledClip
from action_mlp.data.footage import same_footage
from action_mlp.data.groups import group_numbers, with_groups
from action_mlp.data.relatives import with_relatives
from action_mlp.data.sources import look_of, shared_sources
from action_mlp.io.video import is_video
from benchmarks.harness import cpu_seconds

COPIES, MOST_FRAMES, SCALE = 40, 150, 20_000
# The share of the frames cut from each end, the step between frames, the size, and H.264's crf.
KINDS = ((0, 1, 1, 28), (0, 1, 0.5, 28), (0.25, 1, 1, 26), (0.1, 2, 0.75, 26))


def write_copy(original: Path, path: Path, cut: float, step: int, size: float, crf: int) -> Path:
    clip = read_video(original, stop=MOST_FRAMES)
    frames = clip.frames[round(cut * len(clip)) : round((1 - cut) * len(clip)) : step]
    sides = [2 * round(size * side / 2) for side in frames.shape[2:]]
    with av.open(str(path), "w") as file:
        stream = file.add_stream("h264", round(clip.fps / step), {"crf": str(crf), "preset": "ultrafast"})
        stream.cctx.height, stream.cctx.width = sides
        for pixels in interpolate(frames, sides, mode="bilinear", antialias=True).permute(0, 2, 3, 1):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels.contiguous().numpy(), "rgb24")))
        file.mux(stream.encode())
    return path


def measure(root: Path, scratch: Path) -> None:
    paths = sorted(path for path in root.rglob("*") if is_video(path))
    labels = [path.stem[-2] if root.name == "lips" else path.parent.name for path in paths]  # its digit
    clips = [LabelledClip(Segment(path), label) for path, label in zip(paths, labels, strict=True)]
    # UCF101 numbers the sources of each class apart. Weizmann's groups are people, and no sources.
    named = with_groups(clips, None)[0] if root.name in ("ucf9", "jhmdb") else clips
    truth = [(clip.group or clip.video, clip.label * (root.name == "ucf9")) for clip in named]

    def related(clips: list[LabelledClip]) -> list[LabelledClip]:
        return with_relatives(clips, sketches_of([clip.video for clip in clips], Cache(scratch)), 1)

    found = related(clips)
    groups = group_numbers(found)
    pairs = Counter(
        (truth[i] == truth[j], groups[i] == groups[j]) for i, j in combinations(range(len(clips)), 2)
    )
    across = [
        c for c, own in zip(found, truth, strict=True) if c.copy_of and truth[paths.index(c.copy_of)] != own
    ]
    chosen = np.random.default_rng(0).permutation(len(clips))[:COPIES]
    made = [write_copy(paths[i], scratch / f"{i}.mp4", *KINDS[n % len(KINDS)]) for n, i in enumerate(chosen)]
    both = related([*clips, *(LabelledClip(Segment(path), "copy") for path in made)])
    hits = sum(
        both[i].recording == copy.recording for i, copy in zip(chosen, both[len(clips) :], strict=True)
    )
    print(
        f"{root.name}: {len(clips)} clips; {hits} of {COPIES} copies found; "
        f"{pairs[True, True]} of {pairs[True, True] + pairs[True, False]} pairs of one source joined, and "
        f"{pairs[False, True]} others; {len(set(groups))} groups of up to {np.bincount(groups).max()}; "
        f"{cpu_seconds(lambda: related(clips), 1):.1f} s from cached sketches; "
        f"taken for copies across sources: {[(c.video.path.name, c.copy_of.name) for c in across]}",
        flush=True,
    )


def at_scale(root: Path, scratch: Path) -> None:
    """Real sketches with their pixels and colours shuffled. Each tenth has a trimmed, noisy copy."""
    videos = [Segment(path) for path in sorted(root.glob("ucf9/*/*.avi"))[::8]]
    sketches = sketches_of(videos, Cache(scratch))
    real = [sketches[i] for i in range(len(videos))]

    def sketch(number: int) -> Sketch:
        copy = number % 10 == 1
        rng, (thumbnails, times_s, colours) = (
            np.random.default_rng(number - copy),
            real[(number - copy) % len(real)],
        )
        thumbnails, colours = thumbnails[:, rng.permutation(thumbnails.shape[1])], rng.permutation(colours)
        if copy:
            noise = rng.integers(-1, 2, thumbnails.shape)
            thumbnails, times_s = (thumbnails + noise).clip(0, 255).astype(np.uint8)[7:], times_s[7:]
        return Sketch(thumbnails, times_s, colours)

    sets = []
    copies_s = cpu_seconds(lambda: sets.extend(same_footage(SCALE, sketch, 1)), 1)
    looks, labels = [look_of(sketch(i)) for i in range(SCALE)], [{str(i // 200)} for i in range(SCALE)]
    sources_s = cpu_seconds(lambda: shared_sources(looks, labels), 1)
    right = sum(members == [members[0], members[0] + 1] and not members[0] % 10 for members in sets)
    print(
        f"{SCALE} recordings: {right} of {SCALE // 10} copies found, and {len(sets) - right} other sets, "
        f"in {copies_s:.0f} s; look-alikes in {sources_s:.0f} s"
    )


def cost(root: Path, scratch: Path) -> None:
    """The default pipeline's extraction, when it must make the sketches and when they are cached."""
    videos = [Segment(path) for path in sorted(root.glob("ucf9/*/*.avi"))[::32]]
    model = ActionRecognizer.from_pipeline("fast", ["workers=1", "device=cpu", f"cache={scratch}"])

    def seconds(*emptied: str) -> float:
        for kind in emptied:
            shutil.rmtree(scratch / kind, ignore_errors=True)
        return cpu_seconds(lambda: fill_cache(model.extraction, videos, model.work, model.device), 1)

    making, cached = np.min(
        [(seconds("features", "sketches"), seconds("features")) for _ in range(3)], axis=0
    )
    print(f"Sketches add {making / cached - 1:.0%} to the first extraction")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=["ucf9", "jhmdb", "weizmann", "lips", "cost", "scale"])
    args = parser.parse_args()
    for name in args.sets:
        with tempfile.TemporaryDirectory() as scratch, single_threaded(), torch.no_grad():
            if other := {"cost": cost, "scale": at_scale}.get(name):
                other(args.data, Path(scratch))
            else:
                measure(args.data / name, Path(scratch))


if __name__ == "__main__":
    main()
