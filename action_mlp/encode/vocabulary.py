"""Replacing descriptors by the indices of their nearest words."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from action_mlp.encode.base import Annotator, TrainingSet
from action_mlp.encode.codebooks import Codebook
from action_mlp.errors import InputError
from action_mlp.features import Features, FeatureSet
from action_mlp.ops.nearest import nearest_word
from action_mlp.ops.sampling import fair_shares


class Vocabulary(Annotator):
    """Learns one codebook a channel.

    Its set ``words`` has the rows of ``source`` in the same order, with one int32 column a channel.

    Args:
        source: The feature set to read.
        channels: Which of its descriptors to use; all of them by default.
    """

    name = "words"

    def __init__(self, *, codebook: Codebook, source: str, channels: list[str] | None = None) -> None:
        super().__init__()
        if channels is not None and not channels:
            raise InputError("channels must name at least one descriptor")
        self.codebook = codebook
        self.source = source
        self.channels = channels

    @property
    def reads(self) -> tuple[str, ...]:
        return (self.source,)

    @property
    def uses_labels(self) -> bool:
        return self.codebook.uses_labels

    @property
    def words(self) -> dict[str, Tensor]:
        """Each channel's ``(K, D)`` words, in the order of the channels' names."""
        return {name.removeprefix("words_"): words for name, words in sorted(self.named_buffers())}

    def fit(self, training: TrainingSet) -> None:
        counts = [len(clip[self.source]) for clip in training.clips]

        def draw(channel: str, clips: Sequence[int], total: int) -> Tensor:
            # Random, not every n-th row: a stride would lock on to the sampling grid.
            generator = torch.Generator().manual_seed(training.seed)
            parts = []
            for clip, share in zip(clips, fair_shares([counts[i] for i in clips], total), strict=True):
                rows = torch.randperm(counts[clip], generator=generator)[:share]
                parts.append(training.clips[clip][self.source].channels[channel][rows])
            return torch.cat(parts)

        channels = self.channels or list(training.clips[0][self.source].channels)
        learnt = training.map(lambda channel: self.codebook(partial(draw, channel), training), channels)
        for channel, words in zip(channels, learnt, strict=True):
            self.register_buffer(f"words_{channel}", words)

    def forward(self, features: Features) -> FeatureSet:
        rows = features[self.source]
        nearest = {name: nearest_word(rows.channels[name], words).int() for name, words in self.words.items()}
        return FeatureSet(rows.frame, rows.xy, columns=nearest)
