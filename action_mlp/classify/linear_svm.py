"""A linear SVM that weighs its terms, and calibrates itself, on held-out groups of its training clips."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import reduce
from operator import add

import torch
from torch import Tensor

from action_mlp.classify.base import Classifier
from action_mlp.classify.calibration import calibrate, held_out_loss
from action_mlp.classify.terms import blocks_in_use, class_count, require_weights
from action_mlp.encoded import Block, Encoded
from action_mlp.errors import InputError, require_positive
from action_mlp.ops.least_squares import balance, least_squares_svm
from action_mlp.ops.sampling import fair_shares, spread
from action_mlp.ops.sparse import times
from action_mlp.threads import map_threads

MAX_CLIPS = 20_000  # memory grows with the square
_LOWER_WEIGHTS = (0.5, 0.25, 0.1)  # than 1, to try for each term
_CHOOSING_CLIPS = 800
_CHANCE = 1.0  # a weight must gain this much log likelihood, over all clips, to be believed


class LinearSVM(Classifier):
    """One-vs-all least-squares SVMs, with balanced classes. Scores are probabilities.

    Args:
        cost: The SVM's C.
        weights: Fixed weights of some terms, by name; 0 switches a term off. The others are chosen.
    """

    gives_probabilities = True

    slopes: Tensor  # (width, classes); the logits are the encoding's product with these, plus
    bias: Tensor  # (classes,)
    term_weights: Tensor  # (terms,) in the order of the blocks

    def __init__(self, *, cost: float = 20.0, weights: dict[str, float] | None = None) -> None:
        super().__init__()
        require_positive(cost=cost)
        require_weights(weights)
        self.cost = cost
        self.weights = weights

    def fit(
        self,
        encoded: Encoded,
        labels: Tensor,
        *,
        groups: Sequence[int] | None = None,
        seed: int = 0,
        workers: int = 1,
    ) -> None:
        blocks = encoded.per_clip()
        self._check(blocks, labels)
        terms = {block.term: [other for other in blocks if other.term == block.term] for block in blocks}
        grams = dict(zip(terms, map_threads(_gram, terms.values(), workers), strict=True))
        sizes = {term: _spread(gram) for term, gram in grams.items()}
        folds = inner_folds(labels.tolist(), range(len(labels)) if groups is None else groups)

        def solve(
            weights: dict[str, float], clips: Tensor
        ) -> tuple[dict[str, float], Tensor, Tensor, Tensor]:
            gains = {term: weight / sum(weights.values()) / sizes[term] for term, weight in weights.items()}
            gram = reduce(add, (gain * grams[term][clips[:, None], clips] for term, gain in gains.items()))
            own, own_folds = labels[clips], [folds[i] for i in clips.tolist()]
            dual, scores = least_squares_svm(gram, own, self.cost * balance(own), own_folds)
            fair = own.new_tensor(_class_is_elsewhere(own.tolist(), own_folds), dtype=torch.bool)
            return gains, dual, scores[fair], own[fair]

        few = _balanced_sample(labels, _CHOOSING_CLIPS)
        weights = dict.fromkeys(terms, 1.0) | (self.weights or {})
        free = [term for term in terms if term not in (self.weights or {})] if len(terms) > 1 else []
        best = held_out_loss(*solve(weights, few)[2:])
        for term in free:
            trials = [weights | {term: weight} for weight in _LOWER_WEIGHTS]
            losses = [held_out_loss(*solve(trial, few)[2:]) for trial in trials]
            if min(losses) < best - _CHANCE / len(few):
                weights, best = trials[losses.index(min(losses))], min(losses)

        gains, dual, *held_out = solve(weights, torch.arange(len(labels), device=labels.device))
        gain, offsets = calibrate(*held_out)
        slopes = [gains[b.term] * gain * (b.values.to_dense().double().T @ dual) for b in blocks]
        self.register_buffer("slopes", torch.cat(slopes).float())
        self.register_buffer("bias", (gain * dual.sum(0) + offsets).float())
        self.register_buffer("term_weights", self.bias.new_tensor([weights[term] for term in terms]))

    def forward(self, encoded: Encoded) -> Tensor:
        blocks = encoded.per_clip()
        widths = [block.values.shape[1] for block in blocks]
        if sum(widths) != len(self.slopes):
            raise InputError(f"the SVM was fitted on {len(self.slopes)} values a clip, got {sum(widths)}")
        parts = (times(b.values, slopes) for b, slopes in zip(blocks, self.slopes.split(widths), strict=True))
        return sum(parts, self.bias).softmax(1)

    def _check(self, blocks: Sequence[Block], labels: Tensor) -> None:
        class_count(labels)
        blocks_in_use(blocks, self.weights)
        terms = sorted({block.term for block in blocks})
        if unknown := sorted(set(self.weights or ()) - set(terms)):
            raise InputError(f"weights names {unknown[0]!r}, but the encoder gives: {', '.join(terms)}")
        if len(labels) > MAX_CLIPS:
            raise InputError(
                f"the linear SVM takes at most {MAX_CLIPS:,} training clips, got {len(labels):,}"
            )


def inner_folds(labels: Sequence[int], groups: Sequence[int]) -> list[int]:
    """Each group is a fold. A class that lies in one group can only be held out clip by clip."""
    shared = _class_is_elsewhere(labels, groups)
    return [group if shared[i] else -1 - i for i, group in enumerate(groups)]


def _class_is_elsewhere(labels: Sequence[int], folds: Sequence[int]) -> list[bool]:
    """For each clip, whether its class is in another fold too."""
    fold_count = Counter(label for label, _ in set(zip(labels, folds, strict=True)))
    return [fold_count[label] > 1 for label in labels]


def _balanced_sample(labels: Tensor, total: int) -> Tensor:
    members = defaultdict(list)
    for clip, label in enumerate(labels.tolist()):
        members[label].append(clip)
    shares = fair_shares([len(clips) for clips in members.values()], max(total, 4 * len(members)))
    chosen = zip(members.values(), shares, strict=True)
    return labels.new_tensor(
        [clips[i] for clips, share in chosen for i in spread(len(clips), share).tolist()]
    )


def _gram(blocks: Sequence[Block]) -> Tensor:
    first, *others = (block.values for block in blocks)
    gram = _products(first.to_dense().float()).double()
    for values in others:
        gram += _products(values.to_dense().float())
    return gram


def _products(rows: Tensor) -> Tensor:
    if rows.is_cpu:  # NumPy sees the symmetry, and does half the work
        array = rows.numpy()
        return torch.from_numpy(array @ array.T)
    return rows @ rows.T


def _spread(gram: Tensor) -> float:
    """The mean squared distance from the mean, so that what all clips share does not count."""
    size = float(gram.diagonal().mean())
    return max(size - float(gram.mean()), 1e-3 * size) or 1.0
