import pytest
import torch

from action_mlp.core.features import ClipInfo, Features, Tracks
from action_mlp.encode.base import TrainingSet
from action_mlp.encode.fisher_vectors import FisherVectors


def clip_of(descriptors, first=0):
    count = len(descriptors)
    rows = Tracks(first + torch.arange(count) // 10, torch.zeros(count, 2), {"hog": descriptors})
    return Features({"tracks": rows}, ClipInfo(500, 25.0, 48, 64))


def fitted(**settings):
    encoder = FisherVectors(terms={"motion": "tracks"}, components=2, **settings)
    encoder.fit(TrainingSet([clip_of(torch.rand(120, 5))], [0], [0]))
    return encoder


@pytest.mark.parametrize(("time_weight", "differs"), [(0.0, False), (1.2, True)])
def test_the_order_of_the_tracks_counts_but_not_when_they_begin(time_weight, differs):
    encoder, rows = fitted(time_weight=time_weight), torch.rand(120, 5).sort(0).values

    clips = [clip_of(rows), clip_of(rows[:0]), clip_of(rows, first=300), clip_of(rows.flip(0))]
    early, empty, late, reverse = encoder.batch(clips).dense().float()

    assert not empty.any()
    assert torch.allclose(early, late, atol=1e-3)
    assert bool((early - reverse).norm() > 0.1) == differs


def test_rows_of_no_weight_change_nothing():
    encoder, rows = fitted(), torch.rand(40, 5)
    weighted = clip_of(rows)
    weighted["tracks"].columns["weight"] = (torch.arange(40) < 25).float()

    assert torch.allclose(encoder(weighted).dense(), encoder(clip_of(rows[:25])).dense(), atol=1e-3)
