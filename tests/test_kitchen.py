"""Method B's machinery on a small synthetic kitchen: each of Eq. 10's terms solves its own kind of class."""

import numpy as np

from action_mlp.io import write_video
from benchmarks import kitchen, method_b

CLASSES = ("cup", "jar", *kitchen.RELATION_CLASSES)
EQUATION_10 = ["encoder.terms=[global,unary,pair]", "classifier.weights={unary:1,pair:1}"]
SMALL = ["codebook.words=20", "proposals.key_step=8", "saliency.regions=150", "detectors.colour_weight=1"]


def test_the_unary_term_tells_things_apart_and_the_pair_term_their_movements(tmp_path):
    for action in CLASSES:
        for actor in range(16):
            write_video(
                tmp_path / action / f"person{actor}_{action}.mp4", kitchen.take(action, actor, 20), 25
            )

    settings = [f"data.root={tmp_path}", "protocol.folds=2", "workers=1", *EQUATION_10, *SMALL]
    # With so few clips, one seed's shares are off by up to a tenth.
    runs = [method_b.tested([*settings, f"seed={seed}"]) for seed in range(3)]

    def right(*terms):
        """The shares of all clips whose thing is named, and of the lid's clips whose whole class is."""
        rows = [results["global", *terms] for results in runs]
        label, prediction = np.hstack([(own.label, own.prediction) for own in rows])
        thing, named = (np.char.partition(names, "_")[:, 0] for names in (label, prediction))
        return (thing == named).mean(), (label == prediction)[thing == "lid"].mean()

    alone, with_unary, with_both = right(), right("unary"), right("unary", "pair")
    assert alone[0] <= 0.5 < 0.75 <= with_unary[0]
    assert with_unary[1] <= 0.5 < 0.9 <= min(with_both)
