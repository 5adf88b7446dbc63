"""Fitting an encoder and a classifier from cached features. Each fitted stage is cached apart."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from action_mlp._util.errors import InputError
from action_mlp._util.threads import batches, map_threads
from action_mlp._util.timing import Stopwatch
from action_mlp.cache.source import FeatureSource
from action_mlp.cache.work import Work
from action_mlp.classify.one_each import OneEach, fresh_like
from action_mlp.core.encoded import Encoded
from action_mlp.core.features import Features
from action_mlp.encode.base import Fitted, TrainingSet
from action_mlp.model.chain import Chain
from action_mlp.model.familiarity import Familiarity
from action_mlp.model.fingerprint import digest, recipe_digest, stage_digest

_ROUND_CLIPS = 128


def encode_all(chain: Chain, clips: Sequence[Features], work: Work) -> Encoded:
    """In rounds, since the memory of thousands of small pieces would not be given back."""

    def encoded(some: Sequence[int]) -> Encoded:
        parts = batches(some, work.batch_size_on(chain.device))
        return Encoded.concat(
            map_threads(lambda part: chain.encode([clips[i] for i in part]), parts, work.workers)
        )

    return Encoded.concat([encoded(some) for some in batches(range(len(clips)), _ROUND_CLIPS)])


@dataclass(frozen=True)
class Fitting:
    """One fold's fit.

    Args:
        source: The usable training clips.
        labels: Their class indices or, with ``answers``, numbers for their combinations of classes.
        shared: If given, annotators that need no labels are fitted on these clips instead.
        answers: Where classes happen at once, whether each clip shows each class.
        still: For each class, whether it may be motionless.
    """

    source: FeatureSource
    labels: Sequence[int]
    groups: Sequence[int]
    work: Work
    stopwatch: Stopwatch
    shared: FeatureSource | None = None
    answers: Sequence[Sequence[bool]] | None = None
    still: Sequence[bool] = ()

    @torch.no_grad()
    def run(self, chain: Chain) -> None:
        """Replace all that the chain has learnt."""
        encoder, classifier = chain.encoder.fresh(), fresh_like(chain.classifier)
        chain.class_count = max(self.labels) + 1
        if self.answers is not None:
            chain.class_count = len(self.answers[0])
            classifier = OneEach.of(classifier, chain.class_count)
        chain.encoder, chain.classifier, chain.decision = encoder, classifier, chain.decision.fresh()
        chain.timeline = None
        if any(self.still):
            chain.decision.register_buffer("still", torch.tensor(self.still, device=chain.device))
        if self.shared is not None and all(annotator.uses_labels for annotator in encoder.annotators):
            raise InputError("share_codebook=true needs a codebook that uses no labels: codebook=kmeans")
        source = self.source
        with self.stopwatch.timing("fit_encoder"):
            for annotator in encoder.annotators:
                clips = source if self.shared is None or annotator.uses_labels else self.shared
                self._fit(annotator, clips.only(annotator.reads), annotator.uses_labels)
                source = source.annotated(annotator, keep=encoder.keeps_annotations, training=True)
            self._fit(encoder, source.only(encoder.reads), encoder.uses_labels)
        source = source.only(encoder.reads)

        def fit_classifier() -> None:
            with self.stopwatch.timing("encode"):
                encoded = encode_all(chain, source, self.work)
            with self.stopwatch.timing("fit_classifier"):
                labels = torch.tensor(self.answers or self.labels, device=source.device)
                classifier.fit(
                    encoded, labels, groups=self.groups, seed=self.work.seed, workers=self.work.workers
                )

        key = digest(
            recipe_digest(classifier),
            stage_digest(encoder),
            source.digest(),
            self.answers or self.labels,
            self.groups,
            self.work.seed,
        )
        source.cache.fit(key, classifier, fit_classifier)
        classifier.to(source.device)
        if chain.judged_sets and chain.decision.familiarity:
            with self.stopwatch.timing("fit_decision"):
                alike = self._by_content()
                alike._fit(chain.decision.familiarity, alike.source.only(chain.judged_sets), True)

    def _by_content(self) -> Fitting:
        """The same clips, in an order that does not depend on the one in which they were given."""
        order = sorted(range(len(self.source)), key=lambda i: self.source.clips[i].content)
        labels, groups = ([values[i] for i in order] for values in (self.labels, self.groups))
        return replace(self, source=self.source.subset(order), labels=labels, groups=groups, answers=None)

    def _fit(self, stage: Fitted | Familiarity, source: FeatureSource, uses_labels: bool) -> None:
        labels, groups = (self.labels, self.groups) if uses_labels else ([0] * len(source),) * 2
        key = digest(recipe_digest(stage), source.digest(), labels, groups, self.work.seed)
        source.cache.fit(
            key,
            stage,
            lambda: stage.fit(TrainingSet(source, labels, groups, self.work.seed, self.work.workers)),
        )
        stage.to(source.device)
