import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import additive_chi2_kernel

from action_mlp._util.errors import InputError
from action_mlp.core.sparse import SparseRows
from action_mlp.ops.learning.chi2 import additive_chi2, chi2_distance, chi2_maps

FORMS = [torch.clone, SparseRows.from_dense]


def slow_kernel(first, second):
    a, b = first.double()[:, None], second.double()
    return (2 * a * b / (a + b)).nan_to_num().sum(2).float()


def rows(count, width, zeros=0.5):
    return torch.rand(count, width) * (torch.rand(count, width) >= zeros)


@pytest.mark.parametrize("form", FORMS)
def test_the_worked_example(form, device):
    histograms = torch.tensor([[0.5, 0.5, 0], [0, 0.5, 0.5]], device=device)

    assert additive_chi2(form(histograms)).tolist() == [[1, 0.5], [0.5, 1]]


@given(
    st.integers(1, 70),
    st.integers(1, 40),
    st.sampled_from([1, 7, 256, 600]),
    st.sampled_from([0, 0.7, 1]),
    st.sampled_from(FORMS),
    st.sampled_from(FORMS),
)
def test_it_equals_the_formula(n, m, width, zeros, first_form, second_form):
    first, second = rows(n, width, zeros), rows(m, width, zeros).half()

    torch.testing.assert_close(
        additive_chi2(first_form(first), second_form(second)), slow_kernel(first, second)
    )
    torch.testing.assert_close(additive_chi2(first_form(first)), slow_kernel(first, first))


def test_long_sparse_rows_are_looked_up_in_pieces():
    values = rows(66, 9000)

    torch.testing.assert_close(additive_chi2(SparseRows.from_dense(values)), additive_chi2(values))


def test_distances_equal_scikit_learns():
    values = rows(20, 300) / 75

    distance = chi2_distance(additive_chi2(values), values.sum(1), values.sum(1))

    torch.testing.assert_close(distance, -torch.from_numpy(additive_chi2_kernel(values.numpy())))


def test_negative_zero_counts_as_zero():
    assert additive_chi2(torch.tensor([[-0.0, 1.0], [0.0, 1.0]])).tolist() == [[1, 1], [1, 1]]


def test_different_widths_are_refused():
    with pytest.raises(ValueError, match=r"\(2, 3\) and \(2, 4\)"):
        additive_chi2(rows(2, 3), rows(2, 4))


@pytest.mark.parametrize("form", [torch.clone, SparseRows.from_dense])
def test_negative_values_are_refused(form):
    with pytest.raises(InputError, match="negative"):
        additive_chi2(torch.ones(1, 2), form(torch.tensor([[1.0, -0.5]])))


@pytest.mark.parametrize("form", [torch.clone, SparseRows.from_dense])
def test_the_maps_come_within_five_percent_of_the_kernel(form):
    values = torch.rand(6, 400) ** 2 * (torch.rand(6, 400) < 0.6)

    mapped = torch.cat([part.to_dense() for part in chi2_maps(form(values))], dim=1)

    torch.testing.assert_close(mapped @ mapped.T, slow_kernel(values, values), atol=0, rtol=0.05)
