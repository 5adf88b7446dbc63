"""Method B's machinery on a small synthetic kitchen: each of Eq. 10's terms solves its own kind of class."""

import numpy as np

from action_mlp.io import write_video
from benchmarks import kitchen, method_b

CLASSES = ("cup", "jar", *kitchen.RELATION_CLASSES)
SMALL = ["codebook.words=30", "detectors.candidates=24", "detectors.components=32", "proposals.key_step=8"]


def test_the_unary_term_tells_objects_apart_and_the_pair_term_their_movements(tmp_path):
    for action in CLASSES:
        for actor in range(10):
            write_video(
                tmp_path / "clips" / action / f"person{actor}_{action}.mp4",
                kitchen.take(action, actor, 18),
                25,
            )
    settings = [*SMALL, "encoder.terms=[global,unary,pair]", "protocol.folds=2", "workers=1", "device=cpu"]

    results = method_b.tested([f"data.root={tmp_path / 'clips'}", *settings])

    def right(*terms):
        """The shares of clips whose thing is named, and of the lid's clips whose whole class is."""
        rows = results["global", *terms]
        things = (np.char.partition(names, "_")[:, 0] for names in (rows.label, rows.prediction))
        return np.equal(*things).mean(), (rows.label == rows.prediction)[
            np.char.startswith(rows.label, "lid")
        ].mean()

    assert right()[0] <= 0.55
    assert right("unary")[0] >= 0.9
    assert right("unary")[1] <= 0.7
    assert min(right("unary", "pair")) >= 0.9
