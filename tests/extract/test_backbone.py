import json

import huggingface_hub
import pytest
import torch
import transformers

from action_mlp import InputError
from action_mlp.extract import Backbone, backbone
from tests import tiny

SMALL = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
IMAGE_MODELS = {
    "ViT": ("ViT", SMALL | {"image_size": 32, "patch_size": 8}),
    "DeiT": ("DeiT", SMALL | {"image_size": 32, "patch_size": 8}),
    "CLIPVision": ("CLIP", SMALL | {"image_size": 32, "patch_size": 8}),
    "Swin": ("ViT", {"embed_dim": 4, "depths": [1, 1], "num_heads": [1, 1], "window_size": 2}),
    "ResNet": ("ConvNext", {"embedding_size": 4, "hidden_sizes": [4, 8], "depths": [1, 1]}),
    "MobileNetV2": ("MobileNetV2", {"depth_multiplier": 0.1, "initializer_range": 0.3}),
}
COMMIT = "c0ffee" + "0" * 34


def write(folder, family, kind=transformers.AutoModel):
    processor, settings = IMAGE_MODELS[family]
    network = kind.from_config(getattr(transformers, f"{family}Config")(**settings)).eval()
    network.save_pretrained(folder)
    processor = getattr(transformers, f"{processor}ImageProcessor")(image_mean=[0.2, 0.5, 0.7])
    processor.save_pretrained(folder)
    return network, processor


def pictures(*shape):
    return torch.randint(256, shape, dtype=torch.uint8)


@pytest.fixture(autouse=True)
def _nothing_loaded():
    backbone._in_memory.clear()


@pytest.mark.parametrize("family", IMAGE_MODELS)
def test_an_image_model_sees_what_its_own_processor_gives_it_at_any_size(tmp_path, family):
    network, processor = write(tmp_path, family)
    stage, rgb = Backbone(weights=str(tmp_path)), pictures(2, 3, 64, 96)

    pooled, patches = stage(rgb)

    pixels = processor(rgb, do_resize=False, do_center_crop=False, return_tensors="pt").pixel_values
    free = {"interpolate_pos_encoding": True} if "patch_size" in IMAGE_MODELS[family][1] else {}
    assert torch.allclose(pooled, network(pixels, **free).pooler_output.flatten(1), atol=1e-3)
    assert patches.shape[:2] == pooled.shape == (2, stage.width)
    assert 3 * patches.shape[2] == 2 * patches.shape[3]
    assert stage.frames is None


def test_a_vit_that_was_saved_without_a_pooler_gives_its_class_token(tmp_path):
    network, processor = write(tmp_path, "ViT", transformers.AutoModelForImageClassification)
    rgb = pictures(1, 3, 32, 32)

    pooled = Backbone(weights=str(tmp_path))(rgb).pooled

    pixels = processor(rgb, do_resize=False, return_tensors="pt").pixel_values
    assert torch.allclose(pooled, network.vit(pixels).last_hidden_state[:, 0], atol=1e-4)


@pytest.mark.parametrize(
    ("family", "settings", "steps"),
    [
        (
            "VJEPA2",
            {"crop_size": 32, "patch_size": 8, "pred_hidden_size": 24, "pred_num_hidden_layers": 0},
            8,
        ),
        ("VideoMAE", {"num_frames": 4, "patch_size": 8}, 2),
        ("Vivit", {"num_frames": 4, "tubelet_size": [2, 8, 8]}, 2),
        ("Timesformer", {"num_frames": 4, "patch_size": 8}, 4),
    ],
)
def test_a_video_models_patches_keep_their_time_and_place(tmp_path, family, settings, steps):
    unmixed = SMALL | {"num_hidden_layers": 0, "image_size": 32}  # so that a change stays in its patch
    config = getattr(transformers, f"{family}Config")(**unmixed, **settings)
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path)
    stage = Backbone(weights=str(tmp_path))
    rgb = pictures(1, stage.frames, 3, stage.side_px, stage.side_px).repeat(2, 1, 1, 1, 1)
    rgb[1, -1, :, 8:16, 16:24] = 0

    pooled, patches = stage(rgb)

    assert pooled.shape == (2, steps, stage.width)
    assert ((patches[0] - patches[1]).abs().amax(1) > 1e-4).nonzero().tolist() == [[steps - 1, 1, 2]]


def test_other_buffers_under_the_same_name_are_refused(tmp_path):
    network, _ = write(tmp_path, "ResNet")
    stored = Backbone(weights=str(tmp_path)).settings()
    next(network.buffers()).add_(1)
    network.save_pretrained(tmp_path)
    backbone._in_memory.clear()

    with pytest.raises(InputError, match="not those that this model was trained with"):
        Backbone(**stored)(pictures(1, 3, 32, 32))


def test_a_checksum_of_release_0_1_keeps_imagenets_normalisation(tmp_path):
    from action_mlp.extract.hub import load_weights

    network, _ = write(tmp_path, "ResNet")
    stage = Backbone(weights=str(tmp_path), sha256=load_weights(str(tmp_path), None).parameters_sha256)
    rgb = pictures(1, 3, 32, 32)

    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    expected = network((rgb / 255 - mean) / deviation).pooler_output.flatten(1)
    assert torch.allclose(stage(rgb).pooled, expected, atol=1e-4)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The library's own cache, empty, and a stand-in for the hub that records what it is asked."""
    asked, real, repository = [], huggingface_hub.snapshot_download, tmp_path / "models--someone--network"

    def download(name, *, local_files_only=False, **which):
        if local_files_only:
            return real(name, local_files_only=True, cache_dir=tmp_path, **which)
        asked.append(which)
        (repository / "refs").mkdir(parents=True, exist_ok=True)
        (repository / "refs" / "main").write_text(COMMIT)
        if not (repository / "snapshots").exists():
            write(repository / "snapshots" / COMMIT, "ResNet")
        return repository / "snapshots" / COMMIT

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    return asked, repository


def test_the_commit_is_stored_and_then_loaded_from_the_cache_wherever_main_has_gone(hub):
    asked, repository = hub
    first, rgb = Backbone(weights="someone/network"), pictures(1, 3, 32, 32)
    expected = first(rgb).pooled
    write(repository / "snapshots" / ("1" * 40), "ResNet")
    (repository / "refs" / "main").write_text("1" * 40)
    backbone._in_memory.clear()

    again = Backbone(**json.loads(json.dumps(first.settings())))

    assert again.revision == COMMIT
    assert torch.equal(again(rgb).pooled, expected)
    assert len(asked) == 1


def test_pickled_weights_are_refused_and_the_hub_is_not_asked_to_convert_them(hub, monkeypatch):
    folder = hub[1] / "snapshots" / COMMIT
    network, _ = write(folder, "ResNet")
    torch.save(network.state_dict(), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    monkeypatch.setattr("transformers.modeling_utils.auto_conversion", lambda *_, **__: pytest.fail("asked"))

    with pytest.raises(InputError, match=r"cannot load the weights 'someone/network'.*safetensors"):
        Backbone(weights="someone/network")


def test_a_folder_without_weights_is_named(tmp_path):
    with pytest.raises(InputError, match="cannot load the weights"):
        Backbone(weights=str(tmp_path))


@pytest.mark.parametrize("has_instructions", [False, True])
def test_bfloat16_is_used_only_with_its_instructions_and_changes_little(
    tmp_path, monkeypatch, has_instructions
):
    monkeypatch.setattr(backbone, "multiplies_bfloat16", lambda: has_instructions)
    weights, rgb = str(tiny.write_image_model(tmp_path)), pictures(2, 3, 28, 42)

    exact, quick = (Backbone(weights=weights, half_precision=on)(rgb).patches for on in (False, True))

    assert torch.equal(quick, exact) != has_instructions
    assert (quick - exact).norm() < 0.02 * exact.norm()
