"""Replacing descriptors by the indices of their nearest words."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from action_mlp._util.errors import InputError
from action_mlp.core.features import Features, FeatureSet
from action_mlp.encode.base import Annotator, TrainingSet
from action_mlp.encode.codebooks import Codebook
from action_mlp.ops.learning.sampling import fair_shares
from action_mlp.ops.learning.shortlists import build_shortlists, nearest_listed_word


class Vocabulary(Annotator):
    """Learns one codebook a channel.

    Its set ``words`` has the rows of ``source`` in the same order, with one int32 column a channel,
    and their ``weight`` if they have one.

    Args:
        source: The feature set to read.
        channels: Which of its descriptors to use; all of them by default.
        agreement: How often the search should find the very nearest word. Below 1, large codebooks
            are searched through shortlists, several times faster; 1 searches every word.

    Example:
        >>> from action_mlp.encode import KMeansCodebook
        >>> vocabulary = Vocabulary(codebook=KMeansCodebook(words=2, samples=100), source="points")
        >>> vocabulary.set_words("surf", torch.tensor([[0.0, 0.0], [1.0, 1.0]]))  # or fit it
        >>> vocabulary.nearest("surf", torch.tensor([[0.9, 0.7], [0.1, 0.3]])).tolist()
        [1, 0]
    """

    name = "words"
    version = 2

    def __init__(
        self, *, codebook: Codebook, source: str, channels: list[str] | None = None, agreement: float = 0.9995
    ) -> None:
        super().__init__()
        if not 0 < agreement <= 1:
            raise InputError(f"agreement must be above 0 and at most 1, got {agreement}")
        if channels is not None and not channels:
            raise InputError("channels must name at least one descriptor")
        self.codebook = codebook
        self.source = source
        self.channels = channels
        self.agreement = agreement

    @property
    def reads(self) -> tuple[str, ...]:
        return (self.source,)

    @property
    def uses_labels(self) -> bool:
        return self.codebook.uses_labels

    @property
    def words(self) -> dict[str, Tensor]:
        """Each channel's ``(K, D)`` words, in the order of the channels' names."""
        return self._by_channel("words_")

    @property
    def sizes(self) -> dict[str, Tensor]:
        """Each channel's ``(K,)`` counts of the clustered descriptors in each word."""
        return self._by_channel("sizes_")

    def _by_channel(self, prefix: str) -> dict[str, Tensor]:
        buffers = sorted(self.named_buffers())
        return {name.removeprefix(prefix): values for name, values in buffers if name.startswith(prefix)}

    def set_words(self, channel: str, words: Tensor) -> None:
        centres, lists = build_shortlists(words, self.agreement)
        self.restore({f"words_{channel}": words, f"cells_{channel}": centres, f"lists_{channel}": lists})

    def nearest(self, channel: str, descriptors: Tensor) -> Tensor:
        """``(N,)`` int32 word indices for ``(N, D)`` descriptors."""
        search = (self.get_buffer(f"{part}_{channel}") for part in ("words", "cells", "lists"))
        return nearest_listed_word(descriptors, *search).int()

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
        for channel, (words, sizes) in zip(channels, learnt, strict=True):
            self.set_words(channel, words)
            self.register_buffer(f"sizes_{channel}", sizes.int())

    def forward(self, features: Features) -> FeatureSet:
        return self.batch([features])[0]

    def batch(self, clips: Sequence[Features]) -> list[FeatureSet]:
        sets = [features[self.source] for features in clips]
        sizes, columns = [len(rows) for rows in sets], [_weight_of(rows) for rows in sets]
        for name in self.words:
            found = self.nearest(name, torch.cat([rows.channels[name] for rows in sets]))
            for own, words in zip(columns, found.split(sizes), strict=True):
                own[name] = words
        return [FeatureSet(rows.frame, rows.xy, columns=own) for rows, own in zip(sets, columns, strict=True)]


def _weight_of(rows: FeatureSet) -> dict[str, Tensor]:
    return {"weight": rows.columns["weight"]} if "weight" in rows.columns else {}
