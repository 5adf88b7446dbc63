"""One-vs-all SVMs on a weighted sum of χ² kernels (method B, Eq. 10)."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from action_mlp._util.errors import InputError, require_choice, require_positive
from action_mlp._util.threads import map_threads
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
from action_mlp.core.sparse import Matrix, SparseRows, linear_kernel, mix_rows, row_sums, stored, times
from action_mlp.ops.learning.chi2 import additive_chi2, chi2_distance, chi2_maps

_SPARSE_FIELDS = ("counts", "columns", "values")
_ROUNDING = 1e-5  # differences between clips below this share of their size are rounding errors


class Chi2SVM(Classifier):
    """Scores are decision values. A class sees the unowned blocks and its own.

    Args:
        kernel: ``additive`` sums Σ 2ab / (a + b) over a term's blocks. ``exponential`` is exp(-gamma d),
            where d averages the blocks' χ² distances, each divided by its training mean.
        cost: The SVM's C.
        weights: The weight of each term, by name; 0 switches it off. A term left out weighs 1.
        scaling: What each term's kernel is divided by: its mean training ``diagonal``, or its
            ``spread``, the same after centring, which ignores what all clips have in common.
        fusion: ``kernels`` trains one SVM a class, on the weighted sum of the terms' kernels. ``scores``
            trains one a term and averages their decision values by the weights, so that a term which
            looks better on the training clips than it is cannot crowd the others out.
        gamma: See ``kernel``.
        balanced: Whether a class weighs as much as all the others together.
        mapped: Approximate the additive kernel by a map of three values for each. The model is then a list
            of weights, not of training clips, and neither its size nor its speed depends on their number.

    Example:
        >>> rows = torch.tensor([[0.9, 0.1], [0.8, 0.2], [0.2, 0.8], [0.0, 1.0]])
        >>> encoded, classifier = Encoded.of_clips([Block("global/hog", rows)]), Chi2SVM()
        >>> classifier.fit(encoded, labels=torch.tensor([1, 1, 0, 0]))
        >>> classifier(encoded).argmax(1).tolist()
        [1, 1, 0, 0]
    """

    takes_signed = False
    takes_per_class = True
    version = 3

    dual: Tensor  # (classes, terms, support clips), with each term's weight and scale folded in
    bias: Tensor  # (classes,)
    rate: Tensor  # (blocks,): the factor of a block's distances

    def __init__(
        self,
        *,
        kernel: str = "additive",
        cost: float = 10.0,
        weights: dict[str, float] | None = None,
        scaling: str = "diagonal",
        fusion: str = "scores",
        gamma: float = 1.0,
        balanced: bool = True,
        mapped: bool = False,
    ) -> None:
        super().__init__()
        require_choice("kernel", kernel, ("additive", "exponential"))
        require_choice("scaling", scaling, ("diagonal", "spread"))
        require_choice("fusion", fusion, ("kernels", "scores"))
        require_positive(cost=cost, gamma=gamma)
        require_weights(weights)
        self.kernel = kernel
        self.cost = cost
        self.weights = weights
        self.scaling = scaling
        self.fusion = fusion
        self.gamma = gamma
        self.balanced = balanced
        self.mapped = mapped

    @property
    def _is_linear(self) -> bool:
        return self.mapped and self.kernel == "additive"

    def fit(
        self,
        encoded: Encoded,
        labels: Tensor,
        *,
        groups: Sequence[int] | None = None,
        seed: int = 0,
        workers: int = 1,
    ) -> None:
        blocks, classes, device = self._blocks(encoded), class_count(labels), encoded.clip.device
        self._buffers.clear()
        self.register_buffer("rate", torch.ones(len(encoded.blocks), device=device))
        self.register_buffer("bias", torch.zeros(classes, device=device))
        dual = torch.zeros(
            classes, len({block.term for block in blocks.values()}), len(labels), device=device
        )

        def table_of(i: int) -> Tensor:
            if self._is_linear:
                return torch.stack([linear_kernel(part) for part in chi2_maps(blocks[i].values)]).sum(0)
            table = self._compare(blocks[i].values)
            if self.kernel == "exponential":
                mean = float(table.sum()) / (len(table) * (len(table) - 1))
                if mean > _ROUNDING * mean_of_filled(row_sums(blocks[i].values)):
                    self.rate[i] = 1 / mean
            return table

        unowned = [i for i, block in blocks.items() if block.owner is None]
        shared = dict(zip(unowned, map_threads(table_of, unowned, workers), strict=True))

        def train(label: int) -> None:
            terms = terms_of_class(blocks, label)
            weights = [term_weight(self.weights, term) for term in terms]
            kernels = [
                self._term_kernel({i: shared[i] if i in shared else table_of(i) for i in members})
                for members in terms.values()
            ]
            gains = [1 / self._size(kernel) for kernel in kernels]
            if self.fusion == "kernels":
                gram = dual.new_zeros(len(labels), len(labels))
                for kernel, gain, weight in zip(kernels, gains, weights, strict=True):
                    gram.add_(kernel, alpha=gain * weight)
                coefficients, self.bias[label] = self._solve(gram, labels == label)
                for t, (gain, weight) in enumerate(zip(gains, weights, strict=True)):
                    dual[label, t] = gain * weight * coefficients
            else:
                for t, (kernel, gain, weight) in enumerate(zip(kernels, gains, weights, strict=True)):
                    coefficients, bias = self._solve(gain * kernel, labels == label)
                    dual[label, t] = gain * weight / sum(weights) * coefficients
                    self.bias[label] += weight / sum(weights) * bias

        map_threads(train, range(classes), workers)
        if self._is_linear:
            self._keep_weights(blocks, dual)
            return
        supports = (dual != 0).any(1)
        self.register_buffer("dual", dual[..., supports.any(0)].contiguous())
        for i, block in blocks.items():
            self._keep(i, block.values[supports.any(0) if block.owner is None else supports[block.owner]])

    def forward(self, encoded: Encoded) -> Tensor:
        if len(encoded.blocks) != len(self.rate):
            raise InputError(f"the SVM was fitted on {len(self.rate)} blocks, got {len(encoded.blocks)}")
        blocks = self._blocks(encoded)
        scores = self.bias.repeat(encoded.clip_count, 1)
        if self._is_linear:
            for i, block in blocks.items():
                for part, weight in zip(chi2_maps(block.values), self.get_buffer(f"weight_{i}"), strict=True):
                    scores[:, viewers(block)] += times(part, weight)
            return scores
        tables = {i: self._compare(block.values, self._kept(i, block)) for i, block in blocks.items()}
        for label, dual in enumerate(self.dual):
            own = (dual != 0).any(0).nonzero()[:, 0]
            for t, members in enumerate(terms_of_class(blocks, label).values()):
                seen = {i: tables[i][:, own] if blocks[i].owner is None else tables[i] for i in members}
                # In float64: large coefficients of both signs nearly cancel.
                scores[:, label] += self._term_kernel(seen).double() @ dual[t, own].double()
        return scores

    def _solve(self, gram: Tensor, positive: Tensor) -> tuple[Tensor, float]:
        """Each clip's signed coefficient, and the bias."""
        from sklearn.svm import SVC

        if gram.min() == gram.max():  # an empty term: any bias from -1 to 1 would be optimal
            return gram.new_zeros(len(gram)), 0.0
        balance = "balanced" if self.balanced else None
        svm = SVC(kernel="precomputed", C=self.cost, class_weight=balance, random_state=0)
        svm.fit(gram.cpu().double().numpy(), positive.cpu().numpy())
        coefficients = gram.new_zeros(len(gram))
        coefficients[svm.support_.tolist()] = gram.new_tensor(svm.dual_coef_[0])
        return coefficients, float(svm.intercept_[0])

    def _blocks(self, encoded: Encoded) -> dict[int, Block]:
        blocks = blocks_in_use(encoded.per_clip(), self.weights)
        filled = [block for block in blocks.values() if stored(block.values).numel()]
        ends = [end.float() for block in filled for end in stored(block.values).detach().aminmax()]
        for i, end in enumerate(torch.stack(ends).tolist() if ends else ()):
            if not 0 <= end < torch.inf:
                raise InputError(
                    f"the χ² kernel needs finite values of 0 or more; {filled[i // 2].name} has others"
                )
        return blocks

    def _compare(self, rows: Matrix, others: Matrix | None = None) -> Tensor:
        """One block's kernel values, or its distances if the kernel is exponential."""
        kernel = additive_chi2(rows, others)
        if self.kernel == "additive":
            return kernel
        return chi2_distance(kernel, row_sums(rows), row_sums(rows if others is None else others))

    def _term_kernel(self, tables: Mapping[int, Tensor]) -> Tensor:
        total = torch.zeros_like(next(iter(tables.values())))
        for i, table in tables.items():
            total.addcmul_(table, self.rate[i])
        return total if self.kernel == "additive" else total.mul_(-self.gamma / len(tables)).exp_()

    def _size(self, kernel: Tensor) -> float:
        size = mean_of_filled(kernel.diagonal())
        if self.scaling == "diagonal":
            return size
        filled = kernel.diagonal() > 0
        spread = size - float(kernel[filled].sum()) / max(1, len(kernel) * int(filled.sum()))
        return spread if spread > _ROUNDING * size else size

    def _keep_weights(self, blocks: Mapping[int, Block], dual: Tensor) -> None:
        """``weight_<i>`` is ``(3, width, the classes that see block i)``."""
        shares = {i: torch.zeros_like(dual[:, 0]) for i in blocks}
        for label, own in enumerate(dual):
            for members, coefficients in zip(terms_of_class(blocks, label).values(), own, strict=False):
                for i in members:
                    shares[i][label] = coefficients
        for i, block in blocks.items():
            weights = [mix_rows(shares[i][viewers(block)], part).T for part in chi2_maps(block.values)]
            self.register_buffer(f"weight_{i}", torch.stack(weights))

    def _keep(self, i: int, rows: Matrix) -> None:
        if isinstance(rows, SparseRows):
            for field in _SPARSE_FIELDS:
                self.register_buffer(f"support_{i}_{field}", getattr(rows, field))
        else:
            self.register_buffer(f"support_{i}", rows.detach())

    def _kept(self, i: int, block: Block) -> Matrix:
        if hasattr(self, f"support_{i}"):
            return self.get_buffer(f"support_{i}")
        counts, columns, values = (self.get_buffer(f"support_{i}_{field}") for field in _SPARSE_FIELDS)
        return SparseRows(counts, columns, values, block.values.shape[1])
