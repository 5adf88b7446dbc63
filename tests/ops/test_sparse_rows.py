import pytest
import torch

from action_mlp.core.encoded import Block, Encoded
from action_mlp.core.sparse import SparseRows, mix_rows, row_sums, times


@pytest.fixture
def dense(device):
    values = torch.rand(6, 9) * (torch.rand(6, 9) < 0.4)
    values[[2, 5]] = 0
    return values.to(device)


def test_sparse_rows_behave_like_the_dense_matrix(dense):
    sparse = SparseRows.from_dense(dense)
    right, left = torch.rand(9, 3, device=dense.device), torch.rand(2, 6, device=dense.device)

    assert torch.equal(sparse.to_dense(), dense)
    torch.testing.assert_close(times(sparse, right), dense @ right)
    torch.testing.assert_close(mix_rows(left, sparse), left @ dense)
    torch.testing.assert_close(row_sums(sparse), dense.sum(1))


@pytest.mark.parametrize(
    "rows", [slice(1, 4), slice(0, 0), torch.tensor([4, 2, 0]), torch.arange(6) % 2 == 1]
)
def test_rows_can_be_chosen(dense, rows):
    assert torch.equal(SparseRows.from_dense(dense)[rows].to_dense(), dense[rows])


def test_clips_join_and_average_in_either_form(dense):
    clips = [
        Encoded(
            (Block("a/x", part.half()), Block("b/x", SparseRows.from_dense(part.half()), 1)),
            torch.zeros(len(part)).long(),
        )
        for part in dense.split([1, 3, 2])
    ]

    joined = Encoded.concat(clips)

    assert joined.clip.tolist() == [0, 1, 1, 1, 2, 2]
    assert torch.equal(joined.dense(), dense.half().repeat(1, 2))
    means = torch.stack([part.mean(0) for part in dense.half().float().split([1, 3, 2])])
    for block in joined.per_clip():
        torch.testing.assert_close(block.values.to_dense(), means)
    assert [(block.term, block.owner) for block in joined.per_clip()] == [("a", None), ("b", 1)]
