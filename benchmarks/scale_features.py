"""Synthetic features in the shape of a large data set, made at each read so that they take no disk."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from action_mlp.cache.source import CachedClip, FeatureSource, LabelledSource
from action_mlp.cache.store import Cache
from action_mlp.core.features import ClipInfo, Features, FeatureSet
from action_mlp.extract.extraction import Extraction

TOPICS = 4096  # real descriptors that the synthetic ones gather around
BLEND = 0.35  # the share of a descriptor that is another real one, picked at random
STRETCH_FRAMES = 8  # frames that share their preferences
# How far each moves the log of a topic's frequency. A group's clips of one class show one scene.
CLASS_SIGMA, SCENE_SIGMA, CLIP_SIGMA, STRETCH_SIGMA = 0.5, 1.2, 0.6, 0.8


@dataclass(frozen=True)
class Density:
    """Where a feature set has rows."""

    rows: int  # a frame
    first_frame: int = 0
    frame_step: int = 1


@dataclass(frozen=True)
class Shape:
    class_sizes: Sequence[int]
    training_clips: int  # in its largest fold
    groups: int  # in that fold
    median_frames: int
    frames_sigma: float  # of the log of a clip's length
    sets: Mapping[str, Density]


@dataclass(frozen=True)
class _Clip:
    number: int
    label: int
    group: int
    info: ClipInfo


class SyntheticCache(Cache):
    """Makes extracted sets from the rows of a few ``examples``. Derived sets and fits are cached as usual.

    A row has the place, path or region of a row of one example. Its descriptors blend a topic, which its
    class, scene, clip and moment prefer, with a row of any example.
    """

    def __init__(self, folder: Path, shape: Shape, examples: Sequence[Features]) -> None:
        super().__init__(folder)
        self.shape = shape
        self.examples = examples
        self.pools = {name: FeatureSet.concat([one[name] for one in examples]) for name in shape.sets}
        self.making_seconds = 0.0
        self._planned: dict[str, tuple[_Clip, str]] = {}

    def training(self, extraction: Extraction, share: float) -> LabelledSource:
        """A fold with that share of the clips. Every class keeps at least two."""
        share *= self.shape.training_clips / sum(self.shape.class_sizes)
        sizes = np.diff(np.round(share * np.cumsum([0, *self.shape.class_sizes]))).clip(2).astype(int)
        labels = np.repeat(range(len(sizes)), sizes).tolist()
        return self._source(extraction, labels, [i % self.shape.groups for i in range(len(labels))])

    def held_out(self, extraction: Extraction, count: int) -> LabelledSource:
        """Clips of a further group, their classes spread evenly."""
        labels = [i * len(self.shape.class_sizes) // count for i in range(count)]
        return self._source(extraction, labels, [self.shape.groups] * count)

    def read_set(self, key: str) -> tuple[FeatureSet, ClipInfo] | None:
        if key not in self._planned:
            return super().read_set(key)
        (clip, name), start = self._planned[key], time.thread_time()
        rows = self._rows(clip, name)
        self.making_seconds += time.thread_time() - start
        return rows, clip.info

    def _source(self, extraction: Extraction, labels: list[int], groups: list[int]) -> LabelledSource:
        clips, shortest = [], max(density.first_frame for density in self.shape.sets.values()) + 1
        for number, (label, group) in enumerate(zip(labels, groups, strict=True)):
            spread = np.random.default_rng([number, group]).lognormal(0, self.shape.frames_sigma)
            frames = np.clip(self.shape.median_frames * spread, shortest, extraction.preprocess.max_frames)
            info = replace(self.examples[number % len(self.examples)].info, frame_count=int(frames))
            content = f"{number}-{label}-{group}"
            keys = {name: f"{content}-{name}" for name in self.shape.sets}
            self._planned |= {key: (_Clip(number, label, group, info), name) for name, key in keys.items()}
            clips.append(CachedClip(content, keys, info, None))
        source = FeatureSource(self, extraction, clips, torch.device("cpu"), tuple(self.shape.sets))
        return LabelledSource(source, labels, groups)

    def _rows(self, clip: _Clip, name: str) -> FeatureSet:
        density, pool = self.shape.sets[name], self.pools[name]
        rng = np.random.default_rng([0, clip.label, clip.group, clip.number])
        frames = torch.arange(density.first_frame, clip.info.frame_count, density.frame_step)
        frame = frames.int().repeat_interleave(density.rows)
        stretches = (frame // STRETCH_FRAMES).unique_consecutive(return_counts=True)[1].tolist()
        liking = (
            np.random.default_rng([1, clip.label]).normal(0, CLASS_SIGMA, TOPICS)
            + np.random.default_rng([2, clip.label, clip.group]).normal(0, SCENE_SIGMA, TOPICS)
            + rng.normal(0, CLIP_SIGMA, TOPICS)
            + rng.normal(0, STRETCH_SIGMA, (len(stretches), TOPICS))
        )
        counts = rng.multinomial(stretches, torch.from_numpy(liking).softmax(1).numpy())
        topic = np.tile(np.arange(TOPICS) * len(pool) // TOPICS, len(stretches)).repeat(counts.ravel())
        for stretch in np.split(topic, np.cumsum(stretches)):
            rng.shuffle(stretch)
        other = torch.from_numpy(rng.integers(len(pool), size=len(frame)))

        def blended(values: Tensor) -> Tensor:
            return values.index_select(0, torch.from_numpy(topic)).lerp_(values.index_select(0, other), BLEND)

        example = self.examples[clip.number % len(self.examples)][name]
        place = torch.from_numpy(rng.integers(len(example), size=len(frame)))
        columns = {
            column: blended(pool.columns[column]) if column == "appearance" else values[place]
            for column, values in example.columns.items()
        }
        channels = {channel: blended(values) for channel, values in pool.channels.items()}
        return FeatureSet(frame, example.xy[place], channels, columns)
