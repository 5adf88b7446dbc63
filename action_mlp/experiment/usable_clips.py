"""Extracting a run's clips, and sorting out those that cannot be used."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from action_mlp._util.errors import InputError
from action_mlp._util.timing import Stopwatch
from action_mlp.cache.filling import Filled, fill_cache
from action_mlp.cache.source import FeatureSource, LabelledSource
from action_mlp.cache.targets import warn_of
from action_mlp.data.clips import LabelledClip
from action_mlp.data.fold_module import labelled_source
from action_mlp.recognizer import ActionRecognizer


@dataclass(frozen=True)
class UsableClips:
    clips: list[LabelledClip]  # those that could be read
    source: FeatureSource
    problems: list[str | None]  # why each cannot be used, if so
    summary: dict[str, Any]


def extract_all(model: ActionRecognizer, clips: list[LabelledClip], stopwatch: Stopwatch) -> Filled:
    with stopwatch.timing("extract"):
        return fill_cache(model.extraction, [clip.video for clip in clips], model.work, model.device)


def sorted_out(
    clips: list[LabelledClip], filled: Filled, problems_of: Callable[[LabelledSource], list[str | None]]
) -> UsableClips:
    readable = [clip for i, clip in enumerate(clips) if i not in filled.broken]
    if not readable:
        raise InputError("none of the videos could be read")
    problems = problems_of(labelled_source(filled.source, readable))
    # A still gap is no example of other movement, and no mistake either: it gets no label, as it should.
    kept = [i for i, clip in enumerate(readable) if not (clip.gap and problems[i])]
    still_gaps, source = len(readable) - len(kept), filled.source.subset(kept)
    readable, problems = [readable[i] for i in kept], [problems[i] for i in kept]
    warn_of([clip.video for clip in readable], problems)
    skipped = [
        {"path": str(clips[i].video), "reason": why, "broken": True}
        for i, why in sorted(filled.broken.items())
    ]
    skipped += [
        {"path": str(clip.video), "reason": problem, "broken": False}
        for clip, problem in zip(readable, problems, strict=True)
        if problem
    ]
    counts = {"total": len(clips) - still_gaps, "extracted": filled.extracted, "broken": len(filled.broken)}
    counts["without_motion"] = len(skipped) - len(filled.broken)
    return UsableClips(readable, source, problems, {"clips": counts, "skipped": skipped})
