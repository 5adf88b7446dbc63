"""Method B's encoder: the global, unary and pair terms of Eq. 10."""

from collections.abc import Iterator, Sequence
from itertools import chain

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp._util.errors import InputError, require_choice, require_positive
from action_mlp.core.encoded import Block, Encoded
from action_mlp.core.features import Features, FeatureSet
from action_mlp.core.sparse import SparseRows
from action_mlp.encode.action_graph import Edges, Nodes, edges_of, nodes_of, tracks_of_detectors
from action_mlp.encode.bag_of_words import BagOfWords
from action_mlp.encode.base import Annotator, TrainingSet
from action_mlp.encode.detectors import PatchDetectors
from action_mlp.encode.vocabulary import Vocabulary
from action_mlp.ops.descriptors.box_hog import HOG_LENGTH, hog_parts
from action_mlp.ops.learning.kmeans import kmeans
from action_mlp.ops.learning.nearest import nearest_word
from action_mlp.ops.learning.sampling import spread
from action_mlp.ops.motion.pairs import motion_consistency, speed_bins

TERMS = ("global", "unary", "pair", "response", "appearance")
SPEED_QUANTILE = 0.95
SPEEDS_PER_CLIP = 20_000
PARTS_PER_CLIP = 400
SMALLEST_SCALE = 1e-3


class PatchGraph(BagOfWords):
    """One row a clip, made of these terms:

    - ``global/<channel>``: the histogram of all tracks.
    - ``unary/<class>``: the histograms of each detector's tracks; sparse, and owned by the class.
    - ``pair/<class>``: Eq. 7 and 8 for each pair of the class's detectors; owned by the class.
    - ``response/max`` and ``response/mean``: how far each detector's score stands out over the key frames.
    - ``appearance/hog``: how the parts of the detected patches differ from their nearest words (VLAD).

    Args:
        terms: Which of them to compute. The last two are not in the paper.
        threshold: A detector's best proposal is a patch if it scores above this.
        overlap: δ of Eq. 5, in frames.
        eta: η of Eq. 7.
        max_words: A unary histogram keeps this many of its most frequent words, which bounds memory.
        part_words: Words of the appearance term.
        sample_clips: Training clips that give those words, and the scales of speeds, distances and scores.
    """

    per_class = True
    version = 2

    top_speed: Tensor  # V of Eq. 7
    mean_distance: Tensor  # (channels,) B of Eq. 8
    response_mean: Tensor  # (2, detectors), for the maximum and the mean over key frames
    part_centres: Tensor  # (part_words at most, 144)

    def __init__(
        self,
        *,
        vocabulary: Vocabulary,
        detectors: PatchDetectors,
        terms: Sequence[str] = TERMS,
        threshold: float = -1.0,
        overlap: int = 7,
        eta: int = 3,
        max_words: int = 400,
        part_words: int = 64,
        sample_clips: int = 64,
    ) -> None:
        super().__init__(vocabulary=vocabulary)
        if isinstance(terms, str) or not terms:
            raise InputError(f"terms must list some of {', '.join(TERMS)}; got {terms!r}")
        for term in terms:
            require_choice("each of terms", term, TERMS)
        require_positive(eta=eta, max_words=max_words, part_words=part_words, sample_clips=sample_clips)
        if overlap < 0:
            raise InputError(f"overlap must be 0 or more, got {overlap}")
        if "pair" in terms and detectors.per_class < 2:
            raise InputError("the pair term needs at least 2 detectors a class")
        if self._needs_tracks(terms) and vocabulary.source != "tracks":
            raise InputError(f"the unary and pair terms need words of tracks, not of {vocabulary.source}")
        self.detectors = detectors
        self.terms = list(terms)
        self.threshold = threshold
        self.overlap = overlap
        self.eta = eta
        self.max_words = max_words
        self.part_words = part_words
        self.sample_clips = sample_clips

    @property
    def annotators(self) -> list[Annotator]:
        return [stage for stage in super().annotators if stage.name in self.reads]

    @property
    def reads(self) -> tuple[str, ...]:
        graph = ("words", "tracks", "proposals", "patches")
        needs = {"global": ("words",), "response": ("patches",), "appearance": ("proposals", "patches")}
        return tuple(sorted(set(chain.from_iterable(needs.get(term, graph) for term in self.terms))))

    def fit(self, training: TrainingSet) -> None:
        by_class = sorted(range(len(training.clips)), key=training.labels.__getitem__)
        sample = [by_class[i] for i in spread(len(by_class), self.sample_clips).tolist()]
        if "pair" in self.terms:
            measured = training.map(lambda i: self._measure_edges(training.clips[i]), sample)
            speeds, distances = (torch.cat(parts) for parts in zip(*measured, strict=True))
            speeds, distances = (x if len(x) else x.new_ones(1, *x.shape[1:]) for x in (speeds, distances))
            top = speeds.kthvalue(max(1, round(SPEED_QUANTILE * len(speeds)))).values
            self.register_buffer("top_speed", top.clamp(min=SMALLEST_SCALE))
            self.register_buffer("mean_distance", distances.mean(0).clamp(min=SMALLEST_SCALE))
        if "response" in self.terms:
            pooled = torch.cat(training.map(lambda i: self._pooled(training.clips[i]["patches"]), sample))
            pooled = pooled if len(pooled) else pooled.new_zeros(1, *pooled.shape[1:])
            self.register_buffer("response_mean", pooled.mean(0))
        if "appearance" in self.terms:
            parts = torch.cat(training.map(lambda i: self._some_parts(training.clips[i]), sample))
            parts = parts if len(parts) else parts.new_zeros(1, parts.shape[1])
            generator = torch.Generator().manual_seed(training.seed)
            self.register_buffer("part_centres", kmeans(parts, self.part_words, generator)[0])

    def forward(self, features: Features) -> Encoded:
        frames = self._nodes(features) if self._needs_tracks(self.terms) else []
        blocks = self.histograms(features["words"]) if "global" in self.terms else []
        if "unary" in self.terms:
            blocks += self._unary(features, frames)
        if "pair" in self.terms:
            blocks += self._pair(features, frames)
        if "response" in self.terms:
            blocks += self._response(features["patches"])
        if "appearance" in self.terms:
            blocks += self._appearance(features)
        return Encoded.of_one_clip(blocks)

    @staticmethod
    def _needs_tracks(terms: Sequence[str]) -> bool:
        return "unary" in terms or "pair" in terms

    def _fired(self, features: Features) -> FeatureSet:
        return features["patches"][features["patches"].columns["score"] > self.threshold]

    def _nodes(self, features: Features) -> list[Nodes]:
        return list(nodes_of(features, self._fired(features), self.detectors.candidate.numel()))

    def _unary(self, features: Features, frames: list[Nodes]) -> list[Block]:
        classes, slots = self.detectors.candidate.shape
        member = tracks_of_detectors(frames, classes * slots, features["tracks"])
        sizes = {channel: len(words) for channel, words in self.vocabulary.words.items()}
        blocks = []
        for label, own in enumerate(member.split(slots, dim=1)):
            track, slot = own.nonzero(as_tuple=True)
            histograms = []
            for channel, size in sizes.items():
                bins = slot * size + features["words"].columns[channel].index_select(0, track)
                counts = bins.bincount(minlength=slots * size).view(slots, size)
                histograms.append(F.normalize(_most_frequent(counts, self.max_words).float(), p=1))
            row = SparseRows.from_dense(torch.cat(histograms, dim=1).half().view(1, -1))
            blocks.append(Block(f"unary/{label}", row, label))
        return blocks

    def _edges(self, features: Features, frames: list[Nodes]) -> Iterator[Edges]:
        classes, slots = self.detectors.candidate.shape
        device = self.detectors.candidate.device
        within = torch.triu_indices(slots, slots, 1, device=device)
        ends = (within[:, None] + slots * torch.arange(classes, device=device)[:, None]).flatten(1)
        words = [features["words"].columns[channel] for channel in self.vocabulary.words]
        return (edges_of(nodes, ends, features["tracks"], words, self.overlap) for nodes in frames)

    def _measure_edges(self, features: Features) -> tuple[Tensor, Tensor]:
        """A bounded sample of a clip's speeds |v| ``(N,)`` and histogram distances ``(M, channels)``."""
        none = features["patches"].columns["score"][:0]
        speeds, distances = [none.view(0, 2)], [none.view(0, len(self.vocabulary.words))]
        for edges in self._edges(features, self._nodes(features)):
            speeds.append(edges.speed[edges.link][edges.shared[edges.link]].abs())
            distances.append(edges.distance[edges.link])
        speed, distance = torch.cat(speeds), torch.cat(distances)
        speed, distance = (x[spread(len(x), SPEEDS_PER_CLIP, x.device)] for x in (speed, distance))
        return speed.flatten(), distance

    def _pair(self, features: Features, frames: list[Nodes]) -> list[Block]:
        classes, slots = self.detectors.candidate.shape
        width = 2 * (2 * self.eta + 3) + len(self.mean_distance)
        total = self.mean_distance.new_zeros(classes * slots * (slots - 1) // 2, width)
        for edges in self._edges(features, frames):
            shares = edges.shared / edges.shared.sum(1, keepdim=True)
            bins = speed_bins(edges.speed, self.top_speed, self.eta).flatten(2)
            moves = (shares[..., None] * bins).sum(1)
            values = torch.cat([moves, motion_consistency(edges.distance, self.mean_distance)], dim=1)
            total[edges.pair] += values[edges.link]
        rows = (total / max(1, len(features["patches"].frame.unique()))).half().view(classes, 1, -1)
        return [Block(f"pair/{label}", row, label) for label, row in enumerate(rows)]

    def _pooled(self, patches: FeatureSet) -> Tensor:
        """``(1, 2, detectors)``: the greatest and the mean score. A clip without patches gives no row."""
        score, detector = patches.columns["score"], patches.columns["detector"].long()
        blank = score.new_zeros(self.detectors.candidate.numel())
        pooled = [
            blank.scatter_reduce(0, detector, score, how, include_self=False) for how in ("amax", "mean")
        ]
        return torch.stack(pooled)[None][: len(patches)]

    def _response(self, patches: FeatureSet) -> list[Block]:
        # Each detector has its own offset, and all scores rise together with the number of proposals.
        # They are not divided by their spread, which would make a useless detector as loud as a good one.
        excess = (self._pooled(patches) - self.response_mean).sum(0)
        filled = self.detectors.candidate.flatten() >= 0
        common = excess.sum(1, keepdim=True) / filled.sum().clamp(min=1)
        greatest, mean = ((excess - common).relu() * filled)[:, None]
        return [Block("response/max", greatest), Block("response/mean", mean)]

    def _parts(self, features: Features) -> Tensor:
        rows = self._fired(features).columns["proposal"].unique()
        return hog_parts(features["proposals"].columns["appearance"][rows, :HOG_LENGTH]).flatten(0, 1).float()

    def _some_parts(self, features: Features) -> Tensor:
        parts = self._parts(features)
        return parts[spread(len(parts), PARTS_PER_CLIP, parts.device)]

    def _appearance(self, features: Features) -> list[Block]:
        parts = self._parts(features)
        word = nearest_word(parts, self.part_centres)
        residuals = F.normalize(parts - self.part_centres[word])
        sums = torch.zeros_like(self.part_centres).index_add_(0, word, residuals).view(1, -1)
        # The χ² kernel takes no negative values, so each sign gets components of its own.
        return [Block("appearance/hog", F.normalize(torch.cat([sums, -sums], dim=1).relu(), p=1))]


def _most_frequent(counts: Tensor, keep: int) -> Tensor:
    """Zero all but the ``keep`` largest counts of each row. The lower word wins a tie, on any device."""
    size = counts.shape[1]
    crowded = (counts.count_nonzero(1) > keep).nonzero()[:, 0]
    if len(crowded):
        rank = counts[crowded] * size - torch.arange(size, device=counts.device)
        counts[crowded] *= rank >= rank.topk(keep, sorted=False).values.amin(1, keepdim=True)
    return counts
