import pytest
import torch

from action_mlp._util.errors import InputError
from action_mlp.classify.linear_svm import LinearSVM
from action_mlp.core.encoded import Block, Encoded


def encoded(**terms):
    blocks = tuple(Block(f"{term}/x", values) for term, values in terms.items())
    return Encoded(blocks, torch.arange(len(blocks[0].values), device=blocks[0].values.device))


def drawn(counts, distance, width=300):
    labels = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
    return torch.randn(len(labels), width) + distance * torch.eye(width)[labels], labels


def test_probabilities_are_as_often_right_as_they_say(device):
    (rows, labels), (new, truth) = drawn([60] * 3, 2.5), drawn([700] * 3, 2.5)
    svm = LinearSVM()
    svm.fit(encoded(motion=rows.to(device)), labels.to(device))

    sure, chosen = svm(encoded(motion=new.to(device))).softmax(1).cpu().max(1)

    for half in (sure < sure.median(), sure >= sure.median()):
        assert float((chosen == truth)[half].float().mean()) == pytest.approx(
            float(sure[half].mean()), abs=0.08
        )


def test_a_class_a_hundred_times_rarer_is_found_as_often():
    (rows, labels), (new, truth) = drawn([400, 400, 4], 7.0, 2000), drawn([200] * 3, 7.0, 2000)
    svm = LinearSVM()
    svm.fit(encoded(motion=rows), labels, groups=(torch.arange(len(rows)) % 20).tolist())

    right = svm(encoded(motion=new)).argmax(1) == truth

    assert right.view(3, -1).float().mean(1).min() > 0.8


@pytest.mark.parametrize(
    ("counts", "groups"),
    [
        ([4, 4, 2], [0, 1, 2, 3] * 2 + [0, 0]),
        ([3, 3, 1], [0, 1, 2] * 2 + [3]),
        ([2, 2], [0] * 4),
        ([1, 1], [0, 1]),
    ],
)
def test_inner_folds_that_lack_a_class_do_no_harm(counts, groups):
    (rows, labels), (new, truth) = drawn(counts, 30.0), drawn([5] * len(counts), 30.0)
    svm = LinearSVM()
    svm.fit(encoded(motion=rows), labels, groups=groups)

    scores = svm(encoded(motion=new)).softmax(1)

    assert torch.equal(scores.argmax(1), truth)
    assert scores.max() < 0.99  # so few clips prove little


def test_three_useless_terms_do_not_drown_a_good_one():
    rows, labels = drawn([15] * 4, 3.5, 30)
    svm = LinearSVM()

    svm.fit(encoded(**{term: torch.randn(60, 45) for term in "abc"}, motion=rows), labels)

    assert svm.term_weights[3] >= 10 * svm.term_weights[:3].max()


def test_a_term_may_have_a_cost_of_its_own():
    rows, labels = drawn([8] * 2, 3.0, 10)
    svms = LinearSVM(cost=0.1), LinearSVM(costs={"motion": 0.1}), LinearSVM(costs={"other": 0.1})

    for svm in svms:
        svm.fit(encoded(motion=rows), labels)

    assert [torch.equal(svm.slopes, svms[0].slopes) for svm in svms] == [True, True, False]


def test_a_term_that_only_knows_the_scene_is_turned_down_and_can_be_fixed():
    rows, labels = drawn([32] * 2, 3.0, 100)
    groups = torch.arange(64) // 4  # each within one class, so that its scene gives the class away
    data = encoded(appearance=torch.randn(16, 20)[groups], motion=rows)
    chosen, fixed = LinearSVM(), LinearSVM(weights={"appearance": 2.0, "motion": 1.0})

    for svm in (chosen, fixed):
        svm.fit(data, labels, groups=groups.tolist())

    assert chosen.term_weights[0] < chosen.term_weights[1]
    assert fixed.term_weights.tolist() == [2, 1]
    with pytest.raises(InputError, match=r"'looks'.*appearance, motion"):
        LinearSVM(weights={"looks": 0}).fit(data, labels)


def filmed_in_places(motion_of, place_of):
    """Four classes by six people. The functions give a class's movement and place, of four each."""
    labels, groups = torch.arange(4).repeat(6), torch.arange(6).repeat_interleave(4).tolist()
    motion, place = (torch.eye(4, 30)[of(labels)] for of in (motion_of, place_of))
    parts = {"appearance/sift": place, "motion/hog": place, "motion/hof": motion}
    blocks = tuple(Block(name, values + 0.05 * torch.randn(24, 30)) for name, values in parts.items())
    return Encoded(blocks, torch.arange(24)), labels, groups


@pytest.mark.parametrize("place_of", [lambda label: label, lambda label: label // 2])
def test_places_that_give_the_class_away_are_ignored(place_of):
    encoded, labels, groups = filmed_in_places(lambda label: label, place_of)
    elsewhere, _, _ = filmed_in_places(lambda label: label, lambda label: place_of(3 - label))
    svm = LinearSVM(scene=["appearance", "motion/hog"])

    svm.fit(encoded, labels, groups=groups)

    assert not svm.slopes[:60].any()
    assert torch.equal(svm(elsewhere).argmax(1), labels)


@pytest.mark.parametrize(
    ("motion_of", "weights"),
    [(lambda label: label.clamp(max=2), None), (lambda label: label, {"appearance": 1})],
)
def test_the_scene_stays_if_two_classes_need_it_or_the_user_wants_it(motion_of, weights):
    encoded, labels, groups = filmed_in_places(motion_of, lambda label: label)
    svm = LinearSVM(scene=["appearance", "motion/hog"], weights=weights)

    svm.fit(encoded, labels, groups=groups)

    assert svm.term_weights[0] > 0
    assert torch.equal(svm(filmed_in_places(motion_of, lambda label: label)[0]).argmax(1), labels)
