"""One histogram of words a channel, over the whole clip."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.core.encoded import Block, Encoded
from action_mlp.core.features import Features
from action_mlp.encode.base import Encoder
from action_mlp.encode.key_frames import histograms, joined
from action_mlp.encode.vocabulary import Vocabulary


class BagOfWords(Encoder):
    """L1-normalised histograms, in blocks named ``global/<channel>``.

    Example:
        >>> from action_mlp.core import ClipInfo, FeatureSet
        >>> from action_mlp.encode import KMeansCodebook
        >>> vocabulary = Vocabulary(codebook=KMeansCodebook(words=3, samples=30), source="tracks")
        >>> vocabulary.set_words("hog", torch.eye(3))
        >>> words = FeatureSet(torch.zeros(4), torch.zeros(4, 2), columns={"hog": torch.tensor([0, 2, 2, 2])})
        >>> BagOfWords(vocabulary=vocabulary)(Features({"words": words}, ClipInfo(1, 25, 9, 9))).dense()
        tensor([[0.2500, 0.0000, 0.7500]])
    """

    def __init__(self, *, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.vocabulary = vocabulary

    @property
    def reads(self) -> tuple[str, ...]:
        return (self.vocabulary.name,)

    def histograms(self, clips: Sequence[Features], weights: Tensor | None = None) -> list[Block]:
        """Count each clip's words, by the ``(N, 1)`` weights of all clips' rows if there are any."""
        words = joined(clips, self.vocabulary.name, *self.vocabulary.words)
        weights = torch.ones(len(words), 1, device=words.xy.device) if weights is None else weights
        blocks = []
        for channel, known in self.vocabulary.words.items():
            counts = histograms(
                words.columns["clip"], words.columns[channel], weights, len(clips), len(known)
            )
            blocks.append(Block(f"global/{channel}", F.normalize(counts[:, 0], p=1)))
        return blocks

    def forward(self, features: Features) -> Encoded:
        return self.batch([features])

    def batch(self, clips: Sequence[Features]) -> Encoded:
        return Encoded.of_clips(self.histograms(clips))
