"""Method A's classifier: an RBF SVM labels each row of a clip, and the rows vote."""

from collections.abc import Sequence
from itertools import accumulate, combinations

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp._util.errors import require_positive
from action_mlp._util.threads import map_threads
from action_mlp.classify.base import Classifier
from action_mlp.core.encoded import Encoded
from action_mlp.ops.learning.rbf import rbf_kernel
from action_mlp.ops.learning.sampling import spread

_BUDGET = 1 << 30  # bytes of kernels kept for reuse, and again of kernels being solved side by side


def vote(wins: Tensor, confidence: Tensor) -> Tensor:
    """Scores that sum to 1, from one ballot a row and a spare one that only settles ties.

    Args:
        wins: ``(..., rows, classes)``, what each row ranks the classes by.
        confidence: ``(..., classes)``. The spare ballot is shared out by its softmax.
    """
    ballots = F.one_hot(wins.argmax(-1), wins.shape[-1]).sum(-2)
    return (ballots + 0.01 / wins.shape[-1] + 0.99 * confidence.softmax(-1)) / (wins.shape[-2] + 1)


class RbfVote(Classifier):
    """One-vs-one SVMs with the kernel exp(−γ‖a − b‖²). A clip's scores are its shares of the vote.

    Args:
        max_rows: A class trains on at most so many rows, evenly spaced. Memory grows with its square.
    """

    support: Tensor  # (S, D) rows, sorted by class
    support_counts: Tensor  # (classes,)
    weights: Tensor  # (S, classes): each support row's weight in its class's contest with each other one
    bias: Tensor  # (classes, classes), antisymmetric

    def __init__(self, *, cost: float = 1.0, gamma: float = 1.0, max_rows: int = 8000) -> None:
        super().__init__()
        require_positive(cost=cost, gamma=gamma, max_rows=max_rows)
        self.cost = cost
        self.gamma = gamma
        self.max_rows = max_rows

    def fit(
        self,
        encoded: Encoded,
        labels: Tensor,
        *,
        groups: Sequence[int] | None = None,
        seed: int = 0,
        workers: int = 1,
    ) -> None:
        from sklearn.svm import SVC

        rows, row_labels = encoded.dense(), labels[encoded.clip]
        members = [(row_labels == label).nonzero()[:, 0] for label in range(int(labels.max()) + 1)]
        members = [own[spread(len(own), self.max_rows, own.device)] for own in members]
        sizes = [len(own) for own in members]
        weights = torch.zeros(len(rows), len(members), device=rows.device)
        bias = weights.new_zeros(len(members), len(members))

        def gram(i: int, j: int) -> Tensor:
            return rbf_kernel(rows[members[i]], rows[members[j]], self.gamma).cpu()

        affordable = [i for i, total in enumerate(accumulate(4 * n * n for n in sizes)) if total <= _BUDGET]
        within = map_threads(lambda i: gram(i, i), affordable, workers)

        def contest(pair: tuple[int, int]) -> None:
            i, j = pair
            n = sizes[i]
            kernel = torch.empty(n + sizes[j], n + sizes[j], dtype=torch.float64)  # as libsvm wants it
            kernel[:n, n:] = gram(i, j)
            kernel[n:, :n] = kernel[:n, n:].T
            for label, block in ((i, kernel[:n, :n]), (j, kernel[n:, n:])):
                block.copy_(within[label] if label < len(within) else gram(label, label))
            first = torch.arange(len(kernel)) < n
            svm = SVC(C=self.cost, kernel="precomputed", random_state=seed).fit(kernel.numpy(), first.numpy())
            alpha = torch.zeros(len(kernel))
            alpha[svm.support_] = torch.from_numpy(svm.dual_coef_[0]).float().abs()
            weights[members[i], j], weights[members[j], i] = alpha[:n].to(bias), alpha[n:].to(bias)
            bias[i, j], bias[j, i] = float(svm.intercept_[0]), -float(svm.intercept_[0])

        at_once = max(1, min(workers, _BUDGET // (8 * sum(sorted(sizes)[-2:]) ** 2)))
        map_threads(contest, combinations(range(len(members)), 2), at_once)
        kept = [own[weights[own].any(1)] for own in members]
        self.register_buffer("support", rows[torch.cat(kept)])
        self.register_buffer("support_counts", torch.tensor([len(own) for own in kept], device=rows.device))
        self.register_buffer("weights", weights[torch.cat(kept)])
        self.register_buffer("bias", bias)

    def decisions(self, rows: Tensor) -> Tensor:
        """``(rows, classes, classes)``: above zero where a row prefers the first class to the second."""
        counts = self.support_counts.tolist()
        kernels = rbf_kernel(rows, self.support, self.gamma).split(counts, dim=1)
        pull = torch.stack([k @ w for k, w in zip(kernels, self.weights.split(counts), strict=True)], dim=1)
        return pull - pull.transpose(1, 2) + self.bias

    def forward(self, encoded: Encoded) -> Tensor:
        scores = []
        for rows in encoded.dense().split(encoded.clip.bincount().tolist()):
            decisions = self.decisions(rows)
            margin = decisions.mean(2)
            wins = (decisions > 0).sum(2) + F.softsign(margin) / 2
            scores.append(vote(wins, margin.mean(0)))
        return torch.stack(scores)
