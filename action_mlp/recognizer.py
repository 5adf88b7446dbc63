"""The chain from video to scores."""

import logging
import os
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from action_mlp.classify.base import Classifier
from action_mlp.data.clips import Segment
from action_mlp.data.source import FeatureSource, Label, LabelledSource
from action_mlp.data.video import DEFAULT_FPS, Clip, decode
from action_mlp.encode.base import Encoder
from action_mlp.errors import InputError, VideoError
from action_mlp.extraction import Extraction
from action_mlp.features import Features
from action_mlp.fitting import Fitting
from action_mlp.inputs import Video, as_video, as_videos
from action_mlp.model_file import StoredModel, read_model, write_model
from action_mlp.pairing import check_pairing
from action_mlp.threads import map_threads
from action_mlp.timeline.labelling import LabelledSegment, label_recording
from action_mlp.timeline.settings import TimelineSettings
from action_mlp.timing import Stopwatch
from action_mlp.work import Work

log = logging.getLogger(__name__)

_GPU_CLIPS = 64  # side by side; a CPU is fastest on one, which stays in its cache


@dataclass(frozen=True)
class Prediction:
    """A label with a score for each class; or no label, equal scores and the reason."""

    label: Label | None
    scores: dict[Label, float]
    reason: str | None = None
    readable: bool = True  # false if the video itself is broken


class ActionRecognizer(nn.Module):
    """Extraction, an encoder and a classifier. Every kind of input takes this one path.

    Attributes:
        classes: The labels, in the order of the scores. Empty until fitted.
        fps: The training clips' frame rate, or ``None`` if they had several.
        timeline_settings: The window, smoothing and background class that :meth:`timeline` uses.
        trained_on: Hashes of the training clips' content, so that a test can tell them from new ones.
        work: The cache, workers and seed that :meth:`fit` uses. Not stored with the model.
    """

    _anchor: Tensor

    def __init__(
        self, *, extraction: Extraction, encoder: Encoder, classifier: Classifier, work: Work | None = None
    ) -> None:
        super().__init__()
        check_pairing(extraction, encoder, classifier)
        self.extraction = extraction
        self.encoder = encoder
        self.classifier = classifier
        self.work = work or Work()
        self.classes: list[Label] = []
        self.fps: float | None = DEFAULT_FPS
        self.timeline_settings = TimelineSettings()
        self.trained_on: list[str] = []
        self.register_buffer("_anchor", torch.empty(0), persistent=False)  # follows .to(device)

    @property
    def device(self) -> torch.device:
        return self._anchor.device

    @staticmethod
    def from_pipeline(name: str | None = None, overrides: Sequence[str] = ()) -> "ActionRecognizer":
        """Build an unfitted model from a pipeline's config, changed by Hydra overrides."""
        from action_mlp.builder import build_model, compose_config

        overrides = [overrides] if isinstance(overrides, str) else overrides
        return build_model(compose_config([*([f"pipeline={name}"] if name else []), *overrides]))

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, trusted_modules: Collection[str] = ()) -> Self:
        """Read a model, onto the CPU. Stages of your own are imported only from ``trusted_modules``."""
        stored = read_model(Path(path), trusted_modules)
        model = cls(extraction=stored.extraction, encoder=stored.encoder, classifier=stored.classifier)
        model.classes, model.fps, model.timeline_settings = stored.classes, stored.fps, stored.timeline
        model.trained_on = stored.trained_on
        return model

    def save(self, path: str | os.PathLike[str]) -> None:
        self._require_fitted()
        stages = self.extraction, self.encoder, self.classifier
        stored = StoredModel(*stages, self.classes, self.fps, self.timeline_settings, self.trained_on)
        write_model(Path(path), stored)

    def fit(
        self,
        videos: Iterable[Video],
        labels: Any,
        *,
        groups: Any = None,
        fps: float = DEFAULT_FPS,
        background: Label | None = None,
    ) -> Self:
        """Learn from paths, clips or tensors. Broken and motionless ones are left out, with a warning.

        Args:
            labels: A string or a whole number for each video.
            groups: For each video, its person or source. Detector mining keeps groups apart.
            fps: The frame rate of the tensors.
            background: The label of clips that show other movement, which a timeline leaves unlabelled.
        """
        from action_mlp.data.filling import fill_cache

        checked = as_videos(videos, fps)
        labels = _one_for_each(checked, labels, "labels")
        TimelineSettings(background=background).require_known_background(labels)
        groups = _one_for_each(checked, range(len(checked)) if groups is None else groups, "groups")
        numbers = np.unique(groups, return_inverse=True)[1].tolist()
        filled = fill_cache(self.extraction, checked, self.work.cache, self.device, self.work.workers)
        readable = [i for i in range(len(checked)) if i not in filled.broken]
        return self.fit_features(
            LabelledSource(filled.source, [labels[i] for i in readable], [numbers[i] for i in readable]),
            background=background,
        )

    def fit_features(
        self,
        training: LabelledSource,
        *,
        background: Label | None = None,
        shared: FeatureSource | None = None,
        stopwatch: Stopwatch | None = None,
    ) -> Self:
        """Learn from cached features; see :class:`Fitting` for ``shared``."""
        usable = training.subset([i for i, clip in enumerate(training.features.clips) if not clip.problem])
        classes = sorted(set(usable.labels))
        if len(classes) < 2:
            raise InputError(
                f"training needs clips with usable motion in at least two classes, found {classes}"
            )
        if lost := set(training.labels) - set(classes):
            log.warning(
                "No training clip of %s has usable motion, so the model will not know it", sorted(lost)
            )
        if single := [label for label, count in Counter(usable.labels).items() if count == 1]:
            log.warning("There is one usable training clip of %s, too few to learn from reliably", single)
        self.classes = []  # a fit that fails must not leave a model that seems to work
        self.encoder, self.classifier = self.encoder.fresh(), self.classifier.fresh()
        labels = [classes.index(label) for label in usable.labels]
        groups = np.unique(usable.groups, return_inverse=True)[1].tolist()
        seed, workers = self.work.seed, self.work.workers
        fitting = Fitting(usable.features, labels, groups, seed, workers, stopwatch or Stopwatch(), shared)
        fitting.run(self.encoder, self.classifier)
        self.timeline_settings = TimelineSettings.learnt(usable, background)
        self.trained_on = sorted({clip.mark for clip in usable.features.clips})
        rates = {round(clip.info.fps, 2): clip.info.fps for clip in usable.features.clips}
        self.classes, self.fps = classes, rates.popitem()[1] if len(rates) == 1 else None
        return self

    def extract(self, video: Video, *, fps: float | None = None) -> Features:
        """One video's feature sets. Float frames that require a gradient get one where the stages give it."""
        return self._extract([as_video(video, self.fps if fps is None else fps)])[0]

    def forward(self, batch: Iterable[Video], *, fps: float | None = None) -> Tensor:
        """Score ``(B, T, 3, H, W)``, or a list of ``(T, 3, H, W)``, clips or paths: ``(B, len(classes))``.

        Frames are RGB, uint8 or float 0..1. ``fps`` defaults to that of the training clips. A clip
        without usable motion gets equal scores. Scores carry no gradient.
        """
        videos, size = self._checked(batch, fps), 1 if self.device.type == "cpu" else _GPU_CLIPS
        groups = (self._extract_frozen(videos[at : at + size]) for at in range(0, len(videos), size))
        scores = [self.score_features(features)[0] for group in groups for features in group]
        return torch.stack(scores) if scores else self._equal_scores()[None][:0]

    def predict(
        self, videos: Iterable[Video], *, fps: float | None = None, threshold: float = 0.0
    ) -> list[Prediction]:
        """Label each video. One that is broken or shows no usable motion gets the reason instead.

        Args:
            threshold: If no class has this probability, the video is unknown, and gets no label either.
        """
        self.require_threshold(threshold)
        predictions = []
        for video in self._checked(videos, fps):
            try:
                scores, reason = self.score_features(self._extract_frozen([video])[0])
                if threshold and not reason and (best := float(scores.max())) < threshold:
                    reason = f"unknown: the best probability is {best:.3f}, under {threshold:g}"
                predictions.append(self._prediction(scores, reason))
            except VideoError as error:
                predictions.append(self._prediction(self._equal_scores(), error.cause, readable=False))
        return predictions

    def timeline(
        self,
        video: Video,
        *,
        fps: float | None = None,
        threshold: float = 0.0,
        window_s: float | None = None,
        smoothing_s: float | None = None,
    ) -> list[LabelledSegment]:
        """The actions in a long recording, in order. What is still, background or unknown is left out."""
        self.require_threshold(threshold)
        settings = self.timeline_settings.overridden(window_s, smoothing_s)
        return label_recording(self, self._checked([video], fps)[0], settings, threshold)

    def encodable(self, source: FeatureSource) -> FeatureSource:
        """Cached clips with the sets, derived ones too, that the encoder reads."""
        for annotator in self.encoder.annotators:
            source = source.annotated(annotator, keep=self.encoder.keeps_annotations)
        return source.only(self.encoder.reads)

    def predict_features(self, source: FeatureSource) -> list[Prediction]:
        """Label clips whose features are cached."""
        self._require_fitted()
        source = self.encodable(source)

        def predict(i: int) -> Prediction:
            problem = source.clips[i].problem
            return self._prediction(self._equal_scores() if problem else self._classify(source[i]), problem)

        return map_threads(predict, range(len(source)), self.work.workers)

    @torch.no_grad()
    def score_features(self, features: Features) -> tuple[Tensor, str | None]:
        """``(classes,)`` scores for what :meth:`extract` gives; or equal ones, and the reason."""
        if problem := self.extraction.problem(features):
            return self._equal_scores(), problem
        with torch.autocast(self.device.type, enabled=False):
            for annotator in self.encoder.annotators:
                features = features.with_set(annotator.name, annotator(features))
            return self._classify(features), None

    def require_threshold(self, threshold: float) -> None:
        if not 0 <= threshold <= 1:
            raise InputError(f"the threshold must be from 0 to 1, got {threshold}")
        if threshold and not self.classifier.gives_probabilities:
            raise InputError(
                f"a threshold needs probabilities, which {type(self.classifier).__name__} does not give; "
                "train with classifier=linear"
            )

    def _checked(self, videos: Iterable[Video], fps: float | None) -> list[Segment | Clip]:
        self._require_fitted()
        return as_videos(videos, self.fps if fps is None else fps)

    def _extract(self, videos: Sequence[Segment | Clip]) -> list[Features]:
        clips = [[video] if isinstance(video, Clip) else decode(video.path) for video in videos]
        with torch.autocast(self.device.type, enabled=False):
            return self.extraction(clips, self.device)

    @torch.no_grad()
    def _extract_frozen(self, videos: Sequence[Segment | Clip]) -> list[Features]:
        return self._extract(videos)

    def _classify(self, features: Features) -> Tensor:
        return self.classifier(self.encoder(features))[0]

    def _equal_scores(self) -> Tensor:
        return torch.full((len(self.classes),), 1 / len(self.classes), device=self.device)

    def _prediction(self, scores: Tensor, reason: str | None, *, readable: bool = True) -> Prediction:
        label = None if reason else self.classes[int(scores.argmax())]
        return Prediction(label, dict(zip(self.classes, scores.tolist(), strict=True)), reason, readable)

    def _require_fitted(self) -> None:
        if not self.classes:
            raise InputError("the model is not fitted yet: call fit, or load a saved one")


def _one_for_each(videos: Sequence[object], values: Any, name: str) -> list[Label]:
    plain: list[Any] = [value.item() if isinstance(value, Tensor | np.generic) else value for value in values]
    if len(plain) != len(videos):
        raise InputError(f"got {len(videos)} videos but {len(plain)} {name}")
    if not any(all(isinstance(value, kind) for value in plain) for kind in (str, int)):
        raise InputError(f"{name} must be all strings or all whole numbers")
    return plain
