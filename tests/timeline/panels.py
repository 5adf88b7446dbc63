"""Recordings of two panels that can scroll ``down`` and ``right``, under a bar that can be ``lit``."""

import torch

from action_mlp.cli import main
from action_mlp.io.video import write_video
from tests import tiny
from tests.extract.moving_square import blotches

FPS = 12


def frames(person, *bouts):
    """Each bout is the seconds that it lasts, and then all that happens in it."""
    generator = torch.Generator().manual_seed(person)
    scene, left, right = blotches(64, 96, generator), blotches(32, 32, generator), blotches(32, 32, generator)
    made = []
    for seconds, *labels in bouts:
        for _ in range(seconds * FPS):
            left, right = left.roll(2 * ("down" in labels), -2), right.roll(2 * ("right" in labels), -1)
            made.append(scene.clone())
            made[-1][:, 16:48, 8:40], made[-1][:, 16:48, 56:88] = left, right
            if "lit" in labels:
                made[-1][0, :14], made[-1][1:, :14] = 255, 0
    return torch.stack(made).round().to(torch.uint8)


def manifest(folder, scripts):
    """A recording for each list of bouts. What goes on from one bout to the next gets one row."""
    rows = ["path,label,group,start,end"]
    for person, bouts in enumerate(scripts):
        write_video(folder / f"{person}.mp4", frames(person, *bouts), FPS)
        at, since = 0, {}
        for seconds, *labels in [*bouts, [0]]:
            rows += [
                f"{person}.mp4,{one},p{person},{since.pop(one)},{at}"
                for one in list(since)
                if one not in labels
            ]
            since, at = dict.fromkeys(labels, at) | since, at + seconds
    (folder / "labels.csv").write_text("\n".join(rows) + "\n")
    return folder / "labels.csv"


def train(labels, out, *more):
    main(["train", str(labels), "--out", str(out), *tiny.overrides("fast", "stills.interval_s=0.5", *more)])
    return out


def found(model, recording, **options):
    return [
        (one.label, round(one.start_s), round(one.end_s))
        for one in model.timeline(recording, fps=FPS, **options)
    ]
