"""A synthetic kitchen for method B: ``python -m benchmarks.kitchen FOLDER`` renders it.

A fixed camera looks down on a cluttered worktop. In every clip three hands slide a bowl, a pot and one more
thing to and fro, two of them in step and one against those. Three classes differ only in that thing. The last
two differ only in whether it moves together with the bowl or apart from it. All things lie in view in every
clip, and look alike in grey, so that no count of tracks can tell the classes apart.
"""

import argparse
import math
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from action_mlp.io import write_video

COLOURS = {  # of equal brightness
    "cup": (230, 82, 82),
    "jar": (60, 175, 50),
    "tin": (70, 130, 245),
    "lid": (215, 65, 215),
    "bowl": (150, 138, 10),
    "pot": (0, 175, 205),
}
OBJECT_CLASSES, RELATION_CLASSES = ("cup", "jar", "tin"), ("lid_together", "lid_apart")
HEIGHT, WIDTH, RADIUS_PX = 104, 208, 14


def take(action: str, actor: int, frames: int = 32, seed: int = 0) -> Tensor:
    """``(T, 3, H, W)`` uint8. The actor sets the worktop and the hands; nothing in those tells the class."""
    scene = np.random.default_rng([seed, actor])
    own = np.random.default_rng([seed, actor, (*OBJECT_CLASSES, *RELATION_CLASSES).index(action)])
    worktop = _grain(scene, (HEIGHT, WIDTH), 6, 14) + scene.uniform(110, 170) + scene.uniform(-8, 8, 3)
    skin = np.array([225, 175, 140]) * scene.uniform(0.6, 1.0)
    for _ in range(10):
        corner, sides = scene.integers(0, (WIDTH, HEIGHT)), scene.integers(5, 22, 2)
        cv2.rectangle(
            worktop, corner.tolist(), (corner + sides).tolist(), scene.uniform(50, 210, 3).tolist(), -1
        )
    for i, name in enumerate(own.permutation(list(COLOURS))):
        _paste(worktop, _thing(name, None, own), (i + 0.5) * WIDTH / len(COLOURS), RADIUS_PX + 1)

    thing, _, relation = action.partition("_")
    together = relation == "together" if relation else own.random() < 0.5
    hands = [_thing(name, skin, own) for name in (thing, "bowl", "pot")]
    places = own.permutation([[0.16, 0.56], [0.5, 0.56], [0.84, 0.56]]) * (WIDTH, HEIGHT)
    places += own.uniform(-3, 3, places.shape)
    reach, period, phase = own.uniform(6, 9), own.uniform(20, 28), own.uniform(0, math.tau)
    clip = []
    for t in range(frames):
        frame, shift = worktop.copy(), reach * math.sin(phase + math.tau * t / period)
        for hand, (x, y), way in zip(hands, places, (1, 1, -1) if together else (1, -1, 1), strict=True):
            _paste(frame, hand, x + way * shift, y)
        clip.append(frame + own.normal(0, 1.0, (HEIGHT, WIDTH, 1)))
    return torch.from_numpy(np.stack(clip).clip(0, 255).round().astype(np.uint8)).permute(0, 3, 1, 2)


def _grain(rng: np.random.Generator, size: tuple[int, int], cell_px: int, levels: float) -> np.ndarray:
    noise = rng.normal(0, levels, (size[0] // cell_px + 2, size[1] // cell_px + 2))
    return cv2.resize(noise, size[::-1], interpolation=cv2.INTER_CUBIC)[..., None]


def _thing(name: str, skin: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """A picture with alpha of a patterned disc, in its middle, and of the hand that holds it."""
    side = 5 * RADIUS_PX
    picture = np.zeros((side, side, 4))
    cv2.circle(picture, (side // 2, side // 2), RADIUS_PX, (*COLOURS[name], 1), -1)
    if skin is not None:
        cv2.ellipse(picture, (side // 2, side // 2 + RADIUS_PX + 7), (7, 12), 0, 0, 360, (*skin, 1), -1)
    picture[..., :3] *= 1 + _grain(rng, (side, side), 4, 0.16)
    return picture


def _paste(frame: np.ndarray, picture: np.ndarray, x: float, y: float) -> None:
    shift = np.array([[1, 0, x - len(picture) // 2], [0, 1, y - len(picture) // 2]])
    moved = cv2.warpAffine(picture, shift, (WIDTH, HEIGHT))
    frame[:] = frame * (1 - moved[..., 3:]) + moved[..., :3]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--actors", type=int, default=18)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    for action in (*OBJECT_CLASSES, *RELATION_CLASSES):
        for actor in range(args.actors):
            path = args.folder / action / f"person{actor + 1:02}_{action}.mp4"
            write_video(path, take(action, actor, seed=args.seed), 25)


if __name__ == "__main__":
    main()
