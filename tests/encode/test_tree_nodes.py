import pytest
import torch

from action_mlp._util.errors import InputError
from action_mlp.core.features import ClipInfo, Features, FeatureSet
from action_mlp.encode.codebooks import KMeansCodebook
from action_mlp.encode.tree_nodes import TreeNodes
from action_mlp.encode.vocabulary import Vocabulary
from tests.encode.patch_clips import pack_regions


def encoder(source="tracks", **settings):
    vocabulary = Vocabulary(codebook=KMeansCodebook(words=5, samples=50), source=source)
    vocabulary.restore({"words_hog": torch.eye(5)})
    return TreeNodes(vocabulary=vocabulary, **settings)


def clip():
    """Five tracks with a word each. The last node is the left quarter, the one before the left half."""
    last = torch.tensor([15, 15, 15, 15, 40], dtype=torch.int32)
    path = torch.tensor([[5.0, 5], [5, 5], [25, 5], [70, 5], [5, 5]])[:, None].repeat(1, 16, 1)
    path[1, :10, 0] = 70  # arrives in time for the second key frame
    masks = (torch.arange(80) < torch.tensor([40, 20, 40, 20])[:, None, None]).expand(-1, 30, -1)
    columns = {"region": pack_regions(masks), "order": torch.tensor([1, 0, 1, 0]), "box": torch.ones(4, 4)}
    sets = {
        "tracks": FeatureSet(last, path.mean(1), columns={"path": path}),
        "words": FeatureSet(last, path.mean(1), columns={"hog": torch.arange(5, dtype=torch.int32)}),
        "proposals": FeatureSet(torch.tensor([0, 0, 10, 10]).int(), torch.zeros(4, 2), columns=columns),
    }
    return Features(sets, ClipInfo(41, 25, 30, 80))


@pytest.mark.parametrize("nodes", [1, 3])
def test_each_node_counts_the_tracks_inside_it_once(nodes, device):
    expected = torch.tensor([[1 / 2, 1 / 2, 0, 0, 0], [1 / 3, 1 / 3, 1 / 3, 0, 0], [0, 0, 0, 0, 0]])
    features = clip()
    moved = Features({name: rows.to(device) for name, rows in features.sets.items()}, features.info)

    torch.testing.assert_close(encoder(nodes=nodes)(moved).dense().view(nodes, 5).cpu(), expected[:nodes])


def test_a_clip_without_proposals_gives_zeros():
    features = clip()

    assert encoder()(features.with_set("proposals", features["proposals"][:0])).dense().tolist() == [[0] * 20]


def test_words_of_other_rows_than_tracks_are_refused():
    with pytest.raises(InputError, match="tracks"):
        encoder(source="surf")
