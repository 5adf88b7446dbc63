"""The model as users call it: videos in, labels out."""

from __future__ import annotations  # so that `inspect` needs none of the late imports

import logging
import os
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from action_mlp._util.errors import InputError, VideoError
from action_mlp._util.threads import batches, in_lanes
from action_mlp._util.timing import Stopwatch
from action_mlp.cache.fitting import Fitting
from action_mlp.cache.scoring import encodable, predict_cached
from action_mlp.cache.source import FeatureSource, LabelledSource
from action_mlp.cache.targets import Targets, still_classes, training_problems, warn_of
from action_mlp.cache.work import Work, pick_device
from action_mlp.classify.base import Classifier
from action_mlp.core.clips import Clip, Label, Segment
from action_mlp.core.features import Features
from action_mlp.encode.base import Encoder
from action_mlp.extract.extraction import Extraction
from action_mlp.extract.time_scale import choose_time_scale, in_context
from action_mlp.io.clock import Clock
from action_mlp.io.inputs import Rates, Video, as_videos
from action_mlp.io.labels import label_sets, one_for_each
from action_mlp.io.live import live_pictures
from action_mlp.io.regions import Regions, require_regions
from action_mlp.io.video import DEFAULT_FPS, say_assumed_rates
from action_mlp.model.chain import Chain
from action_mlp.model.decision import Decision, Prediction
from action_mlp.model.model_file import StoredModel, read_model, write_model
from action_mlp.model.timeline_settings import TimelineSettings
from action_mlp.ops.image.planes import wants_gradient
from action_mlp.timeline.bouts import BoutFinder
from action_mlp.timeline.following import Follower
from action_mlp.timeline.labelling import LabelledSegment, TimedScores, label_recording
from action_mlp.timeline.learning import learnt_settings
from action_mlp.timeline.live import Stream

if TYPE_CHECKING:
    from omegaconf import DictConfig

log = logging.getLogger(__name__)


class ActionRecognizer(nn.Module):
    """Extraction, an encoder and a classifier. Every kind of input takes this one path.

    Attributes:
        classes: The labels, in the order of the scores. Empty until fitted.
        fps: The training clips' frame rate, or ``None`` if they had several.
        timeline_settings: The window, smoothing and background class that :meth:`timeline` uses.
        trained_on: Hashes of the training clips' content, so that a test can tell them from new ones.
        work: The cache, workers and seed that :meth:`fit` uses. Not stored with the model.

    Example:
        >>> from action_mlp.data.synthetic import render_demo
        >>> clips = render_demo(Path("clips"), actors=3)
        >>> videos = sorted([*clips.glob("squat/*"), *clips.glob("wave/*")])
        >>> model = ActionRecognizer.from_pipeline("fast", ["workers=1"])
        >>> model = model.fit(videos[:-1], [video.parent.name for video in videos[:-1]])
        >>> model.predict(videos[-1:])[0].label
        'wave'
    """

    def __init__(
        self,
        *,
        extraction: Extraction,
        encoder: Encoder,
        classifier: Classifier,
        decision: Decision | None = None,
        work: Work | None = None,
    ) -> None:
        super().__init__()
        self.chain = Chain(extraction, encoder, classifier, decision)
        self.work = work or Work()
        self.classes: list[Label] = []
        self.fps: float | None = DEFAULT_FPS
        self.timeline_settings = TimelineSettings()
        self.trained_on: list[str] = []

    @property
    def extraction(self) -> Extraction:
        return self.chain.extraction

    @property
    def encoder(self) -> Encoder:
        return self.chain.encoder

    @property
    def classifier(self) -> Classifier:
        return self.chain.classifier

    @property
    def device(self) -> torch.device:
        return self.chain.device

    @classmethod
    def from_pipeline(cls, name: str | None = None, overrides: Sequence[str] = ()) -> Self:
        """Build an unfitted model from a pipeline's config, changed by Hydra overrides."""
        from action_mlp.config.builder import compose_config

        overrides = [overrides] if isinstance(overrides, str) else overrides
        return cls.from_config(compose_config([*([f"pipeline={name}"] if name else []), *overrides]))

    @classmethod
    def from_config(cls, config: DictConfig) -> Self:
        """Build an unfitted model from a composed config."""
        from action_mlp.config.builder import build_stages, build_work

        return cls(**build_stages(config), work=build_work(config)).to(pick_device(config.device))

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, trusted_modules: Collection[str] = ()) -> Self:
        """Read a model, onto the CPU. Stages of your own are imported only from ``trusted_modules``."""
        stored = read_model(Path(path), trusted_modules)
        chain = stored.chain
        model = cls(extraction=chain.extraction, encoder=chain.encoder, classifier=chain.classifier)
        model.chain, model.classes, model.fps = chain, stored.classes, stored.fps
        model.timeline_settings = stored.timeline
        model.trained_on = stored.trained_on
        return model

    def save(self, path: str | os.PathLike[str]) -> None:
        self._require_fitted()
        stored = StoredModel(self.chain, self.classes, self.fps, self.timeline_settings, self.trained_on)
        write_model(Path(path), stored)

    def fit(
        self,
        videos: Iterable[Video],
        labels: Any,
        *,
        groups: Any = None,
        fps: Rates = None,
        background: Label | None = None,
    ) -> Self:
        """Learn from paths, clips or tensors. Those that cannot be used are left out, with a warning.

        A class whose clips are mostly motionless is still, and learnt like any other.

        Args:
            labels: A string or a whole number for each video; or a list of all that it shows, perhaps none.
            groups: For each video, its person or source. Inner folds keep groups and copies together.
            fps: The rate of the videos that have none (default 25), or a list with one for each video.
            background: The label of clips that show other movement, which a timeline leaves unlabelled.
        """
        from action_mlp.cache.filling import fill_cache
        from action_mlp.data.relatives import groups_for_fit

        checked = as_videos(videos, fps, DEFAULT_FPS)
        self.chain.require_room(len(checked))
        sets = label_sets(checked, labels)
        TimelineSettings(background=background).require_known_background([one for own in sets for one in own])
        groups = None if groups is None else one_for_each(checked, groups, "groups")
        if choose_time_scale(self.extraction, checked):
            self.classes = []  # what was learnt at another scale no longer holds
        filled = fill_cache(self.extraction, checked, self.work, self.device)
        numbers = groups_for_fit(filled.sketches, sets, groups, self.work.workers)
        readable = [i for i in range(len(checked)) if i not in filled.broken]
        sets, several = [sets[i] for i in readable], any(len(own) != 1 for own in sets)
        firsts = [own[0] if own else "" for own in sets]
        training = LabelledSource(
            filled.source, firsts, [numbers[i] for i in readable], sets if several else None
        )
        still = still_classes(training, self.encoder, background)
        warn_of([checked[i] for i in readable], training_problems(training, still))
        return self.fit_features(training, background=background)

    def fit_features(
        self,
        training: LabelledSource,
        *,
        background: Label | None = None,
        shared: FeatureSource | None = None,
        stopwatch: Stopwatch | None = None,
    ) -> Self:
        """Learn from cached features; see :class:`Fitting` for ``shared``."""
        targets = Targets.of(training, self.encoder, background)
        usable, classes = targets.clips, targets.classes
        self.classes = []  # a fit that fails must not leave a model that seems to work
        groups = np.unique(usable.groups, return_inverse=True)[1].tolist()
        Fitting(
            usable.features,
            targets.labels,
            groups,
            self.work,
            stopwatch or Stopwatch(),
            shared,
            targets.answers,
            targets.still,
        ).run(self.chain)
        self.timeline_settings = learnt_settings(usable, background)
        self.trained_on = sorted({clip.mark for clip in usable.features.clips})
        rates = {round(clip.info.fps, 2): clip.info.fps for clip in usable.features.clips}
        self.classes, self.fps = classes, rates.popitem()[1] if len(rates) == 1 else None
        return self

    def extract(self, video: Video, *, fps: float | None = None) -> Features:
        """One video's feature sets. Float frames that require a gradient get one where the stages give it."""
        return _readable(self._extract(as_videos([video], fps, self.fps)))[0]

    def forward(self, batch: Iterable[Video], *, fps: Rates = None, batch_size: int | None = None) -> Tensor:
        """Score ``(B, T, 3, H, W)``, or a list of ``(T, 3, H, W)``, clips or paths: ``(B, len(classes))``.

        Frames are RGB, uint8 or float 0..1. ``fps`` defaults to that of the training clips. A clip
        without usable motion gets equal scores. Scores carry no gradient; see :meth:`logits`.
        """
        videos = self._checked(batch, fps)
        parts = self._in_batches(
            lambda some: self.chain.score(_readable(self._extract(some))), videos, batch_size
        )
        return torch.cat([part.scores for part in parts or [self.chain.score([])]])

    def logits(self, batch: Iterable[Video], *, fps: Rates = None, batch_size: int | None = None) -> Tensor:
        """``(B, len(classes))`` logits, with gradients for the frames and parameters that require them.

        Raises:
            InputError: A gradient is required, and a stage cannot give it.
        """
        videos = self._checked(batch, fps)
        frames = (video.frames for video in videos if isinstance(video, Clip))

        def logits(some: Sequence[Segment | Clip]) -> Tensor:
            return self.chain(_readable(self._extract(some)))

        if any(map(wants_gradient, (*frames, *self.parameters(), *self.buffers()))):
            self.chain.require_differentiable()
            parts = [
                logits(some) for some in batches(videos, self.work.batch_size_on(self.device, batch_size))
            ]
        else:
            parts = self._in_batches(logits, videos, batch_size)
        return torch.cat(parts or [self.chain([])])

    def predict(
        self,
        videos: Iterable[Video],
        *,
        fps: Rates = None,
        threshold: float = 0.0,
        decline: bool = True,
        batch_size: int | None = None,
    ) -> list[Prediction]:
        """Label each video. One that is broken or shows no usable motion gets the reason instead.

        Args:
            threshold: If no class has this probability, the video is unknown, and gets no label either.
            decline: Whether a video that is unlike the training clips is unknown too.
        """
        self.require_threshold(threshold)
        equal = dict.fromkeys(self.classes, 1 / max(len(self.classes), 1))

        def predict(some: Sequence[Segment | Clip]) -> list[Prediction]:
            found = self._extract(some)
            scored = self.chain.score([one for one in found if isinstance(one, Features)], decline=decline)
            made = iter(self.chain.decision.predictions(scored, self.classes, threshold))
            return [
                next(made) if isinstance(one, Features) else Prediction(None, dict(equal), one.cause, False)
                for one in found
            ]

        return [
            one for part in self._in_batches(predict, self._checked(videos, fps), batch_size) for one in part
        ]

    def timeline(
        self,
        video: Video,
        *,
        fps: float | None = None,
        threshold: float = 0.0,
        window_s: float | None = None,
        smoothing_s: float | None = None,
        decline: bool = True,
        regions: Regions | None = None,
        on_scores: Callable[[TimedScores], None] | None = None,
    ) -> list[LabelledSegment]:
        """The bouts in a long recording, by their starts. What is background or unknown is left out.

        So are rests, unless some class is still. Bouts overlap only if the training labels did.

        Args:
            regions: Named areas, each labelled alone: ``(left, top, right, bottom)``, in pixels or shares.
            on_scores: Is given each step's ``start_s``, ``end_s`` and ``scores``, before smoothing.
        """
        finder_at = self._finder(threshold, window_s, smoothing_s, decline, regions)
        checked = self._checked([video], fps)[0]
        return label_recording(self.chain, finder_at, self.classes, checked, regions, on_scores)

    def stream(
        self,
        frames: Iterable[Tensor | np.ndarray] | str | os.PathLike[str],
        *,
        fps: float | None = None,
        threshold: float = 0.0,
        window_s: float | None = None,
        smoothing_s: float | None = None,
        decline: bool = True,
        regions: Regions | None = None,
    ) -> Stream:
        """A :meth:`timeline` as it happens: an :class:`Event` when each bout starts, and when it ends.

        Args:
            frames: ``(3, H, W)`` tensors or arrays; or the path of a pipe or a camera, or ``"-"``.
                If they come faster than they can be labelled, some are dropped, and counted.
        """
        finder_at = self._finder(threshold, window_s, smoothing_s, decline, regions)

        def finder_of(clock: Clock, _: str | None) -> BoutFinder:
            return finder_at(clock.rate, live=True)

        follower_at = partial(Follower, self.chain, finder_of, regions=regions, live=True)
        return Stream(*live_pictures(frames, fps, self.fps), follower_at)

    def encodable(self, source: FeatureSource) -> FeatureSource:
        """Cached clips with the sets, derived ones too, that the encoder reads."""
        return encodable(self.chain, source)

    def predict_features(self, source: FeatureSource) -> list[Prediction]:
        """Label clips whose features are cached."""
        self._require_fitted()
        return predict_cached(self.chain, self.classes, source, self.work)

    def require_threshold(self, threshold: float) -> None:
        if not 0 <= threshold <= 1:
            raise InputError(f"the threshold must be from 0 to 1, got {threshold}")
        if threshold and not self.classifier.gives_probabilities:
            raise InputError(
                f"a threshold needs probabilities, which {type(self.classifier).__name__} does not give; "
                "train with classifier=linear"
            )

    def _finder(
        self,
        threshold: float,
        window_s: float | None,
        smoothing_s: float | None,
        decline: bool,
        regions: Regions | None,
    ) -> Callable[..., BoutFinder]:
        self._require_fitted()
        self.require_threshold(threshold)
        if regions is not None:
            require_regions(regions)
        settings, size = (
            self.timeline_settings.overridden(window_s, smoothing_s),
            self.work.batch_size_on(self.device),
        )
        return partial(
            BoutFinder,
            self.chain,
            self.classes,
            settings,
            threshold=threshold,
            decline=decline,
            batch_size=size,
        )

    def _checked(self, videos: Iterable[Video], fps: Rates) -> list[Segment | Clip]:
        self._require_fitted()
        checked = as_videos(videos, fps, self.fps)
        say_assumed_rates(checked)
        return checked

    def _extract(self, videos: Sequence[Segment | Clip]) -> list[Features | VideoError]:
        with torch.autocast(self.device.type, enabled=False):
            return self.extraction([in_context(self.extraction, video) for video in videos], self.device)

    def _in_batches[Result](
        self,
        work: Callable[[Sequence[Segment | Clip]], Result],
        videos: Sequence[Segment | Clip],
        batch_size: int | None,
    ) -> list[Result]:
        lanes = self.work.lanes_on(self.device)
        on_cpu = self.extraction.cpu_batch if all(isinstance(video, Clip) for video in videos) else 1
        parts = batches(videos, self.work.batch_size_on(self.device, batch_size, on_cpu=on_cpu), lanes)
        return in_lanes(work, parts, lanes=lanes, threads=self.work.workers)

    def _require_fitted(self) -> None:
        if not self.classes:
            raise InputError("the model is not fitted yet: call fit, or load a saved one")


def _readable(found: Sequence[Features | VideoError]) -> list[Features]:
    for one in found:
        if isinstance(one, VideoError):
            raise one
    return [one for one in found if isinstance(one, Features)]
