"""Pictures for the moments that fall between a recording's frames."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.extract.flow import DIS
from action_mlp.ops.image.levels import resize, round_levels, to_grey
from action_mlp.ops.image.planes import bilinear

_FLOW_AREA_PX = 76_800  # movement is measured on frames of at most this size


def frames_between(rgb: Tensor, places: Sequence[int], shares: Sequence[float]) -> Tensor:
    """For each place among ``(T, 3, H, W)`` frames, the picture a share of the way from there to the next.

    Pixels are moved along the flow. A repeated or blended frame would show another speed than the true one.
    """
    made = rgb[list(places)].contiguous(memory_format=torch.channels_last)
    flows: dict[int, Tensor] = {}
    for i, (place, share) in enumerate(zip(places, shares, strict=True)):
        if share:
            pair = rgb[place : place + 2]
            flows = {place: flows[place] if place in flows else _flow(pair)}
            made[i] = _moved(pair, flows[place], share)
    return made


def _flow(pair: Tensor) -> Tensor:
    """``(H, W, 2)``, in the units of ``grid_sample``."""
    height, width = pair.shape[-2:]
    scale = min((_FLOW_AREA_PX / (height * width)) ** 0.5, 1.0)
    small = max(1, round(height * scale)), max(1, round(width * scale))
    flow = DIS(preset="medium")(to_grey(resize(pair, small)))[0]
    pixel = flow.new_tensor([2 / small[1], 2 / small[0]])
    return bilinear(flow, (height, width)).movedim(0, -1) * pixel


def _moved(pair: Tensor, flow: Tensor, share: float) -> Tensor:
    identity = torch.eye(2, 3, device=pair.device)[None]
    still = F.affine_grid(identity, [1, *pair.shape[1:]], align_corners=False)
    grid = torch.cat([still - share * flow, still + (1 - share) * flow])
    first, second = F.grid_sample(pair.float(), grid, padding_mode="border", align_corners=False)
    return round_levels(first.lerp(second, share)).to(pair.dtype)
