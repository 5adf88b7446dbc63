"""Noticing that labelled behaviours happen at once."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from action_mlp.data.clips import LabelledClip

_END = 10**9  # frames; stands for the end of a recording
_EDGE_FRAMES = 25  # a briefer overlap of two intervals' ends is only a loose boundary
_LEAST_SHARE = 0.1  # of a class's intervals; fewer overlaps are taken for slips


def with_overlaps(clips: Sequence[LabelledClip], background: str | None = None) -> list[LabelledClip]:
    """Give each clip the ``others`` that cover half of it. Rows of the same frames become one clip."""
    covered: dict[int, Counter[str]] = defaultdict(Counter)
    for i, j, shared in _overlaps(clips, background):
        covered[i][clips[j].label] += shared
    merged: dict[object, LabelledClip] = {}
    for i, clip in enumerate(clips):
        others = sorted(label for label, frames in covered[i].items() if 2 * frames >= _length(clip))
        merged.setdefault((clip.video, clip.test), replace(clip, others=tuple(others)))
    return list(merged.values())


def behaviours_overlap(clips: Sequence[LabelledClip], background: str | None = None) -> bool:
    """Whether some class happens during another one more often than slips would explain."""
    overlapping = {
        i
        for i, j, shared in _overlaps(clips, background)
        if shared >= min(_EDGE_FRAMES, _length(clips[i]) / 2, _length(clips[j]) / 2)
    }
    sizes, counts = Counter(clip.label for clip in clips), Counter(clips[i].label for i in overlapping)
    return any(count >= max(_LEAST_SHARE * sizes[label], 2) for label, count in counts.items())


def _overlaps(clips: Sequence[LabelledClip], background: str | None) -> Iterator[tuple[int, int, int]]:
    """Both ways round, the clips of different classes that share frames of a file, and how many."""
    lasting: dict[object, list[int]] = defaultdict(list)
    for i in sorted(range(len(clips)), key=lambda i: clips[i].video.start):
        if clips[i].label == background:
            continue
        video = clips[i].video
        lasting[video.path] = [j for j in lasting[video.path] if _stop(clips[j]) > video.start]
        for j in lasting[video.path]:
            if clips[j].label != clips[i].label:
                shared = min(_stop(clips[i]), _stop(clips[j])) - video.start
                yield from ((i, j, shared), (j, i, shared))
        lasting[video.path].append(i)


def _stop(clip: LabelledClip) -> int:
    return clip.video.stop or _END


def _length(clip: LabelledClip) -> int:
    return _stop(clip) - clip.video.start
