"""Where and when a linear model found its reasons for the predicted class."""

from collections.abc import Mapping

import torch
from torch import Tensor

from action_mlp.classify.linear_svm import LinearSVM
from action_mlp.core.features import FeatureSet, Tracks
from action_mlp.encode.fisher_vectors import FisherVectors
from action_mlp.ops.image.planes import gaussian_taps, separable
from action_mlp.visualize.canvas import BLUE, ORANGE, Canvas
from action_mlp.visualize.scene import Moment, Note, Panel, Part, Scene, Strip

_MAP_CELLS = 48  # along the frame's longer side
_LEAST_SHARE = 0.005  # each map has its own scale, so that of a term without a say would mislead


def evidence_of(encoder: FisherVectors, svm: LinearSVM, scene: Scene) -> dict[str, Tensor]:
    """By term, how far each row of its set lifts the predicted class's logit above the mean of all."""
    return encoder.evidence(scene.features, svm.slopes[:, scene.predicted] - svm.slopes.mean(1))


def shares_of(evidence: Mapping[str, Tensor]) -> dict[str, float]:
    """Each term's sum as a share of all terms' sizes. One that speaks against the class is negative."""
    sums = {term: float(values.sum()) for term, values in evidence.items()}
    return {term: value / (sum(map(abs, sums.values())) or 1) for term, value in sums.items()}


def evidence_parts(encoder: FisherVectors, svm: LinearSVM, scene: Scene) -> list[Part]:
    evidence = evidence_of(encoder, svm, scene)
    shares = shares_of(evidence)
    parts: list[Part] = [
        Note("Evidence: " + ", ".join(f"{term} {shares[term]:.0%}" for term in encoder.terms))
    ]
    for term in encoder.terms:
        if abs(shares[term]) >= _LEAST_SHARE:
            frame, xy, values = _marks(scene.features[encoder.set_of(term)], evidence[term])
            if term not in encoder.averaged:
                parts.append(
                    _panel(f"Evidence from {term}: for (orange), against (blue)", frame, xy, values, scene)
                )
            parts.append(Strip(f"Evidence from {term}", scene.per_frame(frame, values)))
    return parts


def _marks(rows: FeatureSet, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Frames, positions and values. A track's value is spread along its path."""
    if not isinstance(rows, Tracks):
        return rows.frame, rows.xy, values
    path = rows.path
    frames = rows.frame[:, None] + torch.arange(1 - path.shape[1], 1, device=path.device)
    return frames.flatten(), path.flatten(0, 1), (values / path.shape[1]).repeat_interleave(path.shape[1])


def _panel(title: str, frame: Tensor, xy: Tensor, values: Tensor, scene: Scene) -> Panel:
    info = scene.features.info
    cell_px = max(info.width, info.height) / _MAP_CELLS
    height, width = (max(1, round(side / cell_px)) for side in (info.height, info.width))
    x, y = (xy / xy.new_tensor([info.width / width, info.height / height])).long().clamp(min=0).unbind(1)
    cell, taps = y.clamp(max=height - 1) * width + x.clamp(max=width - 1), gaussian_taps(3, 1.1)

    def heat(index: int) -> Tensor:
        here = frame == index
        sums = torch.bincount(cell[here], values[here], height * width).float()
        return separable(sums.view(height, width), taps, taps)

    frames = frame.unique().tolist()
    peaks = torch.stack([heat(index).abs().max() for index in frames])
    full = peaks.quantile(0.7).clamp(min=1e-12)  # one scale for the whole clip, so that quiet moments look it

    def draw(canvas: Canvas, moment: Moment) -> None:
        canvas.dim()
        strength = heat(moment.index) / full
        canvas.tint(strength.clamp(0, 1), ORANGE, 0.85)
        canvas.tint((-strength).clamp(0, 1), BLUE, 0.85)

    gap = int(torch.tensor(frames).diff().median()) if len(frames) > 1 else info.frame_count
    return Panel(title, [draw], frames, hold=gap)
