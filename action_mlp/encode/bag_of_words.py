"""One histogram of words a channel, over the whole clip."""

import torch.nn.functional as F

from action_mlp.core.encoded import Block, Encoded
from action_mlp.core.features import Features, FeatureSet
from action_mlp.encode.base import Encoder
from action_mlp.encode.vocabulary import Vocabulary


class BagOfWords(Encoder):
    """L1-normalised histograms, in blocks named ``global/<channel>``."""

    def __init__(self, *, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.vocabulary = vocabulary

    @property
    def reads(self) -> tuple[str, ...]:
        return (self.vocabulary.name,)

    def histograms(self, rows: FeatureSet) -> list[Block]:
        """Count some rows of the ``words`` set."""
        blocks = []
        for channel, words in self.vocabulary.words.items():
            counts = rows.columns[channel].bincount(minlength=len(words)).float()
            blocks.append(Block(f"global/{channel}", F.normalize(counts[None], p=1)))
        return blocks

    def forward(self, features: Features) -> Encoded:
        return Encoded.of_one_clip(self.histograms(features[self.vocabulary.name]))
