import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.svm import LinearSVC

from action_mlp.ops.learning.linear_svm import balanced_costs, decision_values, linear_svms, svm_objective


def test_two_points_give_the_known_weight(device):
    # w²/2 + 2 (1 - w)² is least at w = 0.8.
    points, signs = torch.tensor([[1.0], [-1.0]], device=device), torch.tensor([[1, -1]], device=device)

    weights = linear_svms(points, signs, balanced_costs(signs, 1.0))

    assert weights[0].tolist() == pytest.approx([0.8, 0], abs=1e-4)


@given(st.integers(1, 30), st.sampled_from([2, 15, 80]), st.sampled_from([0.01, 0.1, 3.0]))
def test_each_svm_reaches_the_objective_of_liblinear(positives, width, cost):
    points = torch.rand(120, width)
    signs = torch.full((3, 120), -1.0)
    signs[:, :40] = 0
    for k in range(3):
        signs[k, torch.randperm(40)[: positives + k]] = 1
    costs = balanced_costs(signs, cost)
    reference = []
    for row in signs:
        svm = LinearSVC(C=cost, class_weight="balanced", dual=False, tol=1e-7)
        svm.fit(points[row != 0].numpy(), row[row != 0].numpy())
        reference.append(np.append(svm.coef_, svm.intercept_))

    ours, theirs = (
        svm_objective(weights, decision_values(weights, points), signs, costs)
        for weights in (linear_svms(points, signs, costs), torch.from_numpy(np.stack(reference)).float())
    )

    torch.testing.assert_close(ours, theirs, rtol=0.01, atol=0)


def test_mismatched_shapes_are_refused():
    with pytest.raises(ValueError, match=r"\(5, 2\)"):
        linear_svms(torch.rand(5, 2), torch.ones(1, 4), torch.ones(1, 4))
