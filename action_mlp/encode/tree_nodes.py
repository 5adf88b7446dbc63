"""The detector-free encoding of method B's Tables 1 and 2."""

from dataclasses import replace

import torch

from action_mlp._util.errors import InputError, require_positive
from action_mlp.core.encoded import Encoded
from action_mlp.core.features import Features
from action_mlp.encode.bag_of_words import BagOfWords
from action_mlp.encode.vocabulary import Vocabulary
from action_mlp.ops.regions.packed import inside_regions, tracks_at


class TreeNodes(BagOfWords):
    """Word histograms of the tracks inside the last nodes of each key frame's merge tree.

    The last node, the one before it and so on each have a histogram, in which a track counts once.
    One histogram of their union would be the root's, and so the same whatever the order of merging.

    Args:
        nodes: How many of the last nodes. Above 4, raise ``keep_last`` of the proposals to match.
    """

    version = 2

    def __init__(self, *, vocabulary: Vocabulary, nodes: int = 4) -> None:
        super().__init__(vocabulary=vocabulary)
        require_positive(nodes=nodes)
        if vocabulary.source != "tracks":
            raise InputError(f"TreeNodes needs a vocabulary of tracks, got one of {vocabulary.source!r}")
        self.nodes = nodes

    @property
    def reads(self) -> tuple[str, ...]:
        return (*super().reads, "tracks", "proposals")

    def forward(self, features: Features) -> Encoded:
        tracks, proposals = features["tracks"], features["proposals"]
        last = proposals[proposals.columns["order"] < self.nodes]
        size = (features.info.height, features.info.width)
        inside = torch.zeros(self.nodes, len(tracks), dtype=torch.bool, device=tracks.frame.device)
        for key in last.frame.unique().tolist():
            alive, xy = tracks_at(tracks.frame, tracks.columns["path"], key)
            here = last[last.frame == key].columns
            inside[here["order"][:, None], alive] |= inside_regions(here["region"], xy, size)
        blocks = [
            replace(block, name=f"{block.name}_{order}")
            for order, rows in enumerate(inside)
            for block in self.histograms(features[self.vocabulary.name][rows])
        ]
        return Encoded.of_one_clip(blocks)
