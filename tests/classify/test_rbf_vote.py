import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.svm import SVC

from action_mlp.classify.rbf_vote import RbfVote, vote
from action_mlp.core.encoded import Block, Encoded


def encoded(rows, per_clip):
    return Encoded((Block("windows/surf", rows),), torch.arange(len(rows), device=rows.device) // per_clip)


def one_vote(ballots, confidence):
    margin = torch.tensor([confidence] * len(ballots))
    return vote(torch.eye(3)[ballots], margin, torch.zeros(len(ballots), dtype=torch.long), 1)[0]


@pytest.mark.parametrize("scale", [0.01, 100])
def test_the_default_kernel_takes_its_width_from_the_data(scale):
    labels = torch.tensor([0, 1, 2] * 4)
    rows, new = (0.2 * torch.randn(24, 3) + torch.eye(3)[labels].repeat_interleave(2, 0) for _ in range(2))
    model = RbfVote()

    model.fit(encoded(rows * scale, 2), labels)

    assert float(model.fitted_gamma * torch.cdist(rows, rows).square().mean()) == pytest.approx(
        scale**-2, rel=1e-4
    )
    assert torch.equal(model(encoded(new * scale, 2)).argmax(1), labels)


def test_clips_of_any_row_counts_score_together_as_alone(monkeypatch):
    model, clips = RbfVote(), [encoded(torch.randn(count, 4), count) for count in (3, 1, 8)]
    model.fit(encoded(torch.randn(60, 4), 10), torch.tensor([0, 1, 2] * 2))
    monkeypatch.setattr("action_mlp.classify.rbf_vote._ROWS", 5)

    torch.testing.assert_close(model(Encoded.concat(clips)), torch.cat([model(clip) for clip in clips]))


def test_decisions_equal_those_of_libsvms_own_kernel(device):
    labels = torch.tensor([2, 0, 1, 3] * 3)
    rows = torch.randn(60, 5) + labels.repeat_interleave(5)[:, None]
    new = torch.randn(20, 5) + 1.5
    peer = SVC(C=2, gamma=0.3, decision_function_shape="ovo").fit(rows, labels.repeat_interleave(5))

    ours = RbfVote(cost=2, gamma=0.3)
    ours.fit(encoded(rows.to(device), 5), labels.to(device), workers=2)

    first, second = torch.triu_indices(4, 4, 1)
    found = ours.decisions(new.to(device)).cpu()[:, first, second]
    assert found.numpy() == pytest.approx(peer.decision_function(new), abs=5e-3)


def test_scores_are_shares_of_the_vote():
    model = RbfVote(cost=10, gamma=1)
    model.fit(encoded(torch.tensor([[0.0], [0.1], [3.0], [3.1]]), 2), torch.tensor([0, 1]))

    scores = model(encoded(torch.tensor([[0.0]] * 74 + [[3.0]] * 124), 99))

    assert scores.flatten().tolist() == pytest.approx([0.745, 0.255, 0.005, 0.995], abs=0.005)


@pytest.mark.parametrize(("confidence", "winner"), [([0.0, 1.0, 5.0], 1), ([1.0, 1.0, 0.0], 0)])
def test_a_tie_goes_to_the_larger_decision_value_and_then_to_the_lower_index(confidence, winner):
    scores = one_vote([0, 1], confidence)

    assert scores.argmax() == winner


@given(
    st.lists(st.integers(0, 2), min_size=1, max_size=50), st.lists(st.floats(-99, 99), min_size=3, max_size=3)
)
def test_confidence_never_overturns_a_majority(ballots, confidence):
    scores = one_vote(ballots, confidence)

    assert ballots.count(int(scores.argmax())) == max(map(ballots.count, range(3)))
    assert float(scores.sum()) == pytest.approx(1, abs=1e-5)


def test_memory_limits_thin_the_rows_and_leave_the_answer_alone(monkeypatch):
    data, labels = encoded(torch.randn(60, 4), 10), torch.tensor([0, 1, 2] * 2)
    roomy, cramped, thinned = RbfVote(), RbfVote(), RbfVote(max_rows=5)
    roomy.fit(data, labels)
    monkeypatch.setattr("action_mlp.classify.rbf_vote._BUDGET", 2000)  # one class's kernel
    cramped.fit(data, labels, workers=2)
    thinned.fit(data, labels)

    assert torch.equal(cramped(data), roomy(data))
    assert thinned.support_counts.tolist() == [5, 5, 5]
