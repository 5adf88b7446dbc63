"""Reading a whole data set once, to learn what is in it before training."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import torch
from tqdm import tqdm

from action_mlp._util.errors import VideoError
from action_mlp._util.threads import map_threads
from action_mlp.cache.sketches import Sketches
from action_mlp.cache.store import Cache
from action_mlp.core.clips import WHOLE, Piece, Segment, Span, span_of
from action_mlp.extract.extraction import Extraction
from action_mlp.extract.runs import ENDS_EARLY
from action_mlp.io.scanning import scan_spans
from action_mlp.io.stamps import SAME_RATE
from action_mlp.io.video import decode, say_assumed_rates

_THUMBNAIL_PX = 64  # averaging down to this side removes most noise and keeps a moving hand
_LEAST_CELL_PX = 4  # small frames need averaging too, since compression makes single pixels flicker
_STILL_LEVELS = 8  # of 255: a clip is still if no thumbnail pixel ever changes by so much
_SAMPLE_CLIPS, _SAMPLE_SECONDS = 8, 10  # what the cache's size is estimated from


@dataclass(frozen=True)
class ClipFacts:
    frames: int
    fps: float  # the mean, where the rate varies
    width: int
    height: int
    still: bool


Survey = dict[Segment, ClipFacts | str]  # for a broken clip, the cause


def survey(videos: Sequence[Segment], sketches: Sketches, workers: int) -> Survey:
    """Decode each recording once, as far as its clips reach. That makes the videos' ``sketches`` too."""
    say_assumed_rates(videos)
    recordings: dict[Path, dict[Segment, int]] = defaultdict(dict)
    for i, video in enumerate(videos):
        recordings[video.path][video] = i
    with tqdm(total=len(recordings), desc="Reading", unit="video", mininterval=1, disable=None) as bar:

        def read(segments: dict[Segment, int]) -> Survey:
            with sketches.watching(min(segments.values())) as pieces:
                found = _read(list(segments), pieces)
            bar.update()
            return found

        parts = map_threads(read, list(recordings.values()), workers)
    return {video: facts for part in parts for video, facts in part.items()}


class _Watch:
    """The range of levels that each place in a clip has shown so far."""

    def __init__(self, span: Span, first: Piece) -> None:
        self.span = span
        self.fps, (self.height, self.width) = first.fps, first.frames.shape[2:]
        self.frames = 0
        self.first_s = self.last_s = (first.times_s or [0.0])[0]
        self.low = self.high = _thumbnail(first)
        self.still = True

    def see(self, piece: Piece) -> None:
        self.frames += 1
        self.last_s = (piece.times_s or [0.0])[0]
        if self.still:  # from the first motion on, frames are only counted
            levels = _thumbnail(piece)
            self.low, self.high = np.minimum(self.low, levels), np.maximum(self.high, levels)
            self.still = bool((self.high - self.low).max() < _STILL_LEVELS)

    def facts(self) -> ClipFacts:
        mean = self.frames / (self.last_s - self.first_s + 1 / self.fps)
        fps = self.fps if abs(mean / self.fps - 1) < SAME_RATE else mean
        return ClipFacts(self.frames, fps, self.width, self.height, self.still)


def _thumbnail(piece: Piece) -> np.ndarray:
    pixels = piece.frames[0].permute(1, 2, 0).numpy()
    height, width = (min(_THUMBNAIL_PX, -(-side // _LEAST_CELL_PX)) for side in pixels.shape[:2])
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)


def _read(segments: Sequence[Segment], pieces: Iterable[Piece]) -> Survey:
    """Segments of one recording. Those that end before any damage are whole, as they are in a run."""
    found, cause = dict[Span, ClipFacts](), ENDS_EARLY
    images = os.path.isdir(segments[0].path)  # noqa: PTH112  # Path's raises on long names
    try:
        for watch, piece, _ in scan_spans(pieces, map(span_of, segments), _Watch):
            if piece is None:
                found[watch.span] = watch.facts()
                continue
            if images:
                piece.frames  # noqa: B018  # an image is not even opened until then
            watch.see(piece)
    except VideoError as error:
        cause = error.cause
    return {segment: found.get(span_of(segment), cause) for segment in segments}


def cache_bytes(extraction: Extraction, clips: dict[Segment, ClipFacts], device: torch.device) -> int:
    """About what the clips' extracted features take: those of a few, scaled by the frames used."""
    moving = [(video, facts) for video, facts in clips.items() if not facts.still]
    count = min(len(moving), _SAMPLE_CLIPS)
    preprocess = extraction.preprocess

    def used(frames: int, fps: float) -> float:
        return min(frames / preprocess.frame_step(fps), preprocess.max_frames)

    sampled = 0.0
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        for i in range(count):
            video, facts = moving[(2 * i + 1) * len(moving) // (2 * count)]
            frames = min(facts.frames, max(1, round(_SAMPLE_SECONDS * facts.fps)))
            pieces = islice(decode(video.path, video.fps), video.start, video.start + frames)
            for _, _, features in extraction.spans([(pieces, [WHOLE])], device):
                if isinstance(features, VideoError):
                    continue
                for name, rows in features.sets.items():
                    Cache(Path(folder)).write_set(f"{i:02}{name}", rows, features.info)
            sampled += used(frames, facts.fps)
        size = sum(path.stat().st_size for path in Path(folder).rglob("*.safetensors"))
    return round(size / sampled * sum(used(facts.frames, facts.fps) for _, facts in moving)) if count else 0
