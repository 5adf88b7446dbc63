import pytest
import torch
import torch.nn.functional as F

from action_mlp import ActionRecognizer, InputError
from action_mlp.extract import Backbone, PretrainedRegions
from tests import tiny


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return str(tiny.write_image_model(tmp_path_factory.mktemp("weights")))


def test_a_region_gets_the_mean_of_its_own_frames_patches(weights):
    backbone, rgb = Backbone(weights=weights), torch.randint(256, (2, 3, 28, 56), dtype=torch.uint8)
    masks = torch.zeros(2, 8, 8, dtype=torch.bool)
    masks[0, :4, 6:] = masks[1, :, :4] = True

    found = PretrainedRegions(backbone=backbone, area_px=28 * 56)(rgb, torch.tensor([1, 0]), masks)

    patches = backbone(rgb).patches
    expected = F.normalize(torch.stack([patches[1, :, 0, 3], patches[0, :, :, :2].mean((1, 2))]))
    torch.testing.assert_close(found.float(), expected, atol=1e-3, rtol=0)


def test_the_experiment_mines_on_the_models_features_and_reloads(weights, tiny_folder, tmp_path):
    small = [f"proposals.pretrained.backbone.weights={weights}", "proposals.pretrained.area_px=3200"]
    model = tiny.fitted(tiny_folder, "midlevel", "experiment=midlevel_pretrained", *small)
    clips = [tiny.sliding(move, 7) for move in tiny.MOVES]

    model.save(tmp_path / "model")

    assert model.encoder.detectors.centre.shape == (16,)
    assert ActionRecognizer.load(tmp_path / "model")(clips).argmax(1).tolist() == [0, 1, 2]


def test_detectors_that_find_no_embedding_name_the_experiment(tiny_folder):
    with pytest.raises(InputError, match="experiment=midlevel_pretrained"):
        tiny.fitted(tiny_folder, "midlevel", "detectors.sees=embedding")
