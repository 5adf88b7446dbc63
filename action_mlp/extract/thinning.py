"""Bounding the rows that are kept of a long clip."""

import torch

from action_mlp.core.features import FeatureSet

STRETCH_FRAMES = 64  # kept or dropped together, so that windows and tracks stay whole
_PARTS_BEFORE_THINNING = 16


class ThinnedRows:
    """Collects one feature set of a clip, and keeps the rows of about ``max_frames`` frames at most.

    Of each block of 1, 2, 4, ... stretches, it keeps the first that has rows. Empty stretches do not
    count, so a brief action in a long, still clip stays whole.
    """

    def __init__(self, max_frames: int) -> None:
        self.most = -(-max_frames // STRETCH_FRAMES)
        self.block = 1  # stretches
        self.frames = 0
        self.parts: list[FeatureSet] = []

    def add(self, rows: FeatureSet, frames: int) -> None:
        """``frames`` counts those of the clip so far."""
        self.frames = frames
        self.parts.append(rows)
        if len(self.parts) > _PARTS_BEFORE_THINNING:
            self.parts = [self.joined()]

    def joined(self) -> FeatureSet:
        if self.frames <= self.most * STRETCH_FRAMES:  # known without waiting for the device
            return FeatureSet.concat(self.parts)
        filled = torch.cat([part.frame // STRETCH_FRAMES for part in self.parts]).unique().tolist()
        while len(kept := {at // self.block: at for at in reversed(filled)}) > self.most:
            self.block *= 2
        if len(kept) == len(filled):
            return FeatureSet.concat(self.parts)
        wanted = self.parts[0].frame.new_tensor(list(kept.values()))
        return FeatureSet.concat(
            [part[torch.isin(part.frame // STRETCH_FRAMES, wanted)] for part in self.parts]
        )
