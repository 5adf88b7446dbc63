"""A simulated labelling loop on J-HMDB: the accuracy after so many labels, suggested or picked at random.

    ACTION_MLP_DATA=... python -m benchmarks.suggest [--seeds 20]

The loop starts with two labelled clips a class, on which the encoder is fitted, once. Each seed holds out a
quarter of each class's source videos, never those of these clips. The classifier is refitted each round.
"""

import argparse
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from action_mlp import ActionRecognizer
from action_mlp.cache.filling import fill_cache
from action_mlp.cache.fitting import encode_all
from action_mlp.cache.source import LabelledSource
from action_mlp.core.encoded import Block, Encoded
from action_mlp.data.formats.layouts import class_folders
from action_mlp.data.groups import with_groups
from action_mlp.experiment.suggestions import doubt, shortlist, varied
from action_mlp.extract.time_scale import choose_time_scale
from action_mlp.model.decision import Prediction

ROUND, REPORTED = 20, (100, 140, 180, 220, 260, 300)


class Loop:
    """``encoded`` has a row for each clip."""

    def __init__(
        self, model: ActionRecognizer, encoded: Encoded, labels: np.ndarray, groups: np.ndarray
    ) -> None:
        self.model, self.labels, self.groups = model, labels, groups
        self.blocks = list(map(_narrowed, encoded.per_clip()))
        self.products = sum(block.values @ block.values.T for block in self.blocks)

    def rows(self, clips: Sequence[int]) -> Encoded:
        blocks = tuple(replace(block, values=block.values[clips]) for block in self.blocks)
        return Encoded(blocks, torch.arange(len(clips)))

    def accuracies(
        self, first: list[int], pool: list[int], test: list[int], *, suggested: bool
    ) -> list[float]:
        """``pool`` is in a random order."""
        labelled, found = list(first), []
        while True:
            if not suggested and len(labelled) not in REPORTED:
                picked = pool[: ROUND - len(labelled) % ROUND]
            else:
                classifier = self.model.classifier.fresh()
                labels, groups = torch.from_numpy(self.labels[labelled]), self.groups[labelled].tolist()
                classifier.fit(self.rows(labelled), labels, groups=groups)
                if len(labelled) in REPORTED:
                    right = classifier(self.rows(test)).argmax(1).numpy() == self.labels[test]
                    found.append(
                        np.mean([right[self.labels[test] == c].mean() for c in set(self.labels[test])])
                    )
                if len(labelled) == REPORTED[-1]:
                    return found
                count = ROUND - len(labelled) % ROUND
                picked = (
                    self.suggestions(classifier(self.rows(pool)), pool, count) if suggested else pool[:count]
                )
            labelled, pool = labelled + picked, [i for i in pool if i not in picked]

    def suggestions(self, logits: torch.Tensor, pool: Sequence[int], count: int) -> list[int]:
        predictions = (Prediction(None, dict(enumerate(row))) for row in logits.softmax(1).tolist())
        doubts = {i: doubt(one, calibrated=True) for i, one in zip(pool, predictions, strict=True)}
        torn = shortlist(doubts, count)
        order = varied(torch.tensor([doubts[i] for i in torn]), self.products[torn][:, torn], count)
        return [torn[at] for at in order]


def _narrowed(block: Block) -> Block:
    """In as many columns as there are clips. Its inner products, and so a linear SVM, are the same."""
    rows = block.values.to_dense()
    values, vectors = torch.linalg.eigh((rows @ rows.T).double())
    return replace(block, values=(vectors * values.clamp(min=0).sqrt()).float())


def first_clips(labels: np.ndarray) -> list[int]:
    order = np.random.default_rng(0).permutation(len(labels))
    return [int(i) for label in np.unique(labels) for i in order[labels[order] == label][:2]]


def split(labels: np.ndarray, groups: np.ndarray, first: list[int], seed: int) -> tuple[list[int], list[int]]:
    """The clips that can be labelled, in a random order, and the test clips."""
    rng, held = np.random.default_rng(seed), []
    for label in np.unique(labels):
        own = np.unique(groups[labels == label])
        held += rng.permutation(np.setdiff1d(own, groups[first]))[: max(1, len(own) // 4)].tolist()
    tested = np.isin(groups, held)
    pool = rng.permutation(np.setdiff1d(np.flatnonzero(~tested), first))
    return pool.tolist(), np.flatnonzero(tested).tolist()


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    clips, _ = with_groups(class_folders(Path(os.environ["ACTION_MLP_DATA"], "jhmdb")), None)
    model = ActionRecognizer.from_pipeline(overrides=[f"workers={args.workers or 'null'}"])
    videos = [clip.video for clip in clips]
    choose_time_scale(model.extraction, videos)
    source = fill_cache(model.extraction, videos, model.work, model.device).source
    usable = [i for i, clip in enumerate(source.clips) if not clip.problem]
    source = source.subset(usable)
    labels, groups = (
        np.unique([getattr(clips[i], name) for i in usable], return_inverse=True)[1]
        for name in ("label", "group")
    )
    first, results = first_clips(labels), []
    model.fit_features(LabelledSource(source, labels.tolist(), groups.tolist()).subset(first))
    loop = Loop(model, encode_all(model.chain, model.encodable(source), model.work), labels, groups)
    for seed in range(args.seeds):
        pool, test = split(labels, groups, first, seed)
        results.append([loop.accuracies(first, pool, test, suggested=way) for way in (False, True)])
        print(f"Seed {seed}: {(100 * np.array(results[-1])).round(1).tolist()}", flush=True)
    percent = 100 * np.array(results)
    print("| Labelled clips | " + " | ".join(map(str, REPORTED)) + " |")
    for name, row in zip(("Random", "Suggested"), percent.mean(0), strict=True):
        print(f"| {name} | " + " | ".join(f"{value:.1f}" for value in row) + " |")
    gain = percent[:, 1, REPORTED.index(220)] - percent[:, 0, -1]
    error = gain.std(ddof=1) / len(gain) ** 0.5
    print(f"Suggested at 220 less random at 300: {gain.mean():+.1f} points, standard error {error:.1f}")


if __name__ == "__main__":
    main()
