"""The detector-free encoding of method B's Tables 1 and 2."""

import torch

from action_mlp.encode.bag_of_words import BagOfWords
from action_mlp.encode.vocabulary import Vocabulary
from action_mlp.encoded import Encoded
from action_mlp.errors import InputError, require_positive
from action_mlp.features import Features
from action_mlp.ops.regions import inside_regions, tracks_at


class TreeNodes(BagOfWords):
    """Word histograms of the tracks inside the last nodes of each key frame's merge tree.

    A track counts once, however many nodes and key frames hold it.

    Args:
        nodes: How many of the last nodes. Above 4, raise ``keep_last`` of the proposals to match.
    """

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
        last = proposals.columns["order"] < self.nodes
        frames, regions = proposals.frame[last], proposals.columns["region"][last]
        size = (features.info.height, features.info.width)
        inside = torch.zeros_like(tracks.frame, dtype=torch.bool)
        for key in frames.unique().tolist():
            alive, xy = tracks_at(tracks.frame, tracks.columns["path"], key)
            inside[alive] |= inside_regions(regions[frames == key], xy, size).any(0)
        return Encoded.of_one_clip(self.histograms(features[self.vocabulary.name][inside]))
