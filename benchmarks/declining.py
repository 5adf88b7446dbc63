"""What the default pipeline declines: ``python -m benchmarks.declining``. It needs ``ACTION_MLP_DATA``.

A model learns half the classes of a set from two thirds of its groups. It is then shown those classes by
the other groups, the other classes, and the other sets. The figures are means over three such draws.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import numpy as np

from action_mlp import ActionRecognizer
from action_mlp.cache.filling import fill_cache
from action_mlp.data import FolderDataModule
from action_mlp.data.clips import LabelledClip

SETS = ("weizmann", "ucf9", "jhmdb")
SHOWN = 120  # clips of each kind, at most


def clips_of(name: str) -> list[LabelledClip]:
    data = FolderDataModule(Path(os.environ["ACTION_MLP_DATA"], name))
    data.setup()
    return data.clips


def declined(model: ActionRecognizer, clips: Sequence[LabelledClip]) -> float:
    videos = [clip.video for clip in clips[:: -(-len(clips) // SHOWN)]]
    source = fill_cache(model.extraction, videos, model.work, model.device).source
    return fmean(prediction.declined for prediction in model.predict_features(source))


def shares(clips: list[LabelledClip], others: list[LabelledClip], seed: int) -> list[float]:
    random = np.random.default_rng(seed)
    classes, groups = (
        random.permutation(sorted(names)) for names in ({c.label for c in clips}, {c.group for c in clips})
    )
    known, seen = set(classes[: (len(classes) + 1) // 2]), set(groups[: 2 * len(groups) // 3])
    train = [clip for clip in clips if clip.label in known and clip.group in seen]
    model = ActionRecognizer.from_pipeline("fast", [f"seed={seed}"])
    model.fit(
        [clip.video for clip in train], [clip.label for clip in train], groups=[clip.group for clip in train]
    )
    genuine = [clip for clip in clips if clip.label in known and clip.group not in seen]
    return [declined(model, shown) for shown in (genuine, [c for c in clips if c.label not in known], others)]


if __name__ == "__main__":
    sets = {name: clips_of(name) for name in SETS}
    for name, own in sets.items():
        rest = [clip for other in SETS if other != name for clip in sets[other]]
        genuine, unseen, footage = np.mean([shares(own, rest, seed) for seed in range(3)], axis=0)
        print(f"{name}: {genuine:.1%} of genuine clips, {unseen:.0%} of new actions, {footage:.0%} of others")
