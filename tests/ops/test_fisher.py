import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Categorical, Independent, MixtureSameFamily, Normal

from action_mlp.ops.learning.fisher import Mixture, fisher_vectors, fit_mixture, normalised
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

    found = fisher_vectors(rows.to(device), [2500], Mixture(*(part.to(device) for part in mixture)))[0]

    assert torch.allclose(found.cpu()[4:], expected, atol=1e-4)
    assert float(found[:4].sum()) == pytest.approx(1)
    assert not normalised(fisher_vectors(rows[:0], [0], mixture), 4).any()


@given(st.lists(st.sampled_from([0, 1, 7, 1500]), min_size=1, max_size=4))
def test_clips_of_any_lengths_get_the_vectors_that_they_get_alone(sizes):
    mixture = fit_mixture(torch.randn(200, 5), 4, 3, torch.Generator(), 2)
    rows = torch.randn(sum(sizes), 5)

    alone = [fisher_vectors(own, [len(own)], mixture) for own in rows.split(sizes)]

    assert torch.allclose(fisher_vectors(rows, sizes, mixture), torch.cat(alone), atol=1e-4)


def test_a_row_of_weight_two_counts_twice():
    rows = torch.randn(200, 5)
    mixture = fit_mixture(rows, 4, 3, torch.Generator(), 2)

    weighted = fisher_vectors(rows[:3], [3], mixture, torch.tensor([2.0, 0, 1]))

    assert torch.allclose(weighted, fisher_vectors(rows[[0, 0, 2]], [3], mixture), atol=1e-5)


def test_vectors_have_true_gradients_beside_a_clip_without_rows():
    mixture = fit_mixture(torch.randn(200, 4), 3, 2, torch.Generator(), 2)
    inputs = [part.double().requires_grad_() for part in (torch.randn(9, 4), torch.rand(9), *mixture)]

    def encoded(rows, weights, *parts):
        return normalised(fisher_vectors(rows, [2, 0, 7], Mixture(*parts), weights), 3)

    assert torch.autograd.gradcheck(encoded, inputs, fast_mode=True)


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

    assert fisher_vectors(torch.randn(9, 3), [9], mixture).isfinite().all()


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
