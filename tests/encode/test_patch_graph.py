from dataclasses import replace
from itertools import combinations

import pytest
import torch
import torch.nn.functional as F

from action_mlp._util.errors import InputError
from action_mlp.classify.chi2_svm import Chi2SVM
from action_mlp.core.encoded import Encoded
from action_mlp.core.features import Features
from action_mlp.encode import key_frames
from action_mlp.encode.bag_of_words import BagOfWords
from action_mlp.encode.codebooks import KMeansCodebook
from action_mlp.encode.detectors import PatchDetectors
from action_mlp.encode.patch_graph import PatchGraph
from action_mlp.encode.vocabulary import Vocabulary
from action_mlp.ops.motion.pairs import speed_bins
from action_mlp.ops.regions.packed import inside_regions
from tests.encode.patch_clips import KEYS, SIZE, WORDS, clip, moved, training_set

WIDTH = 1839
TERMS = ("global", "unary", "pair", "response", "appearance", "layout", "limbs")


def vocabulary(source="tracks"):
    stage = Vocabulary(codebook=KMeansCodebook(words=12, samples=100), source=source)
    stage.restore(
        {f"words_{name}": torch.arange(size * 2.0).view(-1, 2) ** 2 for name, size in WORDS.items()}
    )
    return stage


def annotated(detectors, features):
    return features.with_set("patches", detectors(features))


@pytest.fixture(scope="module")
def mined():
    torch.manual_seed(0)
    training, detectors = training_set(width=WIDTH), PatchDetectors(per_class=3)
    detectors.fit(training)
    return detectors, replace(training, clips=[annotated(detectors, one) for one in training.clips])


def fitted(mined, **settings):
    graph = PatchGraph(vocabulary=vocabulary(), detectors=mined[0], **settings)
    graph.fit(mined[1])
    return graph


def scattered_patches(features):
    """Nine detectors that choose at random, and fire three times in four."""
    rows = features["proposals"]
    chosen = (torch.randint(8, (len(KEYS), 9)) + 8 * torch.arange(len(KEYS))[:, None]).flatten().int()
    columns = {
        "detector": torch.arange(9).repeat(len(KEYS)).int(),
        "proposal": chosen,
        "box": rows.columns["box"][chosen],
        "score": 2 * torch.rand(len(chosen)) - 1.5,
    }
    return features.with_set("patches", replace(rows[chosen], columns=columns))


def slow_patches(features):
    """(key frame, detector) to {track: {frame: position}}, for each patch that fired."""
    tracks, patches, found = features["tracks"], features["patches"], {}
    lives = [
        dict(zip(range(last - 15, last + 1), path, strict=True))
        for last, path in zip(tracks.frame.tolist(), tracks.columns["path"], strict=True)
    ]
    for row in (patches.columns["score"] > -1).nonzero()[:, 0]:
        key = patches.frame[row].item()
        region = features["proposals"].columns["region"][patches.columns["proposal"][row]][None]
        found[key, patches.columns["detector"][row].item()] = {
            n: life
            for n, life in enumerate(lives)
            if key in life and inside_regions(region, life[key][None], SIZE)
        }
    return found


def slow_histograms(features, tracks):
    words = features["words"].columns
    return [
        F.normalize(words[c][list(tracks)].bincount(minlength=n).float(), p=1, dim=0)
        for c, n in WORDS.items()
    ]


def slow_path(patch, key):
    path = {key: torch.stack([life[key] for life in patch.values()]).mean(0)}
    for way in (1, -1):
        t = key
        while steps := [life[t + way] - life[t] for life in patch.values() if t + way in life]:
            path[t + way] = path[t] + torch.stack(steps).mean(0)
            t += way
    return path


def slow_edges(features):
    """Class, pair, speeds (T, 2) and histogram distances of every edge."""
    patches = slow_patches(features)
    for key, label, (pair, ends) in (
        (k, c, p) for k in KEYS for c in range(3) for p in enumerate(combinations(range(3), 2))
    ):
        both = [patches.get((key, 3 * label + end)) for end in ends]
        if all(both):
            first, second = (slow_path(patch, key) for patch in both)
            shared = sorted(first.keys() & second.keys())
            if len(shared) > 7:
                speed = torch.stack([(first[t] - second[t]).abs() for t in shared]).diff(dim=0)
                histograms = zip(*(slow_histograms(features, patch) for patch in both), strict=True)
                yield label, pair, speed, torch.stack([(a - b).norm() for a, b in histograms])


def values(encoded, term):
    return torch.cat(
        [block.values.to_dense().float().cpu() for block in encoded.blocks if block.term == term]
    )


def test_unary_histograms_count_each_track_of_a_detector_once(mined):
    features = scattered_patches(clip(0))
    patches = slow_patches(features)

    encoded = fitted(mined, terms=["unary"])(features)

    for detector, row in enumerate(values(encoded, "unary").view(9, -1)):
        tracks = {n for key in KEYS for n in patches.get((key, detector), ())}
        torch.testing.assert_close(row, torch.cat(slow_histograms(features, tracks)), atol=1e-3, rtol=0)
    assert [block.owner for block in encoded.blocks] == [0, 1, 2]


def test_with_a_recall_a_detector_fires_on_its_own_class_and_not_on_others(mined):
    graph = fitted(mined, terms=["unary"], recall=0.75)

    fired = graph.fired(mined[1].clips).columns

    best = fired["clip"][fired["detector"] == 0]
    assert len(best) == 13  # of the class's 18 key frames
    assert {mined[1].labels[i] for i in best} == {0}


def test_max_words_keeps_the_most_frequent(mined):
    features = scattered_patches(clip(0))
    full, cut = (values(fitted(mined, terms=["unary"], max_words=n)(features), "unary") for n in (12, 2))
    full, cut = full.view(9, -1)[:, 7:], cut.view(9, -1)[:, 7:]

    best = full.argsort(dim=1, descending=True, stable=True)[:, :2]
    expected = F.normalize(torch.zeros_like(full).scatter(1, best, full.gather(1, best)), p=1)
    torch.testing.assert_close(cut, expected, atol=1e-3, rtol=0)


def test_pair_features_and_their_scales_follow_the_equations(mined):
    features = scattered_patches(clip(0, count=300))
    edges = list(slow_edges(features))
    graph = fitted((mined[0], replace(mined[1], clips=[features], labels=[0], groups=[0])), terms=["pair"])

    expected = torch.zeros(3, 3, 20)
    for label, pair, speed, distance in edges:
        moves = speed_bins(speed, graph.top_speed).mean(0).flatten()
        expected[label, pair] += torch.cat([moves, (-distance / graph.mean_distance).exp()]) / len(KEYS)

    assert 5 < len(edges) < 27
    torch.testing.assert_close(values(graph(features), "pair"), expected.flatten(1), atol=1e-3, rtol=0)
    torch.testing.assert_close(graph.mean_distance, torch.stack([edge[3] for edge in edges]).mean(0))
    speeds = torch.cat([edge[2] for edge in edges]).abs()
    assert (speeds <= graph.top_speed).float().mean() == pytest.approx(0.95, abs=0.01)


def test_the_global_term_alone_is_the_bag_of_words_and_mines_nothing():
    graph = PatchGraph(vocabulary=vocabulary(), detectors=PatchDetectors(), terms=["global"])
    features = clip(0)

    assert graph.annotators == [graph.vocabulary]
    assert torch.equal(graph(features).dense(), BagOfWords(vocabulary=vocabulary())(features).dense())


@pytest.mark.parametrize("term", TERMS)
def test_a_term_needs_only_the_sets_that_it_names(mined, term):
    graph, features = fitted(mined, terms=[term]), mined[1].clips[0]

    encoded = graph(Features({name: features[name] for name in graph.reads}, features.info))

    together = [block for block in fitted(mined, terms=TERMS)(features).blocks if block.term == term]
    assert torch.equal(encoded.dense(), Encoded.of_clips(together).dense())


def test_responses_alone_classify_new_clips(mined):
    graph, svm = fitted(mined, terms=["response"]), Chi2SVM()
    svm.fit(Encoded.concat([graph(one) for one in mined[1].clips]), torch.tensor(mined[1].labels))

    new = Encoded.concat([graph(annotated(mined[0], clip(label, WIDTH))) for label in (2, 0, 1)])

    assert svm(new).argmax(1).tolist() == [2, 0, 1]


def test_appearance_points_from_the_nearest_word_to_the_parts(mined):
    graph, features = fitted(mined, terms=["appearance"]), scattered_patches(clip(0, WIDTH))
    features["proposals"].columns["appearance"][:] = 0.5
    graph.part_centres = torch.tensor([[9.0] * 144, [0.25] * 72 + [1.0] * 72])

    above, below = graph(features).dense().view(2, 2, 144)

    assert not torch.cat([above[0], below[0], above[1, 72:], below[1, :72]]).any()
    torch.testing.assert_close(above[1, :72], torch.full((72,), 1 / 216))
    torch.testing.assert_close(below[1, 72:], torch.full((72,), 2 / 216))


@pytest.mark.parametrize(
    ("missing", "terms"), [({"keys": ()}, TERMS[1:5]), ({"count": 0}, TERMS[:3] + TERMS[5:])]
)
def test_a_clip_without_proposals_or_tracks_gives_zeros(mined, missing, terms):
    bare = annotated(mined[0], clip(0, WIDTH, **missing))
    graph = fitted((mined[0], replace(mined[1], clips=[bare], labels=[0], groups=[0])), terms=terms)

    assert not graph(bare).dense().any()
    assert graph(mined[1].clips[0]).dense().isfinite().all()


@pytest.mark.parametrize("settings", [{"max_words": 3}, {"patch_words": 4, "speed_power": 2.0}])
@pytest.mark.parametrize("values_at_once", [1, 1 << 26])
def test_clips_get_the_same_rows_together_as_alone(mined, settings, values_at_once, monkeypatch):
    graph = fitted(mined, terms=TERMS, **settings)
    clips = [
        clip(0, WIDTH, count=n, keys=keys) for n, keys in ((90, KEYS), (0, KEYS), (40, ()), (200, (0, 25)))
    ]
    clips = [annotated(mined[0], one) for one in clips]
    alone = torch.cat([graph(one).dense() for one in clips])
    monkeypatch.setattr(key_frames, "_VALUES_AT_ONCE", values_at_once)
    monkeypatch.setattr(key_frames, "_KEY_FRAME_VALUES", values_at_once)

    torch.testing.assert_close(graph.batch(clips).dense(), alone, atol=1e-3, rtol=0)


def test_patches_count_groups_of_similar_words(mined):
    features = scattered_patches(clip(0))
    grouping = fitted(mined, terms=["unary"], patch_words=3)

    grouped = values(grouping(features), "unary").view(9, 2, 3)[:, 1]

    single = values(fitted(mined, terms=["unary"])(features), "unary").view(9, -1)[:, 7:]
    assert len(grouping.groups_hog.unique_consecutive()) == 3  # the words lie along a curve
    torch.testing.assert_close(
        grouped, single @ F.one_hot(grouping.groups_hog.long()).float(), atol=1e-3, rtol=0
    )


def test_a_restored_graph_gives_the_same_on_any_device(mined, device):
    graph, features = fitted(mined, terms=TERMS), mined[1].clips[0]
    other = PatchGraph(vocabulary=vocabulary(), detectors=PatchDetectors(per_class=3), terms=TERMS)
    other.restore(graph.learnt())

    encoded = other.to(device)(moved(features, device))

    torch.testing.assert_close(encoded.dense().cpu(), graph(features).dense(), atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    "settings",
    [
        {"terms": []},
        {"terms": "global"},
        {"terms": ["triple"]},
        {"overlap": -1},
        {"terms": ["pretrained"]},
        {"detectors": PatchDetectors(per_class=1)},
        {"vocabulary": vocabulary("surf")},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError):
        PatchGraph(**{"vocabulary": vocabulary(), "detectors": PatchDetectors(), **settings})
