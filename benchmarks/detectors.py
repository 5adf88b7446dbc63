"""Detector SVMs trained together, against a loop of LinearSVC: ``python -m benchmarks.detectors``."""

from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.svm import LinearSVC
from torch import Tensor

from action_mlp.encode import mining
from action_mlp.encode.detectors import PatchDetectors
from action_mlp.extract.flow import DIS
from action_mlp.extract.proposals import Proposals
from action_mlp.extract.proposers import HuffmanProposer
from action_mlp.extract.saliency import MotionSaliency
from action_mlp.ops.learning.linear_svm import balanced_costs, decision_values, svm_objective
from benchmarks.harness import cpu_seconds, ucf9_clips, wall_seconds

DEFAULTS = PatchDetectors()


def real_proposals() -> list[Tensor]:
    extractor = Proposals(flow=DIS(), saliency=MotionSaliency(), proposer=HuffmanProposer())
    with torch.no_grad():
        rows = [extractor(clip).columns["appearance"] for clip in ucf9_clips(12, max_frames=80)]
    return [appearance[appearance.any(1)] for appearance in rows]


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
    positives, negatives = torch.cat(clips[:3]), torch.cat(clips[3:])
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
