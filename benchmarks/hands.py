"""Accuracy on synthetic 1080p clips whose classes differ only in a hand's path of 10 to 20 px.

Run ``python -m benchmarks.hands FOLDER [overrides]``. The clips are rendered into FOLDER once.
"""

import cmath
import math
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import torch

from action_mlp.cli import main as action_mlp
from action_mlp.data.synthetic.figures import Look, Pose, draw_figure
from action_mlp.io.video import write_video

PATHS = {  # from an angle to a point within the unit circle
    "chop": lambda angle: 1j * math.sin(angle),
    "wipe": math.sin,
    "stir": lambda angle: cmath.exp(1j * angle),
    "unwind": lambda angle: cmath.exp(-1j * angle),
}
RATES = (25, 30, 25, 60)
SHAKE_PX = 3.0  # every third actor is filmed by a hand-held camera
NOISE_LEVELS = 2.0


def take(action: str, actor: int, size: tuple[int, int] = (1080, 1920), seconds: float = 2.0) -> torch.Tensor:
    """``(T, 3, H, W)`` uint8 at the actor's rate. The actor sets the scene; nothing in it tells the class."""
    scene, own = np.random.default_rng(actor), np.random.default_rng([actor, list(PATHS).index(action)])
    height, width = size
    shirt, trousers = map(tuple, scene.integers(60, 256, (2, 3)).tolist())
    look = Look(height * scene.uniform(0.35, 0.8), scene.uniform(0.9, 1.2), shirt, trousers, (225, 175, 140))
    background = np.full((height, width, 3), scene.uniform(70, 140, 3), np.float32)
    for cell_px in (120, 30, 8):
        noise = scene.normal(0, 11, (height // cell_px, width // cell_px)).astype(np.float32)
        background += cv2.resize(noise, (width, height), interpolation=cv2.INTER_CUBIC)[..., None]
    background = background.clip(0, 255).astype(np.uint8)
    grain = own.normal(0, NOISE_LEVELS, (height + 64, width, 3)).round().astype(np.int8)

    ground_px = complex(width * own.uniform(0.25, 0.7), height * own.uniform(0.85, 0.95))
    radius = own.uniform(10, 20) / 2 / look.height_px
    phase, hertz, shake_phase = own.uniform(0, math.tau), own.uniform(1.0, 2.0), own.uniform(0, math.tau, 2)
    fps, frames = RATES[actor % len(RATES)], []
    for t in np.arange(0, seconds, 1 / fps):
        hand = 0.24 - 0.62j + radius * PATHS[action](phase + math.tau * hertz * t)
        frame = background.copy()
        draw_figure(frame, Pose(hands=(Pose().hands[0], hand)), look, ground_px)
        if actor % 3 == 2:
            shift = np.column_stack([np.eye(2), SHAKE_PX * np.sin(shake_phase + np.array([7, 9]) * t)])
            frame = cv2.warpAffine(frame, shift, (width, height), borderMode=cv2.BORDER_REFLECT)
        frames.append(cv2.add(frame, grain[own.integers(64) :][:height], dtype=cv2.CV_8U))
    return torch.from_numpy(np.stack(frames)).permute(0, 3, 1, 2)


def main(folder: str, *overrides: str, actors: int = 9) -> None:
    for actor in range(actors):
        for action in PATHS:
            if not (path := Path(folder, action, f"person{actor + 1:02}_{action}.mp4")).exists():
                write_video(path, take(action, actor), RATES[actor % len(RATES)])
    with tempfile.TemporaryDirectory() as out:
        action_mlp(["train", folder, "--out", out, "protocol=leave_one_group_out", "refit=false", *overrides])


if __name__ == "__main__":
    main(*sys.argv[1:])
