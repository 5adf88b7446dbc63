"""A linear SVM that weighs its terms, and calibrates itself, on held-out groups of its training clips."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from action_mlp._util.errors import InputError, require_positive
from action_mlp._util.threads import map_threads
from action_mlp.classify.base import Classifier
from action_mlp.classify.calibration import calibrate, held_out_loss
from action_mlp.classify.places import SAME_PLACE, class_sameness, does_nearly_as_well
from action_mlp.classify.terms import blocks_in_use, class_count, require_weights
from action_mlp.core.encoded import Block, Encoded
from action_mlp.core.sparse import times
from action_mlp.ops.learning.least_squares import balance, least_squares_svm

log = logging.getLogger(__name__)

_LOWER_WEIGHTS = (0.5, 0.25, 0.1)  # than 1, to try for each term
_CHANCE = 1.0  # a weight must gain this much log likelihood, over all clips, to be believed


class _Solved(NamedTuple):
    """One term's SVM."""

    dual: Tensor  # (N, classes); the slopes are its product with the clips
    bias: Tensor  # (classes,)
    held_out: Tensor  # the scores of the clips whose class outlives their fold
    sameness: float  # see class_sameness; 0 unless the term is the one that tells scenes apart


class _Mix(NamedTuple):
    """The terms' SVMs on some of the blocks, and their weighted mean."""

    blocks: set[str]
    solved: dict[str, _Solved]
    weights: dict[str, float]
    held_out: Tensor


class LinearSVM(Classifier):
    """One-vs-all least-squares SVMs, with balanced classes. The logits are calibrated.

    Each term has its own SVMs, so that one which fits the training clips easily cannot crowd out the rest.

    Args:
        cost: The SVM's C.
        costs: The C of some terms, by name. One with few values a clip overfits sooner, and wants less.
        weights: Fixed weights of some terms, by name; 0 switches a term off. The others are chosen.
        scene: The terms, and blocks of other terms, that can show the scene. If the first shows that each
            class has its own, all are left out, provided that the rest does nearly as well.

    Example:
        >>> encoded = Encoded((Block("motion/a", torch.eye(2).repeat(3, 1)),), torch.arange(6))
        >>> svm = LinearSVM()
        >>> svm.fit(encoded, torch.tensor([0, 1] * 3))
        >>> svm(encoded).argmax(1).tolist()
        [0, 1, 0, 1, 0, 1]
    """

    gives_probabilities = True
    max_clips = 20_000  # memory grows with the square

    slopes: Tensor  # (width, classes); the logits are the encoding's product with these, plus
    bias: Tensor  # (classes,)
    term_weights: Tensor  # (terms,) in the order of the blocks

    def __init__(
        self,
        *,
        cost: float = 20.0,
        costs: dict[str, float] | None = None,
        weights: dict[str, float] | None = None,
        scene: Sequence[str] = (),
    ) -> None:
        super().__init__()
        require_positive(cost=cost, **{f"the cost of {term}": own for term, own in (costs or {}).items()})
        require_weights(weights)
        self.cost = cost
        self.costs = costs
        self.weights = weights
        self.scene = list(scene)

    @property
    def differentiable(self) -> bool:
        return True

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
        device, labels = labels.device, labels.cpu()  # not every device has double precision
        folds = inner_folds(labels.tolist(), range(len(labels)) if groups is None else groups)
        fair = torch.tensor(_class_is_elsewhere(labels.tolist(), folds), device=labels.device)
        terms = list(dict.fromkeys(block.term for block in blocks))

        def solve(used: Sequence[Block]) -> _Solved:
            gram = _gram(used)
            size = _spread(gram)
            sameness = class_sameness(gram, labels, folds) if used[0].term in self.scene[:1] else 0.0
            cost = (self.costs or {}).get(used[0].term, self.cost)
            dual, scores = least_squares_svm(gram.div_(size), labels, cost * balance(labels), folds)
            return _Solved(dual / size, dual.sum(0), scores[fair], sameness)

        def mixed(used: Sequence[Block]) -> _Mix:
            own = {term: parts for term in terms if (parts := [b for b in used if b.term == term])}
            solved = dict(zip(own, map_threads(solve, own.values(), workers), strict=True))
            held_out = torch.stack([one.held_out for one in solved.values()], dim=2)
            weights = self._chosen_weights(list(own), held_out, labels[fair])
            by_term = dict(zip(own, weights.tolist(), strict=True))
            return _Mix({b.name for b in used}, solved, by_term, held_out @ weights / weights.sum())

        mix = mixed(blocks)
        others = [b for b in blocks if not {b.term, b.name} & set(self.scene)]
        if self._may_be_places(mix) and any((self.weights or {}).get(b.term, 1) for b in others):
            without = mixed(others)
            if does_nearly_as_well(without.held_out, mix.held_out, labels[fair]):
                log.info("The classes differ in their scene, and also without it, so the model ignores it")
                mix = without
        gain, offsets = calibrate(mix.held_out, labels[fair])
        self.held_out = (gain * mix.held_out + offsets).float().to(device), labels[fair].to(device)
        gains = {term: gain * weight / sum(mix.weights.values()) for term, weight in mix.weights.items()}

        def slopes(block: Block) -> Tensor:
            if block.name not in mix.blocks:
                return offsets.new_zeros(block.values.shape[1], len(offsets))
            values = block.values.to_dense().cpu().double()
            return values.T @ (gains[block.term] * mix.solved[block.term].dual)

        learnt = {
            "slopes": torch.cat([slopes(block) for block in blocks]),
            "bias": sum((gains[term] * one.bias for term, one in mix.solved.items()), offsets),
            "term_weights": offsets.new_tensor([mix.weights.get(term, 0.0) for term in terms]),
        }
        self.restore({name: values.float().to(device) for name, values in learnt.items()})

    def forward(self, encoded: Encoded) -> Tensor:
        blocks = encoded.per_clip()
        widths = [block.values.shape[1] for block in blocks]
        if sum(widths) != len(self.slopes):
            raise InputError(f"the SVM was fitted on {len(self.slopes)} values a clip, got {sum(widths)}")
        parts = (times(b.values, slopes) for b, slopes in zip(blocks, self.slopes.split(widths), strict=True))
        return sum(parts, self.bias)

    def _may_be_places(self, mix: _Mix) -> bool:
        """A weight that the user has fixed stays."""
        fixed = self.weights or {}
        if any(fixed.get(term) for term in self.scene):
            return False
        return any(one.sameness > SAME_PLACE for one in mix.solved.values())

    def _chosen_weights(self, terms: Sequence[str], held_out: Tensor, labels: Tensor) -> Tensor:
        """Lower each free term's weight in turn, if its ``(N, classes, terms)`` scores speak for that."""
        fixed = self.weights or {}
        weights = held_out.new_tensor([fixed.get(term, 1.0) for term in terms])
        free = [at for at, term in enumerate(terms) if term not in fixed and len(terms) > 1]
        best, guessing = (
            held_out_loss(held_out @ weights / weights.sum(), labels),
            math.log(held_out.shape[1]),
        )
        for at in free:
            trials = weights.repeat(len(_LOWER_WEIGHTS), 1)
            trials[:, at] = weights.new_tensor(_LOWER_WEIGHTS)
            losses = [held_out_loss(held_out @ trial / trial.sum(), labels) for trial in trials]
            least, pick = min(best, *losses), None
            if terms[at] in self.scene[:1] and len(labels) * (guessing - losses[-1]) > _CHANCE:
                # The rest has something to say, so the scene gets the least weight that does no clear harm.
                harmless = [i for i, loss in enumerate(losses) if len(labels) * (loss - least) < _CHANCE / 2]
                pick = max(harmless, default=None)
            elif len(labels) * (best - least) > _CHANCE:
                pick = losses.index(least)
            if pick is not None:
                weights, best = trials[pick], losses[pick]
        if len(terms) > 2:  # several weak terms hide each other, so that lowering just one gains nothing
            leaders = [at for at in free if terms[at] not in self.scene[:1]]
            weights = _with_a_leader(weights, leaders, held_out, labels)
        return weights

    def _check(self, blocks: Sequence[Block], labels: Tensor) -> None:
        class_count(labels)
        blocks_in_use(blocks, self.weights)
        terms = sorted({block.term for block in blocks})
        if unknown := sorted(set(self.weights or ()) - set(terms)):
            raise InputError(f"weights names {unknown[0]!r}, but the encoder gives: {', '.join(terms)}")


def _with_a_leader(weights: Tensor, leaders: Sequence[int], held_out: Tensor, labels: Tensor) -> Tensor:
    """Raise the weight of one of these terms, if that clearly helps."""
    alone = torch.eye(len(weights)).to(weights)
    trials = [weights / low ** alone[at] for at in leaders for low in _LOWER_WEIGHTS]
    best, *losses = (held_out_loss(held_out @ trial / trial.sum(), labels) for trial in (weights, *trials))
    least = min(losses, default=best)
    return trials[losses.index(least)] if len(labels) * (best - least) > _CHANCE else weights


def inner_folds(labels: Sequence[int], groups: Sequence[int]) -> list[int]:
    """Each group is a fold. A class that lies in one group can only be held out clip by clip."""
    shared = _class_is_elsewhere(labels, groups)
    return [group if shared[i] else -1 - i for i, group in enumerate(groups)]


def _class_is_elsewhere(labels: Sequence[int], folds: Sequence[int]) -> list[bool]:
    """For each clip, whether its class is in another fold too."""
    fold_count = Counter(label for label, _ in set(zip(labels, folds, strict=True)))
    return [fold_count[label] > 1 for label in labels]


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
    return (rows @ rows.T).cpu()


def _spread(gram: Tensor) -> float:
    """The mean squared distance from the mean, so that what all clips share does not count."""
    size = float(gram.diagonal().mean())
    return max(size - float(gram.mean()), 1e-3 * size) or 1.0
