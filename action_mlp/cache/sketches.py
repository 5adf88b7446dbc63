"""Sketches: a few hundred bytes a frame, by which a recording's copies and relatives are recognised."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch

from action_mlp._util.errors import VideoError
from action_mlp.cache.source import mark_of
from action_mlp.cache.store import Cache
from action_mlp.core.clips import Clip, Picture, Piece, Segment, Span
from action_mlp.io.video import pieces_of
from action_mlp.model.fingerprint import digest

SIDE = 16  # of a thumbnail, whatever the frame's shape

_VERSION = 1
_SAMPLED_PX = 128  # averaging all pixels of a large frame would cost more than decoding it
_LEAST_GAP_S = 1 / 65  # faster recordings are thinned
_COLOUR_STEP, _COLOUR_PX = 8, 32  # colours are counted in every eighth frame, at this size
_COLOUR_BINS, _CHROMA = (8, 12, 12), (80, 175)  # of Y, Cr and Cb; few pixels are more colourful


class Sketch(NamedTuple):
    thumbnails: np.ndarray  # (T, SIDE * SIDE) uint8 grey
    times_s: np.ndarray  # (T,)
    colours: np.ndarray  # how many pixels fell into each bin


class Subject(NamedTuple):
    """What a sketch shows: a recording up to the frame ``stop``, after which none of its clips lies."""

    key: str
    stop: int | None


def subjects_of(identities: Mapping[int, tuple[str, Span]]) -> dict[int, Subject]:
    """Of videos, given as their recordings' content and their spans."""
    stops: dict[str, int | None] = {}
    for content, (_, stop) in identities.values():
        stops[content] = max(stop, stops.get(content, 0), key=lambda end: math.inf if end is None else end)
    keys = {content: key_of(mark_of(digest((content, (0, stop))))) for content, stop in stops.items()}
    return {i: Subject(keys[content], stops[content]) for i, (content, _) in identities.items()}


def key_of(mark: str) -> str:
    """A model keeps its training clips' marks, and so can find their sketches."""
    return digest("sketch", _VERSION, mark)


def read_sketch(cache: Cache, key: str) -> Sketch | None:
    entry = cache.read("sketches", key)
    return entry and Sketch(**{name: values.numpy() for name, values in entry[0].items()})


@contextmanager
def sketching(
    cache: Cache, subject: Subject, video: Segment | Clip, used: Iterator[Piece]
) -> Iterator[Iterator[Piece]]:
    """Hand on a recording's pieces, and cache its sketch at the end, so that it is decoded only once.

    A sketch needs every frame. If it is cached already, the caller gets ``used``, which may skip some.
    """
    if read_sketch(cache, subject.key):
        yield used
        return
    drawing, pieces = _Drawing(subject.stop), pieces_of(video)
    yield map(drawing.add, pieces)
    with suppress(VideoError):  # it is reported where its features are made
        while not drawing.done and (piece := next(pieces, None)) is not None:
            drawing.add(piece)
    if drawing.thumbnails:
        arrays = drawing.sketch()._asdict()
        cache.write("sketches", subject.key, {name: torch.from_numpy(a) for name, a in arrays.items()}, {})


@dataclass(frozen=True)
class Sketches:
    """The sketches of some videos, read at each access, and made if the cache lacks them."""

    cache: Cache
    videos: Sequence[Segment | Clip]
    subjects: Mapping[int, Subject]  # of those that can be opened
    lease: object  # without one, a trim removes half-written sketches as if their writer had died

    def __getitem__(self, index: int) -> Sketch | None:
        if (subject := self.subjects.get(index)) is None:
            return None
        if found := read_sketch(self.cache, subject.key):
            return found
        with self.watching(index):
            pass
        return read_sketch(self.cache, subject.key)

    def watching(self, index: int) -> AbstractContextManager[Iterator[Piece]]:
        """The pieces of a video's recording, through :func:`sketching`."""
        video, subject = self.videos[index], self.subjects.get(index)
        pieces = pieces_of(video)
        return sketching(self.cache, subject, video, pieces) if subject else nullcontext(pieces)


class _Drawing:
    def __init__(self, stop: int | None) -> None:
        self.stop, self.count = math.inf if stop is None else stop, 0
        self.thumbnails: list[np.ndarray] = []
        self.times_s: list[float] = []
        self.colours = np.zeros(_COLOUR_BINS, np.float32)

    @property
    def done(self) -> bool:
        return self.count >= self.stop

    def add(self, piece: Piece) -> Piece:
        for index in range(len(piece)):
            time_s = self.count / piece.fps if piece.times_s is None else piece.times_s[index]
            if not self.done and (not self.times_s or time_s - self.times_s[-1] > _LEAST_GAP_S):
                with suppress(VideoError):  # the extractors may not need this frame
                    self._draw(_pixels(piece, index))
                    self.times_s.append(time_s)
            self.count += 1
        return piece

    def sketch(self) -> Sketch:
        thumbnails = np.stack(self.thumbnails).reshape(len(self.thumbnails), -1)
        return Sketch(thumbnails, np.array(self.times_s), self.colours.ravel())

    def _draw(self, pixels: np.ndarray) -> None:
        sampled = cv2.resize(pixels, (_SAMPLED_PX, _SAMPLED_PX))
        if not len(self.thumbnails) % _COLOUR_STEP:
            colours = cv2.cvtColor(_shrunk(sampled, _COLOUR_PX), cv2.COLOR_RGB2YCrCb)
            colours[..., 1:] = colours[..., 1:].clip(*_CHROMA)
            ranges = [0, 256, *[_CHROMA[0], _CHROMA[1] + 1] * 2]
            self.colours += cv2.calcHist([colours], [0, 1, 2], None, _COLOUR_BINS, ranges).reshape(
                _COLOUR_BINS
            )
        self.thumbnails.append(_shrunk(cv2.cvtColor(sampled, cv2.COLOR_RGB2GRAY), SIDE))


def _shrunk(pixels: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)


def _pixels(piece: Piece, index: int) -> np.ndarray:
    """``(H, W, 3)`` uint8."""
    if isinstance(piece, Picture):
        return piece.pixels
    frame = piece.frames[index].detach()
    if frame.is_floating_point():
        frame = (255 * frame.float()).round().clamp(0, 255).byte()
    return np.ascontiguousarray(frame.permute(1, 2, 0).cpu().numpy())
