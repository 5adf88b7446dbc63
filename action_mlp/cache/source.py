"""Cached features as a sequence that can be read many times."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import overload

import torch

from action_mlp.cache.store import Cache
from action_mlp.core.clips import Label
from action_mlp.core.features import ClipInfo, Features, FeatureSet
from action_mlp.encode.base import Annotator
from action_mlp.extract.extraction import Extraction
from action_mlp.model.fingerprint import digest, stage_digest


@dataclass(frozen=True)
class CachedClip:
    content: str  # the same for identical frames, whatever their file is called
    keys: Mapping[str, str]  # of its extracted sets
    info: ClipInfo
    problem: str | None  # why it cannot be classified, if so

    @property
    def mark(self) -> str:
        """A short form of ``content``."""
        return mark_of(self.content)


def mark_of(content: str) -> str:
    return digest(content)[:12]


@dataclass(frozen=True)
class _Derived:
    annotator: Annotator
    digest: str
    keep: bool
    trained_on: Mapping[str, int]  # by content, the place of each clip that it treats as a training clip


@dataclass(frozen=True)
class FeatureSource(Sequence[Features]):
    """Reads a clip's sets at each access and holds none, so memory does not grow with the data."""

    cache: Cache
    extraction: Extraction
    clips: Sequence[CachedClip]
    device: torch.device
    names: tuple[str, ...]  # the sets that an item holds
    derived: Mapping[str, _Derived] = field(default_factory=dict)
    leases: tuple[object, ...] = ()  # keep its entries in the cache for as long as it lives

    def __len__(self) -> int:
        return len(self.clips)

    @overload
    def __getitem__(self, index: int) -> Features: ...
    @overload
    def __getitem__(self, index: slice) -> FeatureSource: ...
    def __getitem__(self, index: int | slice) -> Features | FeatureSource:
        if isinstance(index, slice):
            return replace(self, clips=self.clips[index])
        return self._features(self.clips[index], self.names)

    def subset(self, indices: Iterable[int]) -> FeatureSource:
        return replace(self, clips=[self.clips[i] for i in indices])

    def only(self, names: Iterable[str]) -> FeatureSource:
        return replace(self, names=tuple(names))

    def annotated(self, annotator: Annotator, *, keep: bool, training: bool = False) -> FeatureSource:
        """Add a fitted annotator's set, made when first read and, with ``keep``, cached.

        With ``training``, these are the clips that it was fitted on, in their order.
        """
        known = self.clips if training and annotator.knows_training_clips else ()
        places = {clip.content: i for i, clip in enumerate(known)}
        derived = {**self.derived, annotator.name: _Derived(annotator, stage_digest(annotator), keep, places)}
        source = replace(self, names=(*self.names, annotator.name), derived=derived)
        if not keep:
            return source
        lease = self.cache.space.lease([source._key(clip, annotator.name) for clip in self.clips])
        return replace(source, leases=(*self.leases, lease))

    def digest(self) -> str:
        """Of everything that the items hold."""
        return digest([[self._key(clip, name) for name in self.names] for clip in self.clips])

    def _features(self, clip: CachedClip, names: Iterable[str]) -> Features:
        return Features({name: self._rows(clip, name).to(self.device) for name in names}, clip.info)

    def _key(self, clip: CachedClip, name: str) -> str:
        if name not in self.derived:
            return clip.keys[name]
        derived = self.derived[name]
        inputs = [self._key(clip, read) for read in derived.annotator.reads]
        return digest(derived.digest, inputs + ["training"] * (clip.content in derived.trained_on))

    def _rows(self, clip: CachedClip, name: str) -> FeatureSet:
        key = self._key(clip, name)
        if name not in self.derived:
            return self.extraction.by_name[name].select(self.cache.require_set(key)[0])
        if entry := self.cache.read_set(key):
            return entry[0]
        annotator, place = self.derived[name].annotator, self.derived[name].trained_on.get(clip.content)
        features = self._features(clip, annotator.reads)
        rows: FeatureSet = (
            annotator(features) if place is None else annotator.of_training_clip(features, place)
        )
        if self.derived[name].keep:
            self.cache.write_set(key, rows, clip.info)
        return rows


@dataclass(frozen=True)
class LabelledSource:
    features: FeatureSource
    labels: Sequence[Label]
    groups: Sequence[int]
    label_sets: Sequence[Sequence[Label]] | None = None  # all that each shows, if classes happen at once

    @property
    def all_labels(self) -> Sequence[Sequence[Label]]:
        return [[label] for label in self.labels] if self.label_sets is None else self.label_sets

    def subset(self, indices: Sequence[int]) -> LabelledSource:
        sets = self.label_sets and [self.label_sets[i] for i in indices]
        labels, groups = [self.labels[i] for i in indices], [self.groups[i] for i in indices]
        return LabelledSource(self.features.subset(indices), labels, groups, sets)
