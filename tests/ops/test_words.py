import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from action_mlp.ops.learning.kmeans import component_children, component_clustering, kmeans
from action_mlp.ops.learning.nearest import nearest_word
from action_mlp.ops.learning.sampling import fair_shares, spread
from action_mlp.ops.learning.shortlists import build_shortlists, nearest_listed_word


def generator():
    return torch.Generator().manual_seed(0)


@pytest.mark.parametrize(("count", "words"), [(0, 3), (1, 1), (700, 3000)])
def test_the_nearest_word_is_found(device, count, words):
    descriptors, table = torch.randn(count, 16, device=device).half(), torch.randn(words, 16, device=device)

    expected = torch.cdist(descriptors.double(), table.double()).argmin(1)

    assert torch.equal(nearest_word(descriptors, table), expected)


def test_shortlists_save_work_on_descriptors_with_structure_and_still_agree(device):
    points = (torch.randn(9000, 6) @ torch.randn(6, 64)).to(device)
    words, descriptors = points[:4000], points[4000:]

    centres, lists = build_shortlists(words, 0.9995)
    found = nearest_listed_word(descriptors, words, centres, lists)

    assert lists.shape[1] < 2000
    assert (found == nearest_word(descriptors, words)).float().mean() >= 0.995


@pytest.mark.parametrize(("width", "agreement"), [(64, 0.9995), (2, 1.0)])
def test_the_search_is_exact_where_shortlists_cannot_work_or_are_off(width, agreement):
    words, descriptors = torch.randn(1500, width), torch.randn(300, width)

    found = nearest_listed_word(descriptors, words, *build_shortlists(words, agreement))

    assert torch.equal(found, nearest_word(descriptors, words))


def test_kmeans_ends_where_each_centre_is_the_mean_of_its_nearest_points(device):
    points = torch.randn(300, 2, device=device)

    centres, member = kmeans(points, 7, generator(), iterations=200)

    assert torch.equal(member, torch.cdist(points, centres).argmin(1))
    assert torch.allclose(centres, torch.stack([points[member == k].mean(0) for k in range(7)]), atol=1e-5)


@pytest.mark.parametrize(("size", "children"), [(30, 0), (31, 1), (199, 1), (200, 2), (350, 3)])
def test_a_cluster_is_judged_by_its_size(size, children):
    assert component_children(size, 1000 / 10, 2.0, 0.3) == children


@given(st.integers(0, 50), st.integers(2, 30))
def test_component_words_have_sizes_within_the_bounds(seed, count):
    points = torch.randn(600, 3, generator=torch.Generator().manual_seed(seed)) ** 3  # heavy tails

    words, sizes = component_clustering(points, count, generator())

    assert len(words) == len(sizes)
    assert sizes.sum() <= 600
    assert ((sizes > 0.3 * 600 / count) & (sizes < 2 * 600 / count)).all()


def test_duplicates_stay_one_word():
    words, sizes = component_clustering(torch.ones(500, 4), 10, generator())

    assert (words.tolist(), sizes.tolist()) == ([[1, 1, 1, 1]], [500])


@given(st.lists(st.integers(0, 50), max_size=8), st.integers(0, 200))
def test_shares_are_as_even_as_the_sources_allow(available, total):
    shares = fair_shares(available, total)

    assert sum(shares) == min(total, sum(available))
    assert all(
        has >= share >= min(has, max(shares) - 1) for share, has in zip(shares, available, strict=True)
    )


def test_spread_keeps_evenly_spaced_rows():
    assert (spread(12, 3).tolist(), spread(2, 5).tolist(), spread(0, 5).tolist()) == ([2, 6, 10], [0, 1], [])
