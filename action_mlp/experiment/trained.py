"""The model that a run ends with, for its report."""

from collections.abc import Sequence
from dataclasses import dataclass

from action_mlp.cache.source import FeatureSource, LabelledSource
from action_mlp.core.clips import Segment
from action_mlp.data.clips import LabelledClip
from action_mlp.recognizer import ActionRecognizer


@dataclass(frozen=True)
class Trained:
    """A fitted model, with the clips that its stages were fitted on, in their order."""

    model: ActionRecognizer
    clips: Sequence[Segment]

    @staticmethod
    def of(
        model: ActionRecognizer, train: LabelledSource, source: FeatureSource, clips: Sequence[LabelledClip]
    ) -> Trained:
        """``model`` was fitted on ``train``, a part of ``source``, which holds the features of ``clips``."""
        video_of = {cached.content: clip.video for cached, clip in zip(source.clips, clips, strict=True)}
        usable = (clip for clip in train.features.clips if not clip.problem)
        return Trained(model, [video_of[clip.content] for clip in usable])
