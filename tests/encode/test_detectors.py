from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from action_mlp._util.errors import InputError
from action_mlp.encode import mining
from action_mlp.encode.base import TrainingSet
from action_mlp.encode.detectors import PatchDetectors
from action_mlp.ops.learning.linear_svm import decision_values
from tests.classify.term_blocks import reloaded
from tests.encode.patch_clips import KEYS, PER_FRAME, TELL_TALE, clip, moved, training_set


def fitted(training, **settings):
    detectors = PatchDetectors(**{"per_class": 3, **settings})
    detectors.fit(training)
    return detectors


def test_the_best_detector_finds_its_class_in_new_clips(device):
    detectors = fitted(training_set(device=device))

    found = [detectors(moved(clip(label), device)) for label in range(3)]

    for label in range(3):
        rows = [patches[patches.columns["detector"] == 3 * label] for patches in found]
        assert rows[label].frame.tolist() == list(KEYS)
        assert (rows[label].columns["proposal"] % PER_FRAME == TELL_TALE).all()
        best = [row.columns["score"].max().item() for row in rows]
        assert best.pop(label) > max(best) + 0.2


def test_members_point_at_boxes_of_the_training_clips():
    training = training_set()
    detectors = fitted(training)

    for label in range(3):
        where = (detectors.member_clip, detectors.member_frame, detectors.member_box)
        for index, frame, box in zip(*(part[label, 0] for part in where), strict=True):
            rows = training.clips[index]["proposals"]
            assert training.labels[index] == label
            assert torch.equal(rows[rows.frame == frame].columns["box"][TELL_TALE], box)


def test_only_fitting_scores_a_training_clip_by_the_svm_of_the_other_half():
    training = training_set()
    crossed, plain = fitted(training, min_area=0), fitted(training, min_area=0, cross_fit=False)
    halves = mining.split_halves(training.labels, training.groups, 0)

    def best(svms, features):
        appearance = features["proposals"].columns["appearance"][: PER_FRAME - 1]
        return decision_values(svms[:, 0, 0], crossed.project(appearance)).amax(1)

    for i, features in enumerate(training.clips[:6]):
        both, held_out = best(crossed.svms, features), crossed.of_training_clip(features, i)
        torch.testing.assert_close(held_out.columns["score"][0], both[1 - halves[i]])
        torch.testing.assert_close(crossed(features).columns["score"][0], both.mean())
        torch.testing.assert_close(plain(features).columns["score"][0], best(plain.svms, features)[0])


def test_clips_get_the_same_patches_together_as_alone():
    detectors, clips = fitted(training_set()), [clip(0), clip(1, keys=()), clip(2, keys=(5,))]

    for together, alone in zip(detectors.batch(clips), map(detectors, clips), strict=True):
        torch.testing.assert_close(
            {"frame": together.frame, **together.columns}, {"frame": alone.frame, **alone.columns}
        )


def test_workers_and_reloading_change_nothing():
    training, new = training_set(), clip(1)
    detectors = fitted(training)

    for other in (fitted(replace(training, workers=3)), reloaded(detectors)):
        torch.testing.assert_close(other.learnt(), detectors.learnt(), rtol=0, atol=0)
        assert torch.equal(other(new).columns["score"], detectors(new).columns["score"])


def test_picks_replace_the_ranking_of_their_class_only():
    training = training_set()
    ranked = fitted(training)
    second = ranked.candidate[1, 1].item()

    picked = fitted(training, picks=[[1, second]])

    assert picked.candidate[1].tolist() == [second, -1, -1]
    assert torch.equal(picked.svms[:, 1, 0], ranked.svms[:, 1, 1])
    assert torch.equal(picked.candidate[0], ranked.candidate[0])
    with pytest.raises(InputError, match="no candidate 999"):
        fitted(training, picks=[[1, 999]])
    with pytest.raises(InputError, match="beyond the 3"):
        fitted(training, picks=[[3, 0]])


@pytest.mark.parametrize(
    ("labels", "groups"), [([0, 1], [0, 1]), ([0, 1], [0, 0]), ([0, 0, 1, 1], [0, 0, 1, 1])]
)
def test_one_clip_or_one_group_is_enough_for_a_class(labels, groups):
    detectors = fitted(TrainingSet([clip(label) for label in labels], labels, groups))

    assert (detectors.candidate[:, 0] >= 0).all()
    assert detectors(clip(0)).columns["score"].isfinite().all()


def test_clips_and_classes_without_proposals_give_no_patches():
    bare = clip(0, keys=())
    some = fitted(TrainingSet([bare, bare, clip(1), bare, clip(2)], [0, 0, 1, 1, 2], range(5)))
    none = fitted(TrainingSet([bare, bare], [0, 1], [0, 1]))

    assert (some.candidate[:, 0] >= 0).tolist() == [False, True, True]
    assert len(some(bare)) == len(none(bare)) == len(none(clip(0))) == 0


@pytest.mark.parametrize(
    "settings", [{"rounds": 1}, {"cost": 0}, {"picks": [3]}, {"picks": [[0, 1], [0, 2]], "per_class": 1}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError):
        PatchDetectors(**settings)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 5)), min_size=1, max_size=30), st.integers(0, 9))
def test_every_class_of_two_clips_is_in_both_halves(clips, seed):
    labels, groups = zip(*clips, strict=True)

    halves = mining.split_halves(labels, groups, seed)

    for label in set(labels):
        own = [half for half, other in zip(halves, labels, strict=True) if other == label]
        assert len(set(own)) == min(2, len(own))


@pytest.mark.parametrize("shared", [True, False])
def test_halves_keep_groups_whole_and_classes_even(shared):
    labels = torch.arange(36) // 12
    groups = torch.arange(36) // 3 % (4 if shared else 12)

    halves = torch.tensor(mining.split_halves(labels.tolist(), groups.tolist(), 0))

    assert halves.view(3, 12).sum(1).tolist() == [6, 6, 6]
    assert all(len(halves[groups == group].unique()) == 1 for group in groups.unique())


def test_members_are_the_best_above_the_margin_and_two_a_clip():
    scores = torch.tensor([[5.0, 4, 3, 2, -0.5, -2], [-3, -1, -2, -4, 0, -5]])

    members = mining.top_members(scores, torch.tensor([0, 0, 0, 1, 1, 2]), 3, 2)

    assert members.int().tolist() == [[1, 1, 0, 1, 0, 0], [0, 0, 0, 0, 1, 0]]


def test_ranking_wants_both_purity_and_discrimination_and_skips_twins():
    own = torch.tensor([True, True, False, False])
    clip_scores = torch.tensor([[1.0, 1, 2, 2], [1, 1, -1, -1], [-1, -1, 0, 0], [0.9, 0.9, -1, -1]])
    weights = torch.tensor([[1.0, 0, 0], [0, 1, 0], [0, 0, 1], [0, 1, 0.1]])

    assert mining.best_distinct(mining.merit(clip_scores, own), weights, 2, 0.9, torch.zeros(4, 4)) == [1, 0]


@pytest.mark.parametrize(("variety", "taken"), [(0, [0, 1]), (1, [0, 2])])
def test_variety_prefers_a_weaker_detector_that_finds_other_patches(variety, taken):
    scores = torch.tensor([[1.0, 0, 0, 0], [0.9, 0.1, 0, 0], [0, 0, 1, 0]])

    redundancy = variety * mining.likeness(scores)

    assert mining.best_distinct(torch.tensor([2.0, 1.5, 1]), torch.eye(3), 2, 0.9, redundancy) == taken
