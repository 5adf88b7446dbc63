"""Synthetic recordings: a figure performs each action, and fidgets or rests in between."""

from dataclasses import astuple, replace
from pathlib import Path

import cv2
import numpy as np
import torch

from action_mlp._util.errors import require_not_negative, require_positive
from action_mlp._util.files import write_text
from action_mlp.data.synthetic.clips import _FPS, _scene
from action_mlp.data.synthetic.figures import ACTIONS, Pose, draw_figure
from action_mlp.io.video import write_video

_ACTION_FRAMES, _FIDGET_FRAMES, _REST_FRAMES = (50, 80), (40, 80), (25, 50)
_REST_SHARE = 0.3  # of the gaps
_FIDGET = np.array([0.03, 0.09, 0.09, 0.025, 0.025])  # body heights: hip, hands, feet


def render_recordings(folder: Path, *, seed: int = 0, actors: int = 6, rounds: int = 2) -> Path:
    """Render ``<folder>/personNN.mp4``, with every action ``rounds`` times, and return their manifest."""
    require_positive(actors=actors, rounds=rounds)
    require_not_negative(seed=seed)
    lines = ["path,label,group,start_frame,end_frame"]
    for actor in range(actors):
        rng, name = np.random.default_rng([seed, actor]), f"person{actor + 1:02}"
        scene = _scene(actor, rng)
        height, width = scene.background.shape[:2]
        look = replace(scene.look, height_px=0.8 * scene.look.height_px)  # leaves room to walk
        poses = [_joints(Pose())]
        for action in (str(action) for _ in range(rounds) for action in rng.permutation(list(ACTIONS))):
            times = np.arange(count := int(rng.integers(*_ACTION_FRAMES))) - count / 2 + rng.uniform(-4, 4)
            take = [_joints(ACTIONS[action](1 + t / scene.cycle_frames)) for t in times]
            poses += _between(poses[-1], take[0], rng)
            lines.append(f"{name}.mp4,{action},{name},{len(poses)},{len(poses) + count - 1}")
            poses += take
        poses += _between(poses[-1], poses[0], rng)
        frames = np.repeat(scene.background[None], len(poses), axis=0)
        for t, (frame, (hip, *ends)) in enumerate(zip(frames, poses, strict=True)):
            pose = Pose(hip, (ends[0], ends[1]), (ends[2], ends[3]))
            draw_figure(frame, pose, look, complex(width / 2, 0.93 * height))
            if scene.shake_px:
                shift = np.column_stack([np.eye(2), scene.shake_px * np.sin(np.array([0.29, 0.41]) * t)])
                frame[:] = cv2.warpAffine(frame, shift, (width, height), borderMode=cv2.BORDER_REFLECT)
        write_video(folder / f"{name}.mp4", torch.from_numpy(frames).permute(0, 3, 1, 2), _FPS)
    write_text(folder / "intervals.csv", "\n".join(lines) + "\n")
    return folder / "intervals.csv"


def _joints(pose: Pose) -> np.ndarray:
    return np.hstack(astuple(pose))


def _between(last: np.ndarray, following: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """From one pose to another by a movement that is never the same twice, with perhaps a rest halfway."""
    t = np.arange(count := int(rng.integers(*_FIDGET_FRAMES)))[:, None]
    rates, phases = rng.uniform(-0.3, 0.3, (3, 1, 5)), rng.uniform(0, 2 * np.pi, (3, 1, 5))
    fidget = np.exp(1j * (rates * t + phases)).sum(0) * _FIDGET / 2
    poses = list(last + (following - last) * t / count + fidget * np.minimum(1, np.minimum(t, count - t) / 6))
    if rng.random() < _REST_SHARE:
        poses[count // 2 : count // 2] = [poses[count // 2]] * int(rng.integers(*_REST_FRAMES))
    return poses
