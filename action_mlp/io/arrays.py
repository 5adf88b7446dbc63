"""Tensors and NumPy arrays as a clip's frames."""

import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor

from action_mlp._util.errors import InputError
from action_mlp.io.display import scaling_for

EXPECTED = "(T, 3, H, W) RGB, uint8 or float in 0..1"

_RANGE_SLACK = 0.01  # resampling overshoots a little
_CHANNELS = (1, 3, 4)  # grey, RGB and RGBA


def as_frames(frames: Any) -> Tensor:
    """Check a tensor; or make one of an array or a list of pictures, without a copy where that can be."""
    if isinstance(frames, list | tuple) and frames and all(isinstance(one, np.ndarray) for one in frames):
        if len(shapes := {one.shape for one in frames}) > 1:
            raise InputError(f"a clip's frames must have one shape, got {sorted(shapes)}")
        frames = np.stack(frames)
    if isinstance(frames, np.ndarray):
        frames = _from_array(frames)
    if not isinstance(frames, Tensor):
        raise InputError(
            f"a video must be a path, (path, start_s, end_s), a Clip, an array or a tensor {EXPECTED}; "
            f"got {type(frames).__name__}"
        )
    _check(frames.detach())
    return frames


def _from_array(array: np.ndarray) -> Tensor:
    """Arrays mostly have their channels last, as OpenCV, imageio and decord give them."""
    shape = array.shape
    if array.ndim == 3 and shape[2] not in _CHANNELS:
        array = array[..., None]
    elif array.ndim == 4 and shape[1] in (1, 3) and shape[3] not in _CHANNELS:
        array = array.transpose(0, 2, 3, 1)
    if array.ndim != 4 or array.shape[3] not in _CHANNELS or not array.size or array.dtype.kind not in "uifb":
        raise InputError(
            f"an array must be (T, H, W, 3), (T, 3, H, W) or grey (T, H, W); got {shape} of {array.dtype}"
        )
    array = array[..., :3]
    if array.dtype.kind == "b":
        array = array * np.uint8(255)
    elif array.dtype.kind == "u" and array.itemsize == 2:
        pictures = array[..., 0] if array.shape[3] == 1 else array
        array = np.stack(list(map(scaling_for(pictures), pictures)))
    elif array.dtype.kind != "f" and array.dtype != np.uint8:
        if array.min() < 0 or array.max() > 255:
            raise InputError(f"whole levels must be 0..255, got {array.min()} to {array.max()}")
        array = array.astype(np.uint8)
    if min(array.strides) < 0 or not array.dtype.isnative:  # as [..., ::-1] leaves it
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    with warnings.catch_warnings(action="ignore"):  # of a read-only array, which nothing writes to
        return torch.from_numpy(array).permute(0, 3, 1, 2).expand(-1, 3, -1, -1)


def _check(frames: Tensor) -> None:
    if frames.ndim != 4 or frames.shape[1] != 3 or 0 in frames.shape:
        hint = "; for channels last use .movedim(-1, -3)" if frames.shape[3:] == (3,) else ""
        if frames.ndim == 4 and frames.shape[0] == 3 and not hint:
            hint = "; for channels before time use .transpose(-4, -3)"
        raise InputError(f"a clip must be {EXPECTED}; got shape {tuple(frames.shape)}{hint}")
    if frames.dtype == torch.uint8:
        return
    if not frames.is_floating_point():
        raise InputError(f"a clip must be {EXPECTED}; got {frames.dtype}")
    low, high = float(frames.amin()), float(frames.amax())
    if not -_RANGE_SLACK <= low <= high <= 1 + _RANGE_SLACK:
        raise InputError(f"a clip must be {EXPECTED}; got values from {low:g} to {high:g}")
