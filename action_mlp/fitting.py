"""Fitting an encoder and a classifier from cached features. Each fitted stage is cached apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from action_mlp.classify.base import Classifier
from action_mlp.data.source import FeatureSource
from action_mlp.encode.base import Encoder, Fitted, TrainingSet
from action_mlp.encoded import Encoded
from action_mlp.errors import InputError
from action_mlp.features import Features
from action_mlp.fingerprint import digest, recipe_digest, stage_digest
from action_mlp.threads import map_threads
from action_mlp.timing import Stopwatch

_BATCH_CLIPS = 128


def encode_all(encoder: Encoder, clips: Sequence[Features], workers: int) -> Encoded:
    """In batches, since the memory of thousands of small pieces would not be given back."""

    def batch(start: int) -> Encoded:
        some = range(len(clips))[start : start + _BATCH_CLIPS]
        return Encoded.concat(map_threads(lambda i: encoder(clips[i]), some, workers))

    return Encoded.concat([batch(start) for start in range(0, len(clips), _BATCH_CLIPS)])


@dataclass(frozen=True)
class Fitting:
    """One fold's fit.

    Args:
        source: The usable training clips.
        labels: Their class indices.
        shared: If given, annotators that need no labels are fitted on these clips instead.
    """

    source: FeatureSource
    labels: Sequence[int]
    groups: Sequence[int]
    seed: int
    workers: int
    stopwatch: Stopwatch
    shared: FeatureSource | None = None

    @torch.no_grad()
    def run(self, encoder: Encoder, classifier: Classifier) -> None:
        if self.shared is not None and all(annotator.uses_labels for annotator in encoder.annotators):
            raise InputError("share_codebook=true needs a codebook that uses no labels: codebook=kmeans")
        source = self.source
        with self.stopwatch.timing("fit_encoder"):
            for annotator in encoder.annotators:
                self._fit(annotator, source if self.shared is None or annotator.uses_labels else self.shared)
                source = source.annotated(annotator, keep=encoder.keeps_annotations)
            self._fit(encoder, source)
        source = source.only(encoder.reads)

        def fit_classifier() -> None:
            with self.stopwatch.timing("encode"):
                encoded = encode_all(encoder, source, self.workers)
            with self.stopwatch.timing("fit_classifier"):
                labels = torch.tensor(self.labels, device=source.device)
                classifier.fit(encoded, labels, groups=self.groups, seed=self.seed, workers=self.workers)

        key = digest(
            recipe_digest(classifier),
            stage_digest(encoder),
            source.digest(),
            self.labels,
            self.groups,
            self.seed,
        )
        source.cache.fit(key, classifier, fit_classifier)
        classifier.to(source.device)

    def _fit(self, stage: Fitted, source: FeatureSource) -> None:
        source = source.only(stage.reads)
        labels, groups = (self.labels, self.groups) if stage.uses_labels else ([0] * len(source),) * 2
        key = digest(recipe_digest(stage), source.digest(), labels, groups, self.seed)
        source.cache.fit(
            key, stage, lambda: stage.fit(TrainingSet(source, labels, groups, self.seed, self.workers))
        )
        stage.to(source.device)
