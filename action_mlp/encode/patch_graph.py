"""Method B's encoder: the global, unary and pair terms of Eq. 10, and those that we add."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp._util.errors import InputError, require_choice, require_positive
from action_mlp.core.encoded import Block, Encoded
from action_mlp.core.features import Features, FeatureSet
from action_mlp.core.sparse import SparseRows
from action_mlp.encode.action_graph import Edges, chosen_patches, edges_of, tracks_of_patches
from action_mlp.encode.bag_of_words import BagOfWords
from action_mlp.encode.base import Annotator, TrainingSet
from action_mlp.encode.detectors import PatchDetectors
from action_mlp.encode.key_frames import KeyFrames, TrackedProposals, affordable, histograms, joined
from action_mlp.encode.layout import own_shapes, places
from action_mlp.encode.patch_pools import detected, detected_parts, least_scores, pooled_scores, residuals
from action_mlp.encode.vocabulary import Vocabulary
from action_mlp.ops.learning.kmeans import kmeans
from action_mlp.ops.learning.nearest import nearest_word
from action_mlp.ops.learning.sampling import spread
from action_mlp.ops.motion.pairs import motion_consistency, speed_bins

_READS = {
    "global": ("words",),
    "unary": ("words", "tracks", "proposals", "patches"),
    "pair": ("words", "tracks", "proposals", "patches"),
    "response": ("patches",),
    "appearance": ("proposals", "patches"),
    "layout": ("words", "tracks", "proposals"),
    "limbs": ("tracks", "proposals"),
    "pretrained": ("proposals", "patches"),
}
TERMS = tuple(_READS)
SPEED_QUANTILE = 0.95
SPEEDS_PER_CLIP = 20_000
POINTS_PER_CLIP = 400  # that are clustered
SMALLEST_SCALE = 1e-3


class PatchGraph(BagOfWords):
    """One row a clip, made of these terms. The first three are the paper's.

    - ``global/<channel>``: the histogram of all tracks.
    - ``unary/<class>``: the histograms of each detector's tracks; owned by the class.
    - ``pair/<class>``: Eq. 7 and 8 for each pair of the class's detectors; owned by the class.
    - ``response/max`` and ``response/mean``: how far each detector's score stands out over the key frames.
    - ``appearance/hog``: how the parts of the detected patches differ from their nearest words (VLAD).
    - ``layout/<channel>``: the histograms of the tracks in 3x3 cells that follow the foreground.
    - ``limbs/shape``: in the same cells, how tracks move against the foreground's mean motion.
    - ``pretrained/mean``: the detected patches' mean features, from ``Proposals(pretrained=...)``.

    Args:
        terms: Which of them to compute.
        threshold: A detector's best proposal is a patch if it scores above this.
        recall: The best of many proposals is above -1 in nearly any frame. So a detector also gets the
            threshold that this share of its class's key frames pass, if as many of the others' fail it.
        overlap: δ of Eq. 5, in frames.
        eta: η of Eq. 7.
        speed_power: Above 1, Eq. 7's Gaussians are narrow for slow speeds and wide for fast ones.
        patch_words: A patch or a cell holds few tracks, so they are counted in so many groups of similar
            words. ``None`` counts the words themselves.
        max_words: A unary histogram keeps this many of its most frequent words, which bounds memory.
        part_words: Words of the appearance term.
        shape_words: Words of the limbs term.
        sample_clips: Training clips that give those words, and the scales of speeds, distances and scores.

    Example:
        >>> from action_mlp.encode import KMeansCodebook
        >>> words = Vocabulary(codebook=KMeansCodebook(words=100, samples=1000), source="tracks")
        >>> PatchGraph(vocabulary=words, detectors=PatchDetectors(), terms=["global", "layout"]).reads
        ('proposals', 'tracks', 'words')
    """

    per_class = True
    version = 2

    least_score: Tensor  # (detectors,), with `recall`
    top_speed: Tensor  # V of Eq. 7
    mean_distance: Tensor  # (channels,) B of Eq. 8
    response_mean: Tensor  # (2, detectors), for the maximum and the mean over key frames
    part_centres: Tensor  # (part_words at most, 144)
    shape_centres: Tensor  # (shape_words at most, 10)
    embedding_centre: Tensor  # (1, D)

    def __init__(
        self,
        *,
        vocabulary: Vocabulary,
        detectors: PatchDetectors,
        terms: Sequence[str] = TERMS[:5],
        threshold: float = -1.0,
        recall: float | None = None,
        overlap: int = 7,
        eta: int = 3,
        speed_power: float = 1.0,
        patch_words: int | None = None,
        max_words: int = 400,
        part_words: int = 64,
        shape_words: int = 128,
        sample_clips: int = 64,
    ) -> None:
        super().__init__(vocabulary=vocabulary)
        if isinstance(terms, str) or not terms:
            raise InputError(f"terms must list some of {', '.join(TERMS)}; got {terms!r}")
        for term in terms:
            require_choice("each of terms", term, TERMS)
            if "tracks" in _READS[term] and vocabulary.source != "tracks":
                raise InputError(
                    f"{term} needs words of tracks, not of {vocabulary.source}; use pipeline=midlevel"
                )
        require_positive(eta=eta, speed_power=speed_power, max_words=max_words, sample_clips=sample_clips)
        require_positive(part_words=part_words, shape_words=shape_words)
        if patch_words is not None:
            require_positive(patch_words=patch_words)
        if recall is not None and not 0 < recall <= 1:
            raise InputError(f"recall must be above 0 and at most 1, got {recall}")
        if overlap < 0:
            raise InputError(f"overlap must be 0 or more, got {overlap}")
        if "pair" in terms and detectors.per_class < 2:
            raise InputError("the pair term needs at least 2 detectors a class")
        if "pretrained" in terms and detectors.sees != "embedding":
            raise InputError(
                "the pretrained term needs pretrained proposals: use experiment=midlevel_pretrained"
            )
        self.detectors = detectors
        self.terms = list(terms)
        self.threshold = threshold
        self.recall = recall
        self.overlap = overlap
        self.eta = eta
        self.speed_power = speed_power
        self.patch_words = patch_words
        self.max_words = max_words
        self.part_words = part_words
        self.shape_words = shape_words
        self.sample_clips = sample_clips

    @property
    def annotators(self) -> list[Annotator]:
        return [stage for stage in super().annotators if stage.name in self.reads]

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(sorted(set(chain.from_iterable(_READS[term] for term in self.terms))))

    def fit(self, training: TrainingSet) -> None:
        by_class = sorted(range(len(training.clips)), key=training.labels.__getitem__)
        sample = [by_class[i] for i in spread(len(by_class), self.sample_clips).tolist()]

        def gathered(take: Callable[[list[Features]], Tensor], most: int) -> Tensor:
            """At most so many rows of each sampled clip; a row of ones if none has any."""
            parts = training.map(lambda i: take([training.clips[i]]), sample)
            rows = torch.cat([part[spread(len(part), most, part.device)] for part in parts])
            return rows if len(rows) else rows.new_ones(1, *rows.shape[1:])

        def clustered(points: Tensor, count: int) -> tuple[Tensor, Tensor]:
            return kmeans(points, count, torch.Generator().manual_seed(training.seed))

        if self.recall and "patches" in self.reads:
            self.register_buffer(
                "least_score", least_scores(training, self.detectors.candidate.shape, self.recall)
            )
        if self.patch_words:
            for channel, words in self.vocabulary.words.items():
                self.register_buffer(f"groups_{channel}", clustered(words, self.patch_words)[1].int())
        if "pair" in self.terms:
            speeds = gathered(self._speeds, SPEEDS_PER_CLIP).flatten()
            top = speeds.kthvalue(max(1, round(SPEED_QUANTILE * len(speeds)))).values
            self.register_buffer("top_speed", top.clamp(min=SMALLEST_SCALE))
            distances = gathered(self._distances, SPEEDS_PER_CLIP)
            self.register_buffer("mean_distance", distances.mean(0).clamp(min=SMALLEST_SCALE))
        if "response" in self.terms:
            count = self.detectors.candidate.numel()
            scores = gathered(lambda one: pooled_scores(one, count)[: len(one[0]["patches"])], 1)
            self.register_buffer("response_mean", scores.mean(0))
        if "appearance" in self.terms:
            parts = gathered(lambda one: detected_parts(one, self.fired(one))[1], POINTS_PER_CLIP)
            self.register_buffer("part_centres", clustered(parts, self.part_words)[0])
        if "limbs" in self.terms:
            shapes = gathered(lambda one: _shapes(TrackedProposals(one)), POINTS_PER_CLIP)
            self.register_buffer("shape_centres", clustered(shapes, self.shape_words)[0])
        if "pretrained" in self.terms:
            features = gathered(lambda one: detected(one, self.fired(one), "embedding")[1], POINTS_PER_CLIP)
            self.register_buffer("embedding_centre", features.mean(0, keepdim=True))

    def batch(self, clips: Sequence[Features]) -> Encoded:
        def values(one: Features) -> int:
            words = sum(self._word_counts().values())
            return (
                self.detectors.candidate.numel() * (len(one["tracks"]) + words)
                if "unary" in self.terms
                else 0
            )

        return Encoded.concat([Encoded.of_clips(self._blocks(some)) for some in affordable(clips, values)])

    def fired(self, clips: Sequence[Features]) -> FeatureSet:
        """The detections that count as patches, :func:`joined`."""
        patches = joined(clips, "patches", "score", "detector", "proposal", "box")
        score, detector = patches.columns["score"], patches.columns["detector"]
        fires = score > self.threshold
        if self.recall:
            fires &= score >= self.least_score[detector]
        return patches[fires.nonzero()[:, 0]]

    def edges(self, batch: TrackedProposals, ends: Tensor) -> Iterator[tuple[KeyFrames, Edges]]:
        """The edges among the ``(2, pairs)`` detectors, for a few key frames at a time."""
        words = list(self._words(batch.clips).values())
        for keys, chosen in self._patches(batch):
            yield keys, edges_of(keys, chosen, ends, batch.tracks, words, self.overlap)

    def _blocks(self, clips: Sequence[Features]) -> list[Block]:
        blocks = self.histograms(clips) if "global" in self.terms else []
        if "unary" in self.terms:
            blocks += self._unary(TrackedProposals(clips))
        if "pair" in self.terms:
            blocks += self._pair(TrackedProposals(clips))
        if "response" in self.terms:
            blocks += self._response(clips)
        if "appearance" in self.terms:
            parts = detected_parts(clips, self.fired(clips))
            blocks.append(Block("appearance/hog", residuals(*parts, self.part_centres, len(clips))))
        if "layout" in self.terms or "limbs" in self.terms:
            blocks += self._placed(TrackedProposals(clips))
        if "pretrained" in self.terms:
            features = detected(clips, self.fired(clips), "embedding")
            blocks.append(Block("pretrained/mean", residuals(*features, self.embedding_centre, len(clips))))
        return blocks

    def _word_counts(self) -> dict[str, int]:
        return {
            name: min(len(words), self.patch_words or len(words))
            for name, words in self.vocabulary.words.items()
        }

    def _words(self, clips: Sequence[Features]) -> dict[str, tuple[Tensor, int]]:
        """For each channel, every track's word as patches count it, and the number of those."""
        counts = self._word_counts()
        words = joined(clips, "words", *counts).columns
        return {
            name: (
                (self.get_buffer(f"groups_{name}")[words[name]] if self.patch_words else words[name]).long(),
                n,
            )
            for name, n in counts.items()
        }

    def _patches(self, batch: TrackedProposals) -> Iterator[tuple[KeyFrames, Tensor]]:
        fired, count = self.fired(batch.clips), self.detectors.candidate.numel()
        return (
            (keys, chosen_patches(keys, fired, batch.proposals, count)) for keys in batch.key_frames(count)
        )

    def _unary(self, batch: TrackedProposals) -> list[Block]:
        (classes, slots), clip = self.detectors.candidate.shape, batch.tracks.columns["clip"]
        member = batch.tracks.path.new_zeros(len(clip), classes * slots)
        for keys, chosen in self._patches(batch):
            member.index_add_(0, keys.track.flatten(), tracks_of_patches(keys, chosen).flatten(0, 1))
        member, words = member.sign_(), self._words(batch.clips).values()  # a track counts once
        counts = (histograms(clip, word, member, len(batch.clips), size) for word, size in words)
        shares = torch.cat(
            [F.normalize(_most_frequent(c, self.max_words), p=1, dim=2).half() for c in counts], 2
        )
        rows = shares.view(len(shares), classes, -1).unbind(1)
        thin = any(size > self.max_words for _, size in words)
        return [
            Block(f"unary/{c}", SparseRows.from_dense(row) if thin else row, c) for c, row in enumerate(rows)
        ]

    def _class_edges(self, batch: TrackedProposals) -> Iterator[tuple[KeyFrames, Edges]]:
        (classes, slots), device = self.detectors.candidate.shape, self.detectors.candidate.device
        within = torch.triu_indices(slots, slots, 1, device=device)
        return self.edges(
            batch, (within[:, None] + slots * torch.arange(classes, device=device)[:, None]).flatten(1)
        )

    def _speeds(self, clips: Sequence[Features]) -> Tensor:
        batch = TrackedProposals(clips)
        found = (e.speed[e.link][e.shared[e.link]].abs() for _, e in self._class_edges(batch))
        return torch.cat([batch.tracks.xy[:0], *found])

    def _distances(self, clips: Sequence[Features]) -> Tensor:
        batch = TrackedProposals(clips)
        none = batch.tracks.xy.new_zeros(0, len(self.vocabulary.words))
        return torch.cat([none, *(e.distance[e.link] for _, e in self._class_edges(batch))])

    def _pair(self, batch: TrackedProposals) -> list[Block]:
        (classes, slots), clips = self.detectors.candidate.shape, len(batch.clips)
        count, width = classes * slots * (slots - 1) // 2, 2 * (2 * self.eta + 3) + len(self.mean_distance)
        total = self.mean_distance.new_zeros(clips * count, width)
        for keys, edges in self._class_edges(batch):
            bins = speed_bins(edges.speed, self.top_speed, self.eta, self.speed_power).flatten(2)
            moves = (F.normalize(edges.shared.float(), p=1)[..., None] * bins).sum(1)
            values = torch.cat([moves, motion_consistency(edges.distance, self.mean_distance)], dim=1)
            total.index_add_(0, keys.clip[edges.key] * count + edges.pair, values[edges.link])
        patches = joined(batch.clips, "patches").columns
        new_frame = patches["moment"].diff(prepend=patches["moment"][:1] - 1).sign().float()
        frames = total.new_zeros(clips).index_add_(0, patches["clip"], new_frame).clamp(min=1)
        rows = (total.view(clips, classes, -1) / frames[:, None, None]).half().unbind(1)
        return [Block(f"pair/{label}", row, label) for label, row in enumerate(rows)]

    def _response(self, clips: Sequence[Features]) -> list[Block]:
        # Each detector has its own offset, and all scores rise together with the number of proposals.
        # They are not divided by their spread, which would make a useless detector as loud as a good one.
        filled = self.detectors.candidate.flatten() >= 0
        scores = pooled_scores(clips, len(filled))
        excess = (scores - self.response_mean) * scores.any((1, 2), keepdim=True)
        common = (excess * filled).sum(2, keepdim=True) / filled.sum().clamp(min=1)
        greatest, mean = ((excess - common).relu() * filled).unbind(1)
        return [Block("response/max", greatest), Block("response/mean", mean)]

    def _placed(self, batch: TrackedProposals) -> list[Block]:
        cells, words = places(batch), {}
        if "layout" in self.terms:
            words = {f"layout/{name}": counted for name, counted in self._words(batch.clips).items()}
        if "limbs" in self.terms:
            shapes = own_shapes(batch.tracks, cells.sum(1))
            words["limbs/shape"] = nearest_word(shapes, self.shape_centres), len(self.shape_centres)
        clip, clips = batch.tracks.columns["clip"], len(batch.clips)
        counts = {name: histograms(clip, word, cells, clips, size) for name, (word, size) in words.items()}
        return [Block(name, F.normalize(values.flatten(1), p=1)) for name, values in counts.items()]


def _shapes(batch: TrackedProposals) -> Tensor:
    return own_shapes(batch.tracks, places(batch).sum(1))


def _most_frequent(counts: Tensor, keep: int) -> Tensor:
    """Zero all but the ``keep`` largest whole counts along the last axis. The lower word wins a tie."""
    size = counts.shape[-1]
    if size > keep:
        counts = counts.contiguous()
        crowded = (counts.count_nonzero(-1) > keep).nonzero(as_tuple=True)
        rank = counts[crowded].long() * size - torch.arange(size, device=counts.device)
        counts[crowded] *= rank >= rank.topk(keep, sorted=False).values.amin(1, keepdim=True)
    return counts
