"""The core of a model: from a batch of features to logits. It reads and writes nothing."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Self

import torch
from torch import Tensor, nn

from action_mlp._util.errors import InputError
from action_mlp.classify.base import Classifier
from action_mlp.classify.one_each import OneEach
from action_mlp.core.encoded import Encoded
from action_mlp.core.features import Features
from action_mlp.encode.base import Encoder
from action_mlp.extract.base import NO_MOTION
from action_mlp.extract.extraction import Extraction
from action_mlp.model.decision import Decision, Scored
from action_mlp.model.limits import require_sound_settings
from action_mlp.model.pairing import check_pairing
from action_mlp.model.trained_timeline import TrainedTimeline

Extend = Callable[[Encoded, Sequence[int]], Encoded]

_IMPOSSIBLE = -1e4  # the logit of a moving class for a motionless clip


class Chain(nn.Module):
    """The stages of a model. Whatever scores a clip, a window or a stream does so through this.

    Example:
        >>> from action_mlp import ActionRecognizer
        >>> [name for name, _ in ActionRecognizer.from_pipeline("fast").chain.named_children()]
        ['extraction', 'encoder', 'classifier', 'decision']
    """

    _anchor: Tensor

    def __init__(
        self,
        extraction: Extraction,
        encoder: Encoder,
        classifier: Classifier,
        decision: Decision | None = None,
        timeline: TrainedTimeline | None = None,
    ) -> None:
        super().__init__()
        check_pairing(extraction, encoder, classifier)
        self.extraction = extraction
        self.encoder = encoder
        self.classifier = classifier
        self.decision = decision or Decision()
        self.timeline = timeline
        for stage in extraction, encoder, classifier, self.decision:
            require_sound_settings(stage)
        self.class_count = 0  # until it is fitted
        self.register_buffer("_anchor", torch.empty(0), persistent=False)  # follows .to(device)

    @property
    def device(self) -> torch.device:
        return self._anchor.device

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """What ``to`` and ``cuda`` call."""
        super()._apply(fn, recurse)
        if self._anchor.is_cuda:  # its linear algebra loads at first use, and fails if two threads race to it
            torch.linalg.inv(torch.eye(1, dtype=torch.float32, device=self.device))
        return self

    @property
    def judged_sets(self) -> tuple[str, ...]:
        """The set by which the decision declines clips, if it does."""
        return tuple(sorted(self.extraction.motion_sets)[:1]) if self.decision.familiarity else ()

    @property
    def several(self) -> bool:
        """Whether classes can happen at once."""
        return isinstance(self.classifier, OneEach)

    def for_windows(self) -> Chain:
        """What scores a timeline's windows: these stages, with the trained timeline's classifier if any."""
        if self.timeline is None:
            return self
        decision = Decision(familiarity=self.decision.familiarity)
        decision.still = self.timeline.still
        chain = Chain(self.extraction, self.encoder, self.timeline.classifier, decision)
        chain.class_count, chain._anchor = len(self.timeline.choices), self._anchor
        return chain

    def obstacle(self, problem: str | None) -> str | None:
        """The problem, unless it is a lack of motion and some class is still."""
        return None if problem == NO_MOTION and self.decision.still is not None else problem

    def require_room(self, clips: int) -> None:
        """Refuse more training clips than the classifier takes, before any is read."""
        if (most := self.classifier.max_clips) is not None and clips > most:
            raise InputError(
                f"{type(self.classifier).__name__} takes at most {most:,} training clips, got {clips:,}"
            )

    def annotated(self, clips: Sequence[Features]) -> list[Features]:
        """With the sets that the encoder's annotators derive, unless the clips have all that it reads."""
        if not all(name in features.sets for features in clips for name in self.encoder.reads):
            for annotator in self.encoder.annotators:
                made = zip(clips, annotator.batch(clips), strict=True)
                clips = [features.with_set(annotator.name, rows) for features, rows in made]
        return list(clips)

    def encode(self, clips: Sequence[Features]) -> Encoded:
        encoded, motion = self.encoder.batch(self.annotated(clips)), self.extraction.motion_sets
        resting = [all(name in clip.sets and not len(clip[name]) for name in motion) for clip in clips]
        if self.encoder.signed and motion and any(resting):
            return _with_rest_marked(encoded, torch.tensor(resting, device=self.device))
        return encoded

    def forward(
        self,
        clips: Sequence[Features],
        problems: Sequence[str | None] | None = None,
        extend: Extend | None = None,
    ) -> Tensor:
        """``(B, classes)`` logits. Those of a clip with a problem are zero.

        Args:
            problems: What :meth:`Extraction.problem` says of each clip, if that is known already.
            extend: Adds to the encoding, of the clips at these places, before it is classified.
        """
        problems = self._problems(clips, problems)
        usable = [i for i, problem in enumerate(problems) if not self.obstacle(problem)]
        logits = self._anchor.new_zeros(len(clips), self.class_count)
        if not usable:
            return logits
        with torch.autocast(self.device.type, enabled=False):
            encoded = self.encode([clips[i] for i in usable])
            found: Tensor = self.classifier(extend(encoded, usable) if extend else encoded)
        if found.shape[1] != self.class_count:
            raise InputError(f"the classifier gives {found.shape[1]} scores for {self.class_count} classes")
        if self.decision.still is not None and any(resting := [bool(problems[i]) for i in usable]):
            barred = torch.tensor(resting, device=self.device)[:, None] & ~self.decision.still
            found = found.masked_fill(barred, _IMPOSSIBLE)
        if len(usable) == len(clips):
            return found
        return logits.to(found).index_copy(0, torch.tensor(usable, device=self.device), found)

    @torch.no_grad()
    def score(
        self,
        clips: Sequence[Features],
        problems: Sequence[str | None] | None = None,
        *,
        decline: bool = False,
        extend: Extend | None = None,
    ) -> Scored:
        """The decision's scores for the logits. With ``decline``, also its doubts."""
        problems = self._problems(clips, problems)
        logits, thresholds = self(clips, problems, extend), None
        problems = [self.obstacle(problem) for problem in problems]
        if isinstance(self.classifier, OneEach):
            scores, thresholds = logits.sigmoid(), self.classifier.thresholds.sigmoid()
        else:
            scores = self.decision(logits, calibrated=self.classifier.gives_probabilities)
        if any(problems):
            blank = 0 if self.several else 1 / self.class_count
            scores[[i for i, problem in enumerate(problems) if problem]] = blank
        doubts: dict[int, str | None] = {}
        if decline and self.judged_sets and (familiarity := self.decision.familiarity):
            usable = {i: clips[i][self.judged_sets[0]] for i, problem in enumerate(problems) if not problem}
            with torch.autocast(self.device.type, enabled=False):
                doubts = dict(zip(usable, familiarity.doubts(list(usable.values())), strict=True))
        return Scored(scores, problems, [doubts.get(i) for i in range(len(clips))], thresholds)

    def require_differentiable(self) -> None:
        stages = *self.extraction.by_name.values(), *self.encoder.annotators, self.encoder, self.classifier
        if names := [type(stage).__name__ for stage in stages if not stage.differentiable]:
            raise InputError(
                f"the logits have no gradient through {' and '.join(names)}. They have one in pipeline=fast "
                "with flow=farneback, and in pipeline=mds with encoder=fisher classifier=linear"
            )

    def _problems(
        self, clips: Sequence[Features], known: Sequence[str | None] | None
    ) -> Sequence[str | None]:
        return [self.extraction.problem(features) for features in clips] if known is None else known


def _with_rest_marked(encoded: Encoded, resting: Tensor) -> Encoded:
    """Give resting clips' empty rows a direction. At zero they would be near every unfamiliar movement."""
    blocks = []
    for block in encoded.blocks:
        values = block.values.to_dense()
        empty = resting[encoded.clip] & ~values.any(1)
        blocks.append(replace(block, values=values.masked_fill(empty[:, None], values.shape[1] ** -0.5)))
    return Encoded(tuple(blocks), encoded.clip)
