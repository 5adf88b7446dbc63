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
from action_mlp.ops.learning.rbf import mean_squared_distance, rbf_kernel
from action_mlp.ops.learning.sampling import spread

_BUDGET = 1 << 30  # bytes of kernels kept for reuse, and again of kernels being solved side by side
_ROWS = 1024  # judged at a time, each with a kernel against all support rows


def vote(wins: Tensor, margin: Tensor, clip: Tensor, clips: int) -> Tensor:
    """``(clips, classes)`` scores that sum to 1, from one ballot a row and a spare one that settles ties.

    Args:
        wins: ``(rows, classes)``, what each row ranks the classes by.
        margin: ``(rows, classes)``. The spare ballot is shared out by the softmax of a clip's mean.
        clip: ``(rows,)`` the clip of each row.
    """
    cast = torch.zeros_like(margin).scatter_(1, wins.argmax(1, keepdim=True), 1)
    ballots, margins = (
        part.new_zeros(clips, wins.shape[1]).index_add_(0, clip, part) for part in (cast, margin)
    )
    rows = ballots.sum(1, keepdim=True)
    return (ballots + 0.01 / wins.shape[1] + 0.99 * (margins / rows).softmax(1)) / (rows + 1)


class RbfVote(Classifier):
    """One-vs-one SVMs with the kernel exp(−γ‖a − b‖²). A clip's scores are its shares of the vote.

    Args:
        cost: The SVMs' C.
        gamma: γ. By default it is 1 over the mean squared distance between training rows.
        max_rows: A class trains on at most so many rows, evenly spaced. Memory grows with its square.

    Example:
        >>> from action_mlp.core import Block, Encoded
        >>> rows = torch.tensor([[0.0], [1.0], [90.0], [91.0]])  # two clips of two rows
        >>> encoded = Encoded((Block("windows/size", rows),), clip=torch.tensor([0, 0, 1, 1]))
        >>> classifier = RbfVote()
        >>> classifier.fit(encoded, labels=torch.tensor([1, 0]))
        >>> classifier(encoded).argmax(1).tolist()
        [1, 0]
    """

    support: Tensor  # (S, D) rows, sorted by class
    support_counts: Tensor  # (classes,)
    weights: Tensor  # (S, classes): each support row's weight in its class's contest with each other one
    bias: Tensor  # (classes, classes), antisymmetric
    fitted_gamma: Tensor  # (), unless gamma is given

    def __init__(self, *, cost: float = 1.0, gamma: float | None = None, max_rows: int = 8000) -> None:
        super().__init__()
        require_positive(cost=cost, gamma=1 if gamma is None else gamma, max_rows=max_rows)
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
        if self.gamma is None:
            self.register_buffer("fitted_gamma", torch.tensor(1 / (mean_squared_distance(rows) or 1.0)))
        gamma = self.gamma or float(self.fitted_gamma)
        weights = torch.zeros(len(rows), len(members), device=rows.device)
        bias = weights.new_zeros(len(members), len(members))

        def gram(i: int, j: int) -> Tensor:
            return rbf_kernel(rows[members[i]], rows[members[j]], gamma).cpu()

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
        kernels = rbf_kernel(rows, self.support, self.gamma or self.fitted_gamma)
        counts = self.support_counts.tolist()
        pulls = map(torch.matmul, kernels.split(counts, dim=1), self.weights.split(counts), strict=True)
        pull = torch.stack(list(pulls), dim=1)
        return pull - pull.transpose(1, 2) + self.bias

    def forward(self, encoded: Encoded) -> Tensor:
        margins, wins = [], []
        for decisions in map(self.decisions, encoded.dense().split(_ROWS)):
            margins.append(decisions.mean(2))
            wins.append((decisions > 0).sum(2) + F.softsign(margins[-1]) / 2)
        return vote(torch.cat(wins), torch.cat(margins), encoded.clip, encoded.clip_count)
