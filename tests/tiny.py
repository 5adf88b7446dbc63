"""Tiny synthetic clips of a sliding square, and pipelines scaled down to fit them."""

import numpy as np
import torch

from action_mlp import ActionRecognizer
from action_mlp.io.video import write_video
from tests.extract.moving_square import blotches

MOVES = {"down": (0, 2), "right": (2, 0), "slant": (2, 2)}
SMALL = {
    "fast": ["tracks.area_px=4800", "stills.area_px=2400", "encoder.components=8", "encoder.dimensions=8"],
    "mds": [
        "preprocess.enlarge=false",
        "points.stride=1",
        "sampler.points=30",
        "codebook.words=12",
        "encoder.windows=5",
    ],
    "trajectories": ["codebook.words=12"],
    "midlevel": ["codebook.words=12", "saliency.regions=60", "proposals.key_step=4", "detectors.per_class=3"],
}


def sliding(move, person, frames=19):
    """``(T, 3, 72, 88)`` uint8. The square's stripes lie across its path; the person sets the rest."""
    generator = torch.Generator().manual_seed(person)
    rgb = blotches(72, 88, generator).repeat(frames, 1, 1, 1)
    dx, dy = MOVES[move]
    y, x = torch.meshgrid(torch.arange(26), torch.arange(26), indexing="ij")
    square = blotches(26, 26, generator) / 2 + 63 * (1 + torch.sin((x * dx + y * dy) / 4))
    for t in range(frames):
        top, left = 4 + person % 4 + dy * t, 6 + 2 * (person % 4) + dx * t
        rgb[t, :, top : top + 26, left : left + 26] = square
    return rgb.round().to(torch.uint8)


def still(frames=19):
    return sliding("down", 0, 1).repeat(frames, 1, 1, 1)


def write_folder(root, people=(1, 2, 3)):
    for move in MOVES:
        for person in people:
            write_video(root / move / f"person{person:02}_{move}.mp4", sliding(move, person), 25)
    return root


def overrides(pipeline, *more):
    return [*SMALL.get(pipeline, ()), "workers=1", "device=cpu", *more]


def unfitted(pipeline="mds", *more):
    return ActionRecognizer.from_pipeline(pipeline, overrides(pipeline, *more))


def fitted(root, pipeline="mds", *more):
    paths = sorted(root.glob("*/*.mp4"))
    return unfitted(pipeline, *more).fit(paths, [path.parent.name for path in paths])


def write_image_model(folder, seed=0):
    """DINOv2's architecture, tiny and untrained. NumPy's legacy generator never changes its numbers."""
    from transformers import Dinov2Config, Dinov2Model

    config = Dinov2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=2, image_size=28)
    return _write_network(Dinov2Model(config), folder, seed)


def write_video_model(folder, seed=0):
    """X-CLIP's architecture, likewise. It takes four frames."""
    from transformers import XCLIPConfig, XCLIPModel

    small = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    vision = small | {"image_size": 32, "patch_size": 8, "num_frames": 4, "mit_intermediate_size": 16}
    config = XCLIPConfig(text_config=small, vision_config=vision | {"mit_hidden_size": 16}, projection_dim=16)
    return _write_network(XCLIPModel(config), folder, seed)


def _write_network(network, folder, seed):
    for weight in network.requires_grad_(False).parameters():
        weight.copy_(torch.as_tensor(np.random.RandomState(seed).normal(0, 0.2, tuple(weight.shape))))
    network.save_pretrained(folder)
    return folder


def fusion(root, weights, *more, pipeline="fusion"):
    return fitted(
        root, pipeline, *SMALL["fast"], f"pretrained.weights={weights}", "pretrained.area_px=1200", *more
    )
