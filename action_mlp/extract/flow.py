"""Optical flow stages."""

from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor

from action_mlp.errors import require_choice
from action_mlp.stage import Stage


class Flow(Stage):
    """Dense optical flow between consecutive frames."""

    def forward(self, grey: Tensor) -> Tensor:
        """``(T, H, W)`` grey levels 0..255 to ``(T - 1, 2, H, W)`` as ``(dx, dy)`` in pixels, y down."""
        raise NotImplementedError


def _on_host(grey: Tensor, pair_flow: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Tensor:
    frames = grey.detach().to("cpu", torch.uint8).contiguous().numpy()
    flow = np.empty((len(frames) - 1, 2, *frames.shape[1:]), np.float32)
    for t, planes in enumerate(flow):
        cv2.split(pair_flow(frames[t], frames[t + 1]), list(planes))
    return torch.from_numpy(flow).to(grey.device)


class Farneback(Flow):
    def __init__(self, *, backend: str = "auto") -> None:
        super().__init__()
        self.backend = backend

    def forward(self, grey: Tensor) -> Tensor:
        return _on_host(grey, lambda a, b: cv2.calcOpticalFlowFarneback(a, b, None, 0.5, 3, 15, 3, 5, 1.2, 0))


class DIS(Flow):
    def __init__(self, *, preset: str = "fast") -> None:
        super().__init__()
        require_choice("preset", preset, ("ultrafast", "fast", "medium"))
        self.preset = preset

    def forward(self, grey: Tensor) -> Tensor:
        dis = cv2.DISOpticalFlow.create(("ultrafast", "fast", "medium").index(self.preset))
        return _on_host(grey, lambda a, b: dis.calc(a, b, None))
