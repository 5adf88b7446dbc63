"""Method A with a codebook of "all movies": ``python -m benchmarks.all_movies FOLDER [OVERRIDE ...]``.

The paper clusters all clips of each class, so the test clips and their labels may have shaped its words.
This repeats that leak on three grouped folds. Compare it with the same run of ``train.py``, which has no
such option.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from action_mlp import ActionRecognizer
from action_mlp.cache.filling import fill_cache
from action_mlp.core import Encoded
from action_mlp.data import FolderDataModule
from action_mlp.data.protocols import GroupKFold
from action_mlp.encode.base import TrainingSet
from action_mlp.experiment.metrics import score
from action_mlp.model.decision import Prediction


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("overrides", nargs="*", help="such as experiment=mds_paper")
    args = parser.parse_args()
    data = FolderDataModule(root=args.folder)
    data.setup()
    model = ActionRecognizer.from_pipeline("mds", ["device=cpu", *args.overrides])
    chain, work = model.chain, model.work
    filled = fill_cache(model.extraction, [clip.video for clip in data.clips], work, model.device)
    clips, source = [clip for i, clip in enumerate(data.clips) if i not in filled.broken], filled.source
    names, labels = np.unique([clip.label for clip in clips], return_inverse=True)
    usable = [i for i, clip in enumerate(source.clips) if not clip.problem]

    everything = TrainingSet(source.subset(usable), labels[usable].tolist(), usable, work.seed, work.workers)
    chain.encoder.annotators[0].fit(everything)
    encoded = {i: chain.encode([source[i]]) for i in usable}

    predictions = [Prediction(None, {})] * len(clips)
    for fold in GroupKFold(folds=3).split(clips, work.seed):
        train, test = ([i for i in side if i in encoded] for side in (fold.train, fold.test))
        chain.classifier.fit(Encoded.concat([encoded[i] for i in train]), torch.from_numpy(labels[train]))
        for i, row in zip(test, chain.classifier(Encoded.concat([encoded[i] for i in test])), strict=True):
            predictions[i] = Prediction(names[row.argmax()], dict(zip(names, row.tolist(), strict=True)))
    figures = score([clip.label for clip in clips], predictions)
    print(f"mean class accuracy {figures['mean_class_accuracy']:.1%}, mAP {figures['map']:.1%}")


if __name__ == "__main__":
    main()
