"""The detector-free encoding of method B's Tables 1 and 2."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from action_mlp._util.errors import InputError, require_positive
from action_mlp.core.encoded import Encoded
from action_mlp.core.features import Features
from action_mlp.encode.bag_of_words import BagOfWords
from action_mlp.encode.key_frames import TrackedProposals
from action_mlp.encode.vocabulary import Vocabulary


class TreeNodes(BagOfWords):
    """Word histograms of the tracks inside the last nodes of each key frame's merge tree.

    The last node, the one before it and so on each have a histogram, in which a track counts once.
    One histogram of their union would be the root's, and so the same whatever the order of merging.

    Args:
        nodes: How many of the last nodes. Above 4, raise ``keep_last`` of the proposals to match.

    Example:
        >>> from action_mlp.encode import KMeansCodebook
        >>> words = Vocabulary(codebook=KMeansCodebook(words=100, samples=1000), source="tracks")
        >>> TreeNodes(vocabulary=words).reads
        ('words', 'tracks', 'proposals')
    """

    version = 2

    def __init__(self, *, vocabulary: Vocabulary, nodes: int = 4) -> None:
        super().__init__(vocabulary=vocabulary)
        require_positive(nodes=nodes)
        if vocabulary.source != "tracks":
            raise InputError(
                f"TreeNodes needs words of tracks, not of {vocabulary.source!r}; use pipeline=midlevel"
            )
        self.nodes = nodes

    @property
    def reads(self) -> tuple[str, ...]:
        return (*super().reads, "tracks", "proposals")

    def batch(self, clips: Sequence[Features]) -> Encoded:
        batch = TrackedProposals(clips)
        member = batch.tracks.path.new_zeros(len(batch.tracks), self.nodes)
        last = batch.proposals.columns["order"][:, None] == torch.arange(self.nodes, device=member.device)
        for keys in batch.key_frames():
            member.index_add_(
                0, keys.track.flatten(), (keys.inside.mT @ last[keys.proposal].float()).flatten(0, 1)
            )
        blocks = [
            replace(block, name=f"{block.name}_{order}")
            for order, weights in enumerate(member.sign().split(1, dim=1))
            for block in self.histograms(clips, weights)
        ]
        return Encoded.of_clips(blocks)
