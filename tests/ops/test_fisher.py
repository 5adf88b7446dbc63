import pytest
import torch
from torch.distributions import Categorical, Independent, MixtureSameFamily, Normal

from action_mlp.ops.learning.fisher import Mixture, fisher_vector, fit_mixture, normalised
from action_mlp.ops.learning.least_squares import balance, least_squares_svm


def test_a_fisher_vector_is_the_whitened_gradient_of_the_likelihood(device):
    axes = torch.linalg.qr(torch.randn(5, 3)).Q
    mixture = Mixture(
        torch.randn(5), axes, torch.randn(4, 3), torch.rand(4, 3) + 0.5, torch.rand(4).softmax(0)
    )
    rows = torch.randn(2500, 5)
    mean, deviation = mixture.mean.clone().requires_grad_(), mixture.variance.sqrt().requires_grad_()
    density = MixtureSameFamily(Categorical(mixture.weight), Independent(Normal(mean, deviation), 1))
    density.log_prob((rows - mixture.centre) @ axes).mean().backward()
    scale = deviation.detach() / mixture.weight.sqrt()[:, None]
    expected = torch.cat([mean.grad * scale, deviation.grad * scale / 2**0.5], dim=1).flatten()

    found = fisher_vector(rows.to(device), Mixture(*(part.to(device) for part in mixture)))

    assert torch.allclose(found.cpu()[4:], expected, atol=1e-4)
    assert float(found[:4].sum()) == pytest.approx(1)
    assert not normalised(fisher_vector(rows[:0], mixture), 4).any()


def test_a_mixture_finds_two_clusters_on_their_axis():
    rows = torch.randn(3000, 4) * 0.3
    rows[:1000, 2] += 5

    mixture = fit_mixture(rows, 2, 1, torch.Generator().manual_seed(0), 20)

    order = mixture.weight.argsort()
    assert mixture.weight[order].tolist() == pytest.approx([1 / 3, 2 / 3], abs=0.01)
    assert (mixture.mean @ mixture.axes.T + mixture.centre)[order, 2].tolist() == pytest.approx(
        [5, 0], abs=0.05
    )
    assert mixture.variance.flatten().tolist() == pytest.approx([0.09, 0.09], abs=0.015)


def test_identical_rows_give_a_finite_vector():
    mixture = fit_mixture(torch.ones(50, 3), 2, 3, torch.Generator(), 5)

    assert fisher_vector(torch.randn(9, 3), mixture).isfinite().all()


def test_held_out_scores_are_those_of_a_fit_without_the_fold(device):
    points, labels = torch.randn(12, 20).double(), torch.tensor([0, 0, 0, 1, 1, 2] * 2)
    folds, costs = torch.tensor([0, 1, 2, 0, 1, 3, 3, 3, 4, 5, 2, 0]), 3 * balance(labels)

    _, held_out = least_squares_svm(
        *(x.to(device) for x in (points @ points.T, labels, costs)), folds.tolist()
    )

    padded = torch.cat([points, torch.ones(12, 1)], dim=1)
    for fold in folds.unique():
        x, y, c = (
            values[folds != fold] for values in (padded, torch.eye(3).double()[labels], costs[:, None])
        )
        weights = torch.linalg.solve(torch.eye(21) + x.T @ (c * x), x.T @ (c * y))
        assert torch.allclose(held_out.cpu()[folds == fold], padded[folds == fold] @ weights)
