"""Filling the cache: each recording that lacks features is decoded once, by one worker."""

import logging
import shutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial

import torch
from tqdm import tqdm

from action_mlp._util.errors import VideoError
from action_mlp._util.processes import share_jobs
from action_mlp._util.threads import batches, host_threads
from action_mlp.cache.sketches import Sketches, Subject, sketching, subjects_of
from action_mlp.cache.source import CachedClip, FeatureSource, mark_of
from action_mlp.cache.store import Cache
from action_mlp.cache.work import Work
from action_mlp.core.clips import WHOLE, Clip, Segment, Span
from action_mlp.core.features import Features
from action_mlp.extract.backdrop import Backdrop
from action_mlp.extract.extraction import Extraction
from action_mlp.extract.runs import ENDS_EARLY
from action_mlp.extract.time_scale import borrowing, with_context
from action_mlp.io.video import given_rate, say_assumed_rates
from action_mlp.model.fingerprint import digest, file_digest, stage_digest, tensors_digest

log = logging.getLogger(__name__)

_RESERVE_BYTES = 100e6
_CLIPS_BEFORE_FORECAST = 16

Identity = tuple[str, Span]  # a recording's content, and the frames taken from it


@dataclass(frozen=True)
class Filled:
    source: FeatureSource  # the videos that could be read, in their order
    broken: Mapping[int, str]  # index of each other video, and the cause
    extracted: int  # how many were not in the cache
    sketches: Sketches  # of all the videos


@dataclass
class _Job:
    recording: Segment | Clip
    subject: Subject
    keys: dict[Identity, dict[str, str]] = field(default_factory=dict)  # of each clip's sets, by name


@dataclass
class _Outcome:
    clips: dict[Identity, CachedClip] = field(default_factory=dict)
    causes: dict[Identity, str] = field(default_factory=dict)  # of those that failed
    written_bytes: int = 0


def fill_cache(
    extraction: Extraction,
    videos: Sequence[Segment | Clip],
    work: Work,
    device: torch.device,
    *,
    what: str = "clips",
) -> Filled:
    """Extract whatever the cache lacks of these videos. Their entries stay while the source lives."""
    cache, names = work.cache, tuple(extraction.by_name)
    # It costs next to nothing here, and a second decoding later.
    extractors = extraction.by_name | {Backdrop.name: Backdrop()}
    extraction = Extraction(preprocess=extraction.preprocess, extractors=list(extractors.values()))
    shared = stage_digest(extraction.preprocess), device.type  # devices round, and so track, differently
    stages = {name: digest(shared, stage_digest(stage)) for name, stage in extraction.by_name.items()}
    identities, broken = _identify(videos)
    say_assumed_rates(videos)
    of_parts = stages | {name: digest(stages[name], rule) for name, rule in borrowing(extraction).items()}
    keys = {
        of: {name: digest(of, stage) for name, stage in (stages if of[1] == WHOLE else of_parts).items()}
        for of in identities.values()
    }
    subjects = subjects_of(identities)
    needed = [key for own in keys.values() for key in own.values()]
    lease = cache.space.lease([*needed, *(subject.key for subject in subjects.values())])
    sketches = Sketches(cache, videos, subjects, lease)

    found: dict[Identity, CachedClip] = {}
    jobs: dict[str, _Job] = {}
    for identity, i in {identity: i for i, identity in identities.items()}.items():
        if clip := _cached(extraction, cache, identity, keys[identity]):
            found[identity] = clip
        else:
            job = jobs.setdefault(identity[0], _Job(videos[i], subjects[i]))
            job.keys[identity] = keys[identity]
    # In the order of their digests, the first jobs are a fair sample for the forecast of disk space.
    made = _run_jobs(extraction, [jobs[content] for content in sorted(jobs)], work, device, what)
    found |= made.clips
    broken |= {i: made.causes[identity] for i, identity in identities.items() if identity in made.causes}

    clips = {i: found[identity] for i, identity in identities.items() if i not in broken}
    for i in sorted(broken):
        log.warning("Skipped %s: %s", videos[i], broken[i])
    extracted = len(made.clips)
    counts = len(videos), what, extracted, len(clips) - extracted, len(broken)
    log.info("%d %s: %d extracted, %d cached, %d broken", *counts)
    source = FeatureSource(cache, extraction, list(clips.values()), device, names, leases=(lease,))
    return Filled(source, broken, extracted, sketches)


def sketches_of(videos: Sequence[Segment | Clip], cache: Cache) -> Sketches:
    """Without extracting the videos."""
    subjects = subjects_of(_identify(videos)[0])
    return Sketches(cache, videos, subjects, cache.space.lease(one.key for one in subjects.values()))


def marks_of(videos: Sequence[Segment | Clip]) -> set[str]:
    """The :attr:`CachedClip.mark` of each video that can be opened, without extracting it."""
    return {mark_of(digest(identity)) for identity in _identify(videos)[0].values()}


def _identify(videos: Sequence[Segment | Clip]) -> tuple[dict[int, Identity], dict[int, str]]:
    """Each video's identity, or else why it cannot be opened."""
    identities: dict[int, Identity] = {}
    broken, files = {}, {}
    for i, video in enumerate(videos):
        if isinstance(video, Clip):
            content = tensors_digest({"frames": video.frames})
            identities[i] = digest(content, video.fps, *(video.times_s or ())), (0, None)
            continue
        try:
            if (source := (video.path, video.fps)) not in files:
                content = file_digest(video.path)
                files[source] = digest(content, fps) if (fps := given_rate(video)) else content
            identities[i] = files[source], (video.start, video.stop)
        except OSError as error:
            broken[i] = f"cannot be opened ({error.strerror})"
    return identities, broken


def _run_jobs(
    extraction: Extraction, jobs: Sequence[_Job], work: Work, device: torch.device, what: str
) -> _Outcome:
    made, cache = _Outcome(), work.cache
    if not jobs:
        return made
    _require_space(cache, 0)
    total = sum(len(job.keys) for job in jobs)
    log.info("Extracting %d %s", total, what)
    bar = tqdm(total=total, desc="Extracting", unit="clip", mininterval=1, disable=None)  # on terminals only

    def finished(batch: Sequence[_Job], outcome: _Outcome) -> None:
        made.clips |= outcome.clips
        made.causes |= outcome.causes
        made.written_bytes += outcome.written_bytes
        bar.update(sum(len(job.keys) for job in batch))
        done = len(made.clips) + len(made.causes)
        if _CLIPS_BEFORE_FORECAST <= done < total:
            _require_space(cache, made.written_bytes / done * (total - done))

    in_memory = any(isinstance(job.recording, Clip) for job in jobs)  # too large to send to a process
    lanes = work.lanes_on(device)
    with bar:
        share_jobs(
            partial(_extract, extraction, cache, device, work.workers // lanes),
            batches(jobs, work.batch_size_on(device), lanes),
            finished,
            workers=lanes,
            processes=device.type == "cpu" and not in_memory,
        )
    return made


def _require_space(cache: Cache, forecast_bytes: float) -> None:
    needed, free = forecast_bytes + _RESERVE_BYTES, shutil.disk_usage(cache.folder).free
    if needed > free:
        raise OSError(
            f"{cache.folder}: extraction needs about {needed / 1e6:,.0f} MB more, but the disk has "
            f"{free / 1e6:,.0f} MB free. Make room (action-mlp cache --clear), or set cache= to another disk"
        )


def _extract(
    extraction: Extraction, cache: Cache, device: torch.device, threads: int, jobs: Sequence[_Job]
) -> _Outcome:
    """Fill in the clips of a batch of recordings, except the sets that are there by now."""
    outcome, causes = _Outcome(), dict[int, str]()
    missing = [
        {
            span: lacking
            for (_, span), keys in job.keys.items()
            if (lacking := {name: key for name, key in keys.items() if cache.read_set(key) is None})
        }
        for job in jobs
    ]
    names = sorted({name for spans in missing for lacking in spans.values() for name in lacking})
    with torch.no_grad(), host_threads(threads), ExitStack() as drawings:
        recordings, asked = [], defaultdict(list)
        for i, (job, given) in enumerate(zip(jobs, map(list, missing), strict=True)):
            spans = with_context(extraction, job.recording, given)
            for span, own in zip(spans, given, strict=True):
                asked[i, span].append(own)
            used = extraction.preprocess.pieces(job.recording, spans)
            recordings.append(
                (drawings.enter_context(sketching(cache, job.subject, job.recording, used)), spans)
            )
        for i, span, made in extraction.spans(recordings, device, names):
            if isinstance(made, VideoError):
                causes[i] = made.cause
                continue
            for own in asked[i, span]:
                for name, key in missing[i].pop(own).items():
                    outcome.written_bytes += cache.write_set(key, made[name], made.info)
    for i, job in enumerate(jobs):
        for identity, keys in job.keys.items():
            if identity[1] in missing[i]:
                outcome.causes[identity] = causes.get(i, ENDS_EARLY)
            elif clip := _cached(extraction, cache, identity, keys):
                outcome.clips[identity] = clip
            else:
                raise OSError(f"the cache in {cache.folder} does not give back what was just written to it")
    return outcome


def _cached(
    extraction: Extraction, cache: Cache, identity: Identity, keys: Mapping[str, str]
) -> CachedClip | None:
    sets = {}
    for name, key in keys.items():
        if (entry := cache.read_set(key)) is None:
            return None
        rows, info = entry
        sets[name] = extraction.by_name[name].select(rows)
    return CachedClip(digest(identity), keys, info, extraction.problem(Features(sets, info)))
