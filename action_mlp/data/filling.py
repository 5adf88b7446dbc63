"""Filling the cache: each recording that lacks features is decoded once, by one worker."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
from joblib import Parallel, delayed
from tqdm import tqdm

from action_mlp.data.cache import Cache
from action_mlp.data.clips import Segment
from action_mlp.data.source import CachedClip, FeatureSource
from action_mlp.data.video import Clip, decode
from action_mlp.errors import VideoError
from action_mlp.extraction import Extraction, Span
from action_mlp.features import Features
from action_mlp.fingerprint import digest, file_digest, stage_digest, tensors_digest
from action_mlp.threads import single_threaded

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Filled:
    source: FeatureSource  # the videos that could be read, in their order
    broken: Mapping[int, str]  # index of each other video, and the cause
    extracted: int  # how many were not in the cache


@dataclass
class _Job:
    recording: Path | Clip
    missing: dict[Span, dict[str, str]] = field(default_factory=dict)  # the keys to fill, by set name


def fill_cache(
    extraction: Extraction, videos: Sequence[Segment | Clip], cache: Cache, device: torch.device, workers: int
) -> Filled:
    """Extract whatever the cache lacks of these videos."""
    shared = stage_digest(extraction.preprocess)
    stages = {name: digest(shared, stage_digest(stage)) for name, stage in extraction.by_name.items()}
    identities, broken = _identify(videos)
    keys = {i: {name: digest(of, stage) for name, stage in stages.items()} for i, of in identities.items()}

    jobs: dict[str, _Job] = {}
    for i, (content, span) in identities.items():
        if missing := {name: key for name, key in keys[i].items() if cache.read_set(key) is None}:
            video = videos[i]
            # Absolute, because a worker from an earlier call may stand in another folder.
            job = jobs.setdefault(content, _Job(video if isinstance(video, Clip) else video.path.absolute()))
            job.missing[span] = missing
    failures = _run_jobs(extraction, jobs, cache, device, workers)
    broken |= {i: failures[identity] for i, identity in identities.items() if identity in failures}

    clips = [_cached(extraction, cache, digest(identities[i]), keys[i]) for i in keys if i not in broken]
    for i in sorted(broken):
        log.warning("Skipped %s: %s", videos[i], broken[i])
    for i, clip in zip((i for i in keys if i not in broken), clips, strict=True):
        if clip.problem:
            log.warning("Cannot use %s: %s", videos[i], clip.problem)
    extracted = sum(len(job.missing) for job in jobs.values()) - len(failures)
    log.info(
        "%d clips: %d extracted, %d cached, %d broken",
        len(videos),
        extracted,
        len(clips) - extracted,
        len(broken),
    )
    return Filled(FeatureSource(cache, extraction, clips, device, tuple(stages)), broken, extracted)


def _identify(videos: Sequence[Segment | Clip]) -> tuple[dict[int, tuple[str, Span]], dict[int, str]]:
    """Each video's content and frame range, or else why it cannot be opened."""
    identities: dict[int, tuple[str, Span]] = {}
    broken, files = {}, {}
    for i, video in enumerate(videos):
        if isinstance(video, Clip):
            identities[i] = digest(tensors_digest({"frames": video.frames}), video.fps), (0, None)
            continue
        try:
            if video.path not in files:
                files[video.path] = file_digest(video.path)
            identities[i] = files[video.path], (video.start, video.stop)
        except OSError as error:
            broken[i] = f"cannot be opened ({error.strerror})"
    return identities, broken


def _run_jobs(
    extraction: Extraction, jobs: Mapping[str, _Job], cache: Cache, device: torch.device, workers: int
) -> dict[tuple[str, Span], str]:
    if not jobs:
        return {}
    in_memory = any(
        isinstance(job.recording, Clip) for job in jobs.values()
    )  # too large to send to a process
    parallel = Parallel(
        min(workers, len(jobs)), prefer="threads" if in_memory else "processes", return_as="generator"
    )
    failures: dict[tuple[str, Span], str] = {}
    total = sum(len(job.missing) for job in jobs.values())
    with single_threaded(), tqdm(total=total, desc="Extracting", unit="clip", mininterval=1) as bar:
        results = parallel(delayed(_extract)(extraction, job, cache, device) for job in jobs.values())
        for (content, job), causes in zip(jobs.items(), results, strict=True):
            failures |= {(content, span): cause for span, cause in causes.items()}
            bar.update(len(job.missing))
    return failures


def _extract(extraction: Extraction, job: _Job, cache: Cache, device: torch.device) -> dict[Span, str]:
    """Fill in one recording's spans. Returns the causes for those that failed."""
    spans = list(job.missing)
    names = sorted({name for missing in job.missing.values() for name in missing})
    pieces = [job.recording] if isinstance(job.recording, Clip) else decode(job.recording)
    unfinished, cause = set(spans), "the recording ends before this segment does"
    try:
        with single_threaded(), torch.no_grad():
            for span, features in extraction.spans(pieces, device, spans, names):
                for name, key in job.missing[span].items():
                    cache.write_set(key, features[name], features.info)
                unfinished.remove(span)
    except VideoError as error:
        cause = error.cause
    return dict.fromkeys(unfinished, cause)


def _cached(extraction: Extraction, cache: Cache, content: str, keys: Mapping[str, str]) -> CachedClip:
    sets = {}
    for name, key in keys.items():
        rows, info = cache.require_set(key)
        sets[name] = extraction.by_name[name].select(rows)
    return CachedClip(content, keys, info, extraction.problem(Features(sets, info)))
