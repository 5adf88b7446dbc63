"""The linear multiclass max-margin model of method B's Eq. 11."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from action_mlp._util.errors import InputError, require_positive
from action_mlp._util.threads import map_threads, single_threaded
from action_mlp.classify.base import Classifier
from action_mlp.classify.terms import (
    blocks_in_use,
    class_count,
    mean_of_filled,
    require_weights,
    term_weight,
    terms_of_class,
    viewers,
)
from action_mlp.core.encoded import Block, Encoded
from action_mlp.core.sparse import Matrix, SparseRows, linear_kernel, mix_rows, stored, times
from action_mlp.ops.learning.least_squares import balance


class MaxMargin(Classifier):
    """Each clip's own class must beat every other by 1. A class sees the unowned blocks and its own.

    Args:
        cost: C of Eq. 11.
        weights: The weight of each term, by name; 0 switches it off. A term left out weighs 1.
        power: Values are raised to this, keeping their sign. 0.5 suits histograms; 1 is the paper's.
        balanced: Whether every class has the same total cost.
        tolerance: Training stops when the objective is proved to be within this share of its minimum.
        max_steps: Or after this many steps.

    Example:
        >>> rows = torch.tensor([[0.9, 0.1], [0.8, 0.2], [0.2, 0.8], [0.0, 1.0]])
        >>> encoded, classifier = Encoded.of_clips([Block("global/hog", rows)]), MaxMargin()
        >>> classifier.fit(encoded, labels=torch.tensor([1, 1, 0, 0]))
        >>> classifier(encoded).argmax(1).tolist()
        [1, 1, 0, 0]
    """

    takes_per_class = True
    version = 3

    bias: Tensor  # (classes,); ``weight_<i>`` is (width, classes), or (width, 1) if block i has an owner

    def __init__(
        self,
        *,
        cost: float = 10.0,
        weights: dict[str, float] | None = None,
        power: float = 0.5,
        balanced: bool = True,
        tolerance: float = 0.01,
        max_steps: int = 3000,
    ) -> None:
        super().__init__()
        require_positive(cost=cost, power=power, tolerance=tolerance, max_steps=max_steps)
        require_weights(weights)
        self.cost = cost
        self.weights = weights
        self.power = power
        self.balanced = balanced
        self.tolerance = tolerance
        self.max_steps = max_steps

    def fit(
        self,
        encoded: Encoded,
        labels: Tensor,
        *,
        groups: Sequence[int] | None = None,
        seed: int = 0,
        workers: int = 1,
    ) -> None:
        from action_mlp.classify.max_margin_training import solve

        blocks, classes = blocks_in_use(encoded.per_clip(), self.weights), class_count(labels)
        labels = labels.to(encoded.clip.device)

        def kernel_of(i: int) -> Tensor:
            kernel = linear_kernel(self._values(blocks[i]))
            if not kernel.isfinite().all():
                raise InputError(f"{blocks[i].name} has values that are not finite")
            return kernel

        unowned = [i for i, block in blocks.items() if block.owner is None]
        shared = dict(zip(unowned, map_threads(kernel_of, unowned, workers), strict=True))
        gain = torch.zeros(len(encoded.blocks), classes, device=labels.device)
        # They start at 1: the bias is the weight of a constant component.
        grams = gain.new_ones(classes if len(unowned) < len(blocks) else 1, len(labels), len(labels))

        def add_terms(label: int) -> None:
            for term, members in terms_of_class(blocks, label).items():
                kernel = torch.stack([shared[i] if i in shared else kernel_of(i) for i in members]).sum(0)
                gain[members, label] = term_weight(self.weights, term) / mean_of_filled(kernel.diagonal())
                if label < len(grams):
                    grams[label] += gain[members[0], label] * kernel

        map_threads(add_terms, range(classes), workers)
        shares = balance(labels).float()
        costs = self.cost * (shares if self.balanced else torch.ones_like(shares))
        with single_threaded():
            dual = solve(grams, labels, costs, self.tolerance, self.max_steps)
            self._buffers.clear()
            self.register_buffer("bias", dual.sum(1))
            for i, block in blocks.items():
                weight = mix_rows((gain[i, :, None] * dual)[viewers(block)], self._values(block))
                self.register_buffer(f"weight_{i}", weight.T.clone(memory_format=torch.contiguous_format))

    def forward(self, encoded: Encoded) -> Tensor:
        scores = self.bias.repeat(encoded.clip_count, 1)
        for i, block in blocks_in_use(encoded.per_clip(), self.weights).items():
            scores[:, viewers(block)] += times(self._values(block), self.get_buffer(f"weight_{i}"))
        return scores

    def _values(self, block: Block) -> Matrix:
        values = stored(block.values).detach().float()
        values = values.abs().pow(self.power).copysign(values)
        return replace(block.values, values=values) if isinstance(block.values, SparseRows) else values
