import subprocess
import sys

import numpy as np
import pytest
import torch
from sklearn.svm import LinearSVC

from action_mlp._util.errors import InputError
from action_mlp.classify.max_margin import MaxMargin
from action_mlp.core.encoded import Block
from action_mlp.core.sparse import SparseRows
from tests.classify.term_blocks import encoded, histograms, reloaded, some_clips

LABELS = torch.tensor([0, 1, 2, 2] * 10)


def fitted(data, labels=LABELS, **settings):
    model = MaxMargin(**settings)
    model.fit(data, labels)
    return model


@pytest.mark.parametrize("cost", [0.3, 10])
def test_it_solves_the_problem_of_crammer_and_singer(cost):
    rows = torch.randn(40, 6) + torch.eye(6)[LABELS]
    rows /= rows.square().sum(1).mean().sqrt()  # so that the term's scale is 1
    data = encoded(Block("a/a", rows))

    model = fitted(data, cost=cost, power=1, balanced=False, tolerance=1e-4)

    reference = LinearSVC(C=cost, multi_class="crammer_singer", tol=1e-4, random_state=0).fit(rows, LABELS)
    np.testing.assert_allclose(model(data), reference.decision_function(rows), atol=0.02)


def test_an_owned_block_moves_only_its_own_score(device):
    owned = [
        Block(f"unary/{c}", SparseRows.from_dense(histograms(LABELS, signal=4).to(device)), c)
        for c in range(3)
    ]
    data = encoded(*owned)
    model = fitted(data)

    other = Block("unary/1", SparseRows.from_dense(histograms(LABELS).to(device)), 1)
    changed = model(encoded(owned[0], other, owned[2])) != model(data)

    assert model(data).argmax(1).tolist() == LABELS.tolist()
    assert changed.any(0).tolist() == [False, True, False]


def test_sparse_blocks_reloading_and_batching_give_the_same_scores():
    labels = LABELS.clamp(max=1)
    shared, own = histograms(labels), histograms(labels)
    dense = encoded(Block("global/a", shared), Block("unary/0", own, 0))
    sparse = encoded(
        Block("global/a", SparseRows.from_dense(shared)), Block("unary/0", SparseRows.from_dense(own), 0)
    )

    model = fitted(sparse, labels, tolerance=1e-4)

    torch.testing.assert_close(model(sparse), fitted(dense, labels, tolerance=1e-4)(dense), atol=0.01, rtol=0)
    assert torch.equal(reloaded(model)(sparse), model(sparse))
    torch.testing.assert_close(model(some_clips(sparse, slice(3, 4))), model(sparse)[3:4])


def test_weight_zero_is_the_same_as_no_such_block():
    first, second = Block("a/a", histograms(LABELS)), Block("b/a", histograms(LABELS))
    both = encoded(first, second)

    assert torch.equal(fitted(both, weights={"b": 0})(both), fitted(encoded(first))(encoded(first)))


def test_training_leaves_no_trace(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    data, state = encoded(Block("a/a", histograms(LABELS))), torch.get_rng_state()

    with torch.no_grad():
        fitted(data)

    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())
    assert torch.equal(torch.get_rng_state(), state)


def test_values_that_are_not_finite_are_refused():
    with pytest.raises(InputError, match="a/a"):
        fitted(encoded(Block("a/a", torch.full((40, 2), torch.nan))))


def test_prediction_does_not_import_the_training_libraries():
    modules = "action_mlp.classify.max_margin, action_mlp.classify.chi2_svm, action_mlp.encode.patch_graph"
    code = f"import sys, {modules}; print(sorted({{'lightning', 'sklearn'}} & set(sys.modules)))"

    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
