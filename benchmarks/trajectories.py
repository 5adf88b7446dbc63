"""The cost of dense trajectories on 320x240 clips, and how much the flow stage changes the tracks.

Closeness is to the tracks of ``PyramidFarneback``, the flow of the Dense Trajectories program, without
a cap: our count over theirs, the share of theirs with a twin within 2 px, and the twins' median cosines.
"""

import os
from functools import partial
from pathlib import Path
from statistics import median

import torch
from torch import Tensor

from action_mlp import ActionRecognizer
from action_mlp.core.features import FeatureSet
from action_mlp.extract.base import Extractor, Frames
from action_mlp.extract.flow import DIS, Farneback, Flow, PyramidFarneback, SharpDIS
from action_mlp.extract.trajectories import DenseTrajectories
from action_mlp.io.video import read_video
from action_mlp.ops.image.soft import flow_speed
from benchmarks.harness import cpu_seconds, stock_farneback, ucf9_clips, wall_seconds

FLOWS = {
    "SharpDIS": SharpDIS(),
    "SharpDIS stride 4": SharpDIS(stride_px=4),
    "DIS fast": DIS(preset="fast"),
    "DIS medium": DIS(preset="medium"),
    "Farneback": Farneback(),
    "PyramidFarneback": PyramidFarneback(),
}


def twins(expected: FeatureSet, found: FeatureSet, within_px: float) -> tuple[Tensor, Tensor]:
    """The rows of each set that pair up: same last frame and scale, and nearly the same mean position."""

    def keys(rows: FeatureSet) -> Tensor:
        level = rows.columns["scale"].log2().mul(2).round()
        return torch.column_stack([rows.xy, rows.frame * 1e3, level * 1e3]).double()

    candidates = keys(found)
    nearest = [torch.cdist(part, candidates).min(1) for part in keys(expected).split(512)]
    distance, row = map(torch.cat, zip(*nearest, strict=True))
    return (distance <= within_px).nonzero()[:, 0], row[distance <= within_px]


def median_cosines(expected: FeatureSet, found: FeatureSet) -> dict[str, float]:
    return {
        name: torch.cosine_similarity(values, found.channels[name]).median().item()
        for name, values in expected.channels.items()
    }


def unit_now(clip: Frames) -> float:
    """A quick reading of U, to take beside each timing: a shared machine's speed drifts within seconds."""
    first, second = clip.grey[:2].to(torch.uint8).numpy()
    return cpu_seconds(partial(stock_farneback, first, second), 2)


def extraction_cost(stage: Extractor, clips: list[Frames]) -> float:
    """U a frame: the median over each clip's runs after the first, which completes next to no track."""
    costs = []
    for clip in clips:
        first, *runs = clip.runs()
        states, ratios = [stage.step(first, None)[1]], []
        for run in runs:
            before = unit_now(clip)
            seconds = cpu_seconds(lambda r=run, s=states: s.append(stage.step(r, s.pop())[1]), 1)
            ratios.append(seconds / len(run) / ((before + unit_now(clip)) / 2))
        costs.append(median(ratios))
    return sum(costs) / len(costs)


def uncapped(flow: Flow, clips: list[Frames]) -> FeatureSet:
    stage = DenseTrajectories(flow=flow, max_per_frame=None)
    # The clips are numbered apart, so that no twin comes from another clip.
    return FeatureSet.concat([stage(Frames(c.rgb[20:38], start=100 * i)) for i, c in enumerate(clips)])


def main() -> None:
    clips = ucf9_clips(3, 64)
    grey = clips[1].grey[:5]
    ours, stock = Farneback(backend="torch"), Farneback(backend="opencv")(grey)
    gap = flow_speed(ours(grey) - stock)[flow_speed(stock) > 1].median()
    cost = cpu_seconds(partial(ours, grey)) / 4 / unit_now(clips[1])
    print(f"torch Farnebäck: {cost:.2f} U a pair, median {gap:.1e} px from OpenCV's on moving pixels")

    path = min(Path(os.environ["ACTION_MLP_DATA"], "ucf9").glob("*/*.avi"))
    decoding = cpu_seconds(partial(read_video, path)) / len(read_video(path).frames) / unit_now(clips[0])
    print(f"Costs include decoding, {decoding:.2f} U a frame. The C++ program takes 2.4 U (not run here).")

    reference = uncapped(PyramidFarneback(), clips)
    print(f"{'flow':18} U/frame wall ms  count  twins  " + "  ".join(f"{c:5}" for c in reference.channels))
    for name, flow in FLOWS.items():
        stage, slow = DenseTrajectories(flow=flow), isinstance(flow, Farneback | PyramidFarneback)
        cost = decoding + extraction_cost(stage, clips[1:2] if slow else clips)
        wall = wall_seconds(partial(stage, Frames(clips[1].rgb[:32])), 1) / 32
        found = reference if isinstance(flow, PyramidFarneback) else uncapped(flow, clips)
        theirs, mine = twins(reference, found, 2.0)
        shares = len(found) / len(reference), len(theirs) / len(reference)
        closeness = (*shares, *median_cosines(reference[theirs], found[mine]).values())
        print(f"{name:18} {cost:7.2f} {wall * 1e3:7.1f}  " + "  ".join(f"{x:.3f}" for x in closeness))

    pipeline = ActionRecognizer.from_pipeline("trajectories", ["device=cpu"]).extraction.by_name["tracks"]
    print(f"The pipeline's own settings: {decoding + extraction_cost(pipeline, clips):.2f} U a frame")
    stage = DenseTrajectories(remove_camera_motion=True)
    print(f"SharpDIS, camera motion removed: {decoding + extraction_cost(stage, clips[1:2]):.2f} U a frame")


if __name__ == "__main__":
    main()
