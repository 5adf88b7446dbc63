"""Small pictures of a clip, from which a run judges how much the scene alone gives away."""

import torch

from action_mlp.core.features import FeatureSet
from action_mlp.extract.base import Extractor, Frames
from action_mlp.ops.image.levels import resize

_SIZE = (24, 32)
_INTERVAL_S = 0.4


class Backdrop(Extractor):
    """The column ``picture`` holds a ``(3, 24, 32)`` uint8 frame now and then. It is part of no model."""

    name = "backdrop"
    role = "appearance"

    def step(self, frames: Frames, state: None) -> tuple[FeatureSet, None]:
        every = max(1, round(_INTERVAL_S * frames.fps))
        taken = slice(-frames.start % every, None, every)
        coarse = max(
            1, min(frames.rgb.shape[-2:]) // (4 * _SIZE[0])
        )  # most pixels of a large frame add nothing
        rgb = frames.rgb[taken, :, ::coarse, ::coarse]
        frame = torch.arange(len(frames), dtype=torch.int32, device=rgb.device)[taken] + frames.start
        pictures = resize(rgb, _SIZE) if len(rgb) else rgb.new_zeros(0, 3, *_SIZE)
        return FeatureSet(
            frame, torch.zeros(len(frame), 2, device=rgb.device), columns={"picture": pictures}
        ), None
