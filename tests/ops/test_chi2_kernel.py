import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import additive_chi2_kernel

from action_mlp.core.sparse import SparseRows
from action_mlp.ops.learning.chi2 import chi2_distance, chi2_kernel

FORMS = [torch.clone, SparseRows.from_dense]


def slow_kernel(first, second):
    a, b = first.double()[:, None], second.double()
    return (2 * a * b / (a + b)).nan_to_num().sum(2).float()


def rows(count, width, zeros=0.5):
    return torch.rand(count, width) * (torch.rand(count, width) >= zeros)


@pytest.mark.parametrize("form", FORMS)
def test_the_worked_example(form, device):
    histograms = torch.tensor([[0.5, 0.5, 0], [0, 0.5, 0.5]], device=device)

    assert chi2_kernel(form(histograms)).tolist() == [[1, 0.5], [0.5, 1]]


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
        chi2_kernel(first_form(first), second_form(second)), slow_kernel(first, second)
    )
    torch.testing.assert_close(chi2_kernel(first_form(first)), slow_kernel(first, first))


def test_long_sparse_rows_are_looked_up_in_pieces():
    values = rows(66, 9000)

    torch.testing.assert_close(chi2_kernel(SparseRows.from_dense(values)), chi2_kernel(values))


def test_distances_equal_scikit_learns():
    values = rows(20, 300) / 75

    distance = chi2_distance(chi2_kernel(values), values.sum(1), values.sum(1))

    torch.testing.assert_close(distance, -torch.from_numpy(additive_chi2_kernel(values.numpy())))


def test_negative_zero_counts_as_zero():
    assert chi2_kernel(torch.tensor([[-0.0, 1.0], [0.0, 1.0]])).tolist() == [[1, 1], [1, 1]]


def test_different_widths_are_refused():
    with pytest.raises(ValueError, match=r"\(2, 3\) and \(2, 4\)"):
        chi2_kernel(rows(2, 3), rows(2, 4))
