"""Optical flow stages."""

import math
import threading
from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor

from action_mlp._util.errors import (
    InputError,
    require_choice,
    require_not_negative,
    require_odd,
    require_positive,
)
from action_mlp._util.threads import on_host_threads
from action_mlp.core.stage import Stage
from action_mlp.ops.image.planes import bilinear, constant, gaussian_taps, wants_gradient
from action_mlp.ops.image.pyramid import HALF_OCTAVE, half_octaves, level_scales, level_size, plane_size
from action_mlp.ops.image.soft import refuse_gradient
from action_mlp.ops.motion.farneback import farneback

MIN_LEVEL_PX = 32  # Farnebäck builds no level with a shorter side
DIS_PRESETS = ("ultrafast", "fast", "medium")  # in the order of OpenCV's constants


class Flow(Stage):
    """Dense optical flow between consecutive frames. A pair's flow depends on that pair alone.

    Example:
        >>> class Still(Flow):
        ...     def forward(self, grey):
        ...         return torch.stack([0 * grey[..., 1:, :, :]] * 2, dim=-3)
        >>> Still().at_levels(torch.rand(3, 48, 64), 2)[1].shape
        torch.Size([2, 2, 34, 45])
    """

    def forward(self, grey: Tensor) -> Tensor:
        """``(..., T, H, W)`` grey levels 0..255 to ``(..., T - 1, 2, H, W)``: ``(dx, dy)`` px, y down."""
        raise NotImplementedError

    def at_levels(self, grey: Tensor, count: int) -> list[Tensor]:
        """The flow at ``count`` sizes, from full size down by √2 a level, each in its own pixels."""
        return half_octaves(self(grey), count, gain=1 / HALF_OCTAVE)


class Farneback(Flow):
    """Farnebäck's flow, with the settings of ``cv2.calcOpticalFlowFarneback``.

    Args:
        backend: ``"opencv"`` runs on the host and carries no gradient. ``"torch"`` is the same algorithm
            on any device. ``"auto"`` takes torch on a GPU or when gradients are wanted.
        pyr_scale: The size of each level over that of the one before.
        levels: The most levels below full size.
        winsize: The side of the averaging window, odd. Larger is smoother and bears more noise.
        iterations: Updates at each level.
        poly_n: The radius of the polynomial fit.
        poly_sigma: The width of that fit's Gaussian weights.
        gaussian: Weight the window with a Gaussian instead of evenly.
        finest_level: How often the frames are halved first, each time for a quarter of the cost. The
            other settings are in those pixels, and the flow is enlarged again.

    Example:
        >>> scene = torch.rand(2, 1, 48, 66, generator=torch.Generator().manual_seed(0)) * 255
        >>> clips = torch.cat([scene[..., 2:], scene[..., :-2]], dim=1)  # 2 px to the right
        >>> flow = Farneback()(clips)
        >>> flow.shape, round(flow[:, :, 0].median().item())
        (torch.Size([2, 1, 2, 48, 64]), 2)
    """

    def __init__(
        self,
        *,
        backend: str = "auto",
        pyr_scale: float = 0.5,
        levels: int = 3,
        winsize: int = 15,
        iterations: int = 3,
        poly_n: int = 5,
        poly_sigma: float = 1.2,
        gaussian: bool = False,
        finest_level: int = 0,
    ) -> None:
        super().__init__()
        require_choice("backend", backend, ("auto", "opencv", "torch"))
        require_positive(iterations=iterations, poly_n=poly_n, poly_sigma=poly_sigma)
        require_not_negative(levels=levels)
        require_choice("finest_level", finest_level, (0, 1, 2, 3))
        require_odd(winsize=winsize)
        if not 0 < pyr_scale < 1:
            raise InputError(f"pyr_scale must lie between 0 and 1, got {pyr_scale}")
        self.backend = backend
        self.pyr_scale = pyr_scale
        self.levels = levels
        self.winsize = winsize
        self.iterations = iterations
        self.poly_n = poly_n
        self.poly_sigma = poly_sigma
        self.gaussian = gaussian
        self.finest_level = finest_level

    @property
    def differentiable(self) -> bool:
        return self.backend != "opencv"

    def forward(self, grey: Tensor) -> Tensor:
        _check_frames(grey)
        size = plane_size(grey)
        if not self.finest_level:
            return self._flow(_floating(grey))
        small = _floating(grey)
        for level in range(1, self.finest_level + 1):
            small = bilinear(small, level_size(size, 2**level))
        gain = constant(
            [whole / part for whole, part in zip(size, plane_size(small), strict=True)][::-1], small
        )
        return bilinear(self._flow(small) * gain[:, None, None], size)

    def _flow(self, grey: Tensor) -> Tensor:
        needs_torch = grey.device.type != "cpu" or wants_gradient(grey)
        if self.backend == "opencv" or (self.backend == "auto" and not needs_torch):
            return _on_host(grey, self._opencv_pair, torch.float32, "Farneback with backend=opencv")
        return farneback(
            grey,
            scales=level_scales(plane_size(grey), 1 / self.pyr_scale, self.levels + 1, MIN_LEVEL_PX) or [1.0],
            window=_gaussian_window(self.winsize) if self.gaussian else [1 / self.winsize] * self.winsize,
            iterations=self.iterations,
            poly_radius=self.poly_n,
            poly_sigma=self.poly_sigma,
        )[0]

    def _opencv_pair(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        settings = self.pyr_scale, self.levels, self.winsize, self.iterations, self.poly_n, self.poly_sigma
        flags = cv2.OPTFLOW_FARNEBACK_GAUSSIAN if self.gaussian else 0
        return cv2.calcOpticalFlowFarneback(first, second, None, *settings, flags)


class PyramidFarneback(Flow):
    """The flow of the Dense Trajectories program: one coarse-to-fine pass that serves every level.

    Levels shrink by √2, the window is Gaussian, and each level's result is median-filtered.

    Args:
        scales: The most levels, full size included.
        median_px: The side of the median filter, odd; 1 is none.

    The other settings are those of :class:`Farneback`.

    Example:
        >>> [level.shape for level in PyramidFarneback().at_levels(torch.zeros(3, 48, 64), 2)]
        [torch.Size([2, 2, 48, 64]), torch.Size([2, 2, 34, 45])]
    """

    def __init__(
        self,
        *,
        scales: int = 8,
        winsize: int = 11,
        iterations: int = 2,
        poly_n: int = 7,
        poly_sigma: float = 1.5,
        median_px: int = 5,
    ) -> None:
        super().__init__()
        require_positive(scales=scales, iterations=iterations, poly_n=poly_n, poly_sigma=poly_sigma)
        require_odd(winsize=winsize, median_px=median_px)
        self.scales = scales
        self.winsize = winsize
        self.iterations = iterations
        self.poly_n = poly_n
        self.poly_sigma = poly_sigma
        self.median_px = median_px

    @property
    def differentiable(self) -> bool:
        return True

    def forward(self, grey: Tensor) -> Tensor:
        return self.at_levels(grey, 1)[0]

    def at_levels(self, grey: Tensor, count: int) -> list[Tensor]:
        _check_frames(grey)
        depth = max(count, len(level_scales(plane_size(grey), HALF_OCTAVE, self.scales, MIN_LEVEL_PX)))
        return farneback(
            _floating(grey),
            scales=[HALF_OCTAVE**level for level in range(depth)],
            window=_gaussian_window(self.winsize),
            iterations=self.iterations,
            poly_radius=self.poly_n,
            poly_sigma=self.poly_sigma,
            median_px=self.median_px,
        )[:count]


class _InverseSearch(Flow):
    def _solver(self) -> cv2.DISOpticalFlow:
        raise NotImplementedError

    def forward(self, grey: Tensor) -> Tensor:
        _check_frames(grey)
        own = threading.local()  # a solver holds scratch buffers, so threads must not share one
        own.solver = self._solver()
        # On a frame too small for its finest level, OpenCV rewrites its settings, fails or crashes.
        height, width = plane_size(grey)
        short = own.solver.getPatchSize() << own.solver.getFinestScale()
        long = math.ceil(2 * math.sqrt(2) * short)
        extra_rows = max(0, (long if height > width else short) - height)
        extra_columns = max(0, (short if height > width else long) - width)

        def pair_flow(*pair: np.ndarray) -> np.ndarray:
            first, second = (
                cv2.copyMakeBorder(frame, 0, extra_rows, 0, extra_columns, cv2.BORDER_REPLICATE)
                if extra_rows or extra_columns
                else frame
                for frame in pair
            )
            if not hasattr(own, "solver"):
                own.solver = self._solver()
            return own.solver.calc(first, second, None)[:height, :width]

        return _on_host(grey, pair_flow, torch.uint8, "DIS")


class DIS(_InverseSearch):
    """OpenCV's dense inverse search. It always runs on the host and carries no gradient.

    Args:
        preset: ``"ultrafast"`` and ``"fast"`` work at a quarter of the frame's side, ``"medium"`` at half.

    Example:
        >>> DIS()(torch.zeros(4, 3, 48, 64)).shape  # four clips of three frames
        torch.Size([4, 2, 2, 48, 64])
    """

    def __init__(self, *, preset: str = "fast") -> None:
        super().__init__()
        require_choice("preset", preset, DIS_PRESETS)
        self.preset = preset

    def _solver(self) -> cv2.DISOpticalFlow:
        return cv2.DISOpticalFlow.create(DIS_PRESETS.index(self.preset))


class SharpDIS(_InverseSearch):
    """DIS without its variational refinement, which smooths away small motions and their boundaries.

    Args:
        finest_level: How often the frame is halved for the last search; 0 is full size.
        stride_px: The spacing of the 8 px patches on each level, below 8.
        iterations: Descent steps for each patch.

    Example:
        >>> SharpDIS()(torch.zeros(3, 48, 64)).shape
        torch.Size([2, 2, 48, 64])
    """

    def __init__(self, *, finest_level: int = 1, stride_px: int = 3, iterations: int = 6) -> None:
        super().__init__()
        require_choice("finest_level", finest_level, (0, 1, 2, 3))
        require_choice("stride_px", stride_px, tuple(range(1, 8)))
        require_positive(iterations=iterations)
        self.finest_level = finest_level
        self.stride_px = stride_px
        self.iterations = iterations

    def _solver(self) -> cv2.DISOpticalFlow:
        solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        solver.setVariationalRefinementIterations(0)
        solver.setFinestScale(self.finest_level)
        solver.setPatchStride(self.stride_px)
        solver.setGradientDescentIterations(self.iterations)
        return solver


def _on_host(
    grey: Tensor, pair_flow: Callable[[np.ndarray, np.ndarray], np.ndarray], dtype: torch.dtype, name: str
) -> Tensor:
    frames = grey.detach().to(dtype).cpu().contiguous().numpy()
    *clips, count, height, width = frames.shape
    flow = np.empty((*clips, count - 1, 2, height, width), np.float32)

    def fill(pair: tuple[int, ...]) -> None:
        clip, t = frames[pair[:-1]], pair[-1]
        cv2.split(pair_flow(clip[t], clip[t + 1]), list(flow[pair]))

    on_host_threads(fill, list(np.ndindex(flow.shape[:-3])))
    why = f"{name} has no gradient: use flow=farneback with backend=auto, or detach the frames"
    return refuse_gradient(torch.from_numpy(flow).to(grey.device), grey, why=why)


def _gaussian_window(side: int) -> list[float]:
    return gaussian_taps(side // 2, 0.3 * (side // 2)) if side > 1 else [1.0]


def _floating(grey: Tensor) -> Tensor:
    """At least single precision: the normal equations overflow half precision."""
    return grey if grey.dtype == torch.float64 else grey.float()


def _check_frames(grey: Tensor) -> None:
    if grey.ndim < 3 or 0 in grey.shape:
        raise InputError(f"flow needs (..., T, H, W) grey frames, at least one, got {tuple(grey.shape)}")
