"""The exact χ² kernel against scikit-learn's: ``python -m benchmarks.chi2``."""

from functools import partial

import torch
import torch.nn.functional as F
from sklearn.metrics.pairwise import additive_chi2_kernel

from action_mlp.core.sparse import SparseRows
from action_mlp.ops.learning.chi2 import additive_chi2, chi2_distance
from benchmarks.harness import cpu_seconds, wall_seconds


def histograms(rows: int, width: int, zeros: float) -> torch.Tensor:
    values, chance = torch.rand(2, rows, width, generator=torch.Generator().manual_seed(0))
    return F.normalize(values * (chance >= zeros), p=1)


def main() -> None:
    for zeros in (0.0, 0.7):
        rows = histograms(300, 16_000, zeros)
        ours, theirs = partial(additive_chi2, rows), partial(additive_chi2_kernel, rows.numpy())
        error = (chi2_distance(ours(), rows.sum(1), rows.sum(1)) + torch.from_numpy(theirs())).abs().max()
        cpu, peer = cpu_seconds(ours), cpu_seconds(theirs, 1)
        print(
            f"300 x 16,000, {zeros:.0%} zeros: {cpu:.2f} s CPU ({wall_seconds(ours):.2f} s wall), "
            f"scikit-learn {peer:.2f} s: {peer / cpu:.1f} times as fast, largest difference {error:.0e}"
        )
    rows = histograms(128, 240_000, 0.95)
    sparse = partial(additive_chi2, SparseRows.from_dense(rows))
    cpu, dense = cpu_seconds(sparse), cpu_seconds(partial(additive_chi2, rows), 1)
    print(
        f"128 x 240,000, 95% zeros, stored sparse: {cpu:.2f} s CPU ({wall_seconds(sparse):.2f} s wall), "
        f"{dense / cpu:.1f} times as fast as stored dense"
    )


if __name__ == "__main__":
    main()
