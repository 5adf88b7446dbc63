import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from action_mlp.core.features import ClipInfo, Features, FeatureSet
from action_mlp.encode.bag_of_words import BagOfWords
from action_mlp.encode.base import TrainingSet
from action_mlp.encode.codebooks import CategoryCodebook, ComponentCodebook, KMeansCodebook
from action_mlp.encode.vocabulary import Vocabulary
from action_mlp.encode.window_histograms import WindowHistograms, window_starts
from action_mlp.ops.learning.rbf import rbf_kernel


def clip(descriptors, frame=None):
    frame = torch.zeros(len(descriptors)) if frame is None else torch.as_tensor(frame)
    rows = FeatureSet(frame.int(), torch.zeros(len(frame), 2), {"surf": descriptors.half()})
    return Features({"points": rows}, ClipInfo(200, 25, 240, 320))


def encode(kind, words, frame, size, **settings):
    vocabulary = Vocabulary(codebook=KMeansCodebook(words=size, samples=1), source="points", agreement=1)
    vocabulary.set_words("surf", torch.arange(float(size))[:, None])
    features = clip(torch.as_tensor(words)[:, None], frame)
    return kind(vocabulary=vocabulary, **settings)(features.with_set("words", vocabulary(features))).dense()


def test_window_starts():
    starts, short = window_starts(torch.tensor([90, 0]), 50).tolist()

    assert (starts[:6], starts[-1], len(starts)) == ([0, 2, 4, 6, 7, 9], 90, 50)
    assert short == [0] * 50


@given(st.lists(st.lists(st.integers(0, 9), max_size=30), min_size=1, max_size=4), st.integers(1, 6))
def test_a_batch_of_weighted_clips_gets_the_histograms_of_a_slow_count(frames, windows):
    vocabulary = Vocabulary(codebook=KMeansCodebook(words=4, samples=1), source="points")
    vocabulary.set_words("surf", torch.arange(4.0)[:, None])
    clips, expected = [], []
    for own in map(sorted, frames):
        words, weight = torch.randint(4, (len(own),)), torch.randint(1, 5, (len(own),)) / 4
        features = clip(words[:, None], own)
        clips.append(features.with_set("points", replace(features["points"], columns={"weight": weight})))
        used = sorted(set(own))
        for i in range(windows):
            room = max(len(used) - 3, 0)
            window = used[int(i * room / (windows - 1) + 0.5) if windows > 1 else room // 2 :][:3]
            inside = torch.tensor([frame in window for frame in own], dtype=torch.bool)
            expected.append([weight[inside & (words == k)].sum() / (len(window) or 1) for k in range(4)])
    clips = [own.with_set("words", rows) for own, rows in zip(clips, vocabulary.batch(clips), strict=True)]

    found = WindowHistograms(vocabulary=vocabulary, windows=windows, length=3, norm="none").batch(clips)

    torch.testing.assert_close(found.dense(), torch.tensor(expected).half())
    assert found.clip.bincount().tolist() == [windows] * len(clips)


def test_windows_are_mean_counts_over_frames_that_have_descriptors():
    rows = encode(WindowHistograms, [0, 0, 1, 2, 2], [3, 3, 8, 9, 9], 3, windows=2, length=2, norm="none")

    assert rows.tolist() == [[1, 0.5, 0], [0, 0.5, 1]]


def test_a_short_clip_repeats_one_window():
    rows = encode(
        WindowHistograms, [0] * 9 + [1] * 16, [1] * 9 + [2] * 16, 2, windows=3, length=10, norm="sqrt"
    )

    assert torch.allclose(rows.float(), torch.tensor([[0.6, 0.8]] * 3), atol=1e-3)


@pytest.mark.parametrize(("norm", "kernel"), [("none", math.exp(-600)), ("l1", 0.9983), ("l2", 0.3679)])
def test_the_kernel_of_two_half_shared_histograms(norm, kernel):
    a, b = (encode(WindowHistograms, range(at, at + 600), None, 900, windows=1, norm=norm) for at in (0, 300))

    assert float(rbf_kernel(a, b, 1.0)) == pytest.approx(kernel, abs=3e-4)


def test_a_bag_of_words_holds_each_words_share():
    assert encode(BagOfWords, [0, 2, 2, 2], None, 3).tolist() == [[0.25, 0, 0.75]]


def two_classes(workers=1):
    clips = [clip(torch.rand(rows, 2) + 10 * label) for label, rows in [(0, 900), (0, 900), (1, 45)]]
    return TrainingSet(clips, [0, 0, 1], [0, 1, 2], workers=workers)


def words_of(codebook, training):
    vocabulary = Vocabulary(codebook=codebook, source="points")
    vocabulary.fit(training)
    return vocabulary.words["surf"]


def test_each_class_gets_its_own_words_and_fewer_when_it_has_little_data():
    words = words_of(CategoryCodebook(words=20, samples=1000), two_classes())

    assert (words[:, 0] > 5).tolist() == [False] * 20 + [True] * 4


def test_descriptors_are_drawn_evenly_from_the_clips():
    words = words_of(KMeansCodebook(words=1, samples=90), two_classes())

    assert words[0].tolist() == pytest.approx([0.5 + 10 / 3] * 2, abs=0.15)


def test_words_do_not_depend_on_the_number_of_workers():
    found = []
    for workers in (1, 3):
        torch.manual_seed(0)
        found.append(words_of(ComponentCodebook(words=20, samples=1000), two_classes(workers)))

    assert torch.equal(*found)
