"""The demo's synthetic clips: each actor performs every action in a scene of their own."""

import colorsys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from action_mlp._util.errors import require_not_negative, require_positive
from action_mlp.data.synthetic.figures import ACTIONS, Colour, Look, draw_figure
from action_mlp.io.video import write_video

_FPS = 25
_SIZES = ((320, 240), (352, 240), (304, 228), (336, 252))
_SHAKE_PX = 1.5  # every third actor is filmed by a hand-held camera


@dataclass(frozen=True)
class _Scene:
    """All that an actor's clips share. None of it can give a class away."""

    look: Look
    cycle_frames: float
    background: np.ndarray  # (H, W, 3) uint8
    shake_px: float


def render_demo(folder: Path, *, seed: int = 0, actors: int = 6) -> Path:
    """Render ``<folder>/<class>/personNN_<class>.mp4`` and return ``folder``.

    The folder appears only when it is complete. One that already holds anything is returned as it is.

    Example:
        >>> len(list(render_demo(Path("clips"), actors=1).glob("*/*.mp4")))
        5
    """
    require_positive(actors=actors)
    require_not_negative(seed=seed)
    if _filled(folder):
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial", dir=folder.parent) as scratch:
        partial = Path(scratch, "clips")
        for actor in range(actors):
            rng = np.random.default_rng([seed, actor])
            scene = _scene(actor, rng)
            for action in ACTIONS:
                path = partial / action / f"person{actor + 1:02}_{action}.mp4"
                write_video(path, _perform(action, scene, rng), _FPS)
        try:
            partial.rename(folder)
        except OSError:
            if not _filled(folder):  # else another process finished first
                raise
    return folder


def _filled(folder: Path) -> bool:
    return folder.is_dir() and any(folder.iterdir())


def _scene(actor: int, rng: np.random.Generator) -> _Scene:
    width, height = _SIZES[actor % len(_SIZES)]
    look = Look(
        height_px=height * rng.uniform(0.7, 0.82),
        girth=rng.uniform(0.9, 1.2),
        shirt=_colour(rng.random(), 0.4, 1.0),
        trousers=_colour(rng.random(), 0.5, 0.9),
        skin=_colour(0.07, rng.uniform(0.25, 0.6), rng.uniform(0.65, 1.0)),
    )
    background = np.full((height, width, 3), _colour(rng.random(), 0.3, 0.42), np.float32)
    for cell_px, contrast in ((48, 16), (12, 10), (4, 9)):
        noise = rng.normal(0, contrast, (height // cell_px, width // cell_px)).astype(np.float32)
        background += cv2.resize(noise, (width, height), interpolation=cv2.INTER_CUBIC)[..., None]
    shake_px = _SHAKE_PX if actor % 3 == 2 else 0.0
    return _Scene(look, rng.uniform(13, 17), background.clip(0, 255).astype(np.uint8), shake_px)


def _colour(hue: float, saturation: float, value: float) -> Colour:
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(hue, saturation, value))
    return red, green, blue


def _perform(action: str, scene: _Scene, rng: np.random.Generator) -> Tensor:
    """One take, as ``(T, 3, H, W)`` uint8 RGB."""
    height, width = scene.background.shape[:2]
    ground_px = complex(width * rng.uniform(0.35, 0.55), height * rng.uniform(0.92, 0.96))
    first_cycle = rng.uniform(-0.5, 0.5)
    shake_phase, shake_rate = rng.uniform(0, 2 * np.pi, 2), rng.uniform(0.25, 0.45, 2)
    frames = []
    for t in range(rng.integers(34, 39)):
        frame = scene.background.copy()
        draw_figure(frame, ACTIONS[action](first_cycle + t / scene.cycle_frames), scene.look, ground_px)
        if scene.shake_px:
            shift = np.column_stack([np.eye(2), scene.shake_px * np.sin(shake_phase + shake_rate * t)])
            frame = cv2.warpAffine(frame, shift, (width, height), borderMode=cv2.BORDER_REFLECT)
        frames.append(frame)
    return torch.from_numpy(np.stack(frames)).permute(0, 3, 1, 2)
