"""Detector SVMs trained together, against a loop of LinearSVC: ``python -m benchmarks.detectors``."""

from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.svm import LinearSVC
from torch import Tensor

from action_mlp import ActionRecognizer
from action_mlp.core import ClipInfo, Features
from action_mlp.encode import PatchDetectors, mining
from action_mlp.encode.patch_space import fit_space, to_space, usable_proposals
from action_mlp.ops.learning.linear_svm import balanced_costs, decision_values, svm_objective
from benchmarks.harness import cpu_seconds, ucf9_clips, wall_seconds

DEFAULTS = PatchDetectors()


def real_proposals() -> list[Tensor]:
    """Each clip's usable proposals as ``pipeline=midlevel`` extracts them, in the space that its SVMs see."""
    model = ActionRecognizer.from_pipeline("midlevel", ["device=cpu"])
    extractor, rows = model.extraction.by_name["proposals"], []
    for clip in ucf9_clips(24, max_frames=80):
        features = Features(
            {"proposals": extractor(clip)}, ClipInfo(len(clip), clip.fps, *clip.rgb.shape[2:])
        )
        rows.append(usable_proposals([features], "appearance", DEFAULTS.min_area).columns["appearance"])
    space = fit_space(torch.cat(rows), DEFAULTS.components, seed=0)
    return [to_space(appearance, *space, DEFAULTS.colour_weight) for appearance in rows]


def one_by_one(members: Tensor, positives: Tensor, negatives: Tensor, found: list[Tensor], **solver) -> None:
    found.clear()
    for own in members:
        svm = LinearSVC(C=DEFAULTS.cost, class_weight="balanced", random_state=0, **solver)
        svm.fit(torch.cat([positives[own], negatives]).numpy(), [1] * int(own.sum()) + [0] * len(negatives))
        found.append(torch.from_numpy(np.append(svm.coef_, svm.intercept_)).float())


def objectives(weights: Tensor, members: Tensor, positives: Tensor, negatives: Tensor) -> Tensor:
    signs = F.pad(members.float(), (0, len(negatives)), value=-1.0)
    scores = decision_values(weights, torch.cat([positives, negatives]))
    return svm_objective(weights, scores, signs, balanced_costs(signs, DEFAULTS.cost))


def main() -> None:
    clips = real_proposals()
    positives, negatives = torch.cat(clips[:5]), torch.cat(clips[5:])
    negatives = negatives[mining.random_rows(len(negatives), DEFAULTS.negatives, 0)]
    clusters = mining.seed_clusters(positives, DEFAULTS.candidates, 0)
    problem = (clusters & (clusters.cumsum(1) <= DEFAULTS.members), positives, negatives)
    ours = partial(mining.train_detectors, *problem, DEFAULTS.cost)
    cpu = cpu_seconds(ours)
    print(
        f"{len(clusters)} SVMs, {len(negatives)} negatives: {cpu:.2f} s CPU ({wall_seconds(ours):.2f} s wall)"
    )
    for name, solver in {"as it comes": {}, "dual solver, loose": {"dual": True, "tol": 0.1}}.items():
        found: list[Tensor] = []
        peer = cpu_seconds(partial(one_by_one, *problem, found, **solver), 1)
        excess = objectives(ours(), *problem) / objectives(torch.stack(found), *problem) - 1
        print(
            f"LinearSVC ({name}) {peer:.2f} s: ours is {peer / cpu:.1f} times as fast; "
            f"our objectives differ by {excess.min():+.2%} to {excess.max():+.2%}"
        )


if __name__ == "__main__":
    main()
