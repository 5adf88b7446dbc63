import pytest
import torch

from action_mlp.extract import Frames, PretrainedStills
from tests import tiny


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return tiny.write_image_model(tmp_path_factory.mktemp("weights"))


def test_a_row_is_the_networks_output_for_the_normalised_frame(weights):
    from transformers import AutoModel

    rgb = torch.randint(256, (4, 3, 28, 42), dtype=torch.uint8)

    rows = PretrainedStills(weights=str(weights), area_px=28 * 42)(Frames(rgb, 12.5))

    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    expected = AutoModel.from_pretrained(weights)((rgb[3:] / 255 - mean) / deviation).pooler_output
    assert torch.allclose(rows.channels["pooled"], expected, atol=1e-5)


@pytest.mark.parametrize(("fps", "frame"), [(12.5, 3), (64, 16)])  # the second starts a run
def test_the_moving_channel_is_the_patch_that_changed(weights, fps, frame):
    from transformers import AutoModel

    rgb = torch.randint(100, (1, 3, 28, 42), dtype=torch.uint8).repeat(frame + 1, 1, 1, 1)
    rgb[-1, :, 14:, :14] += 150

    rows = PretrainedStills(weights=str(weights), area_px=28 * 42)(Frames(rgb, fps))

    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    tokens = AutoModel.from_pretrained(weights)((rgb[-1:] / 255 - mean) / deviation).last_hidden_state
    assert torch.allclose(rows.channels["moving"], tokens[:, 1 + 3], atol=1e-4)
