"""Hard steps that turn smooth above temperature zero, and steps that have no gradient at all."""

from typing import Any

import torch
from torch import Tensor

from action_mlp._util.errors import InputError


class _Refusal(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, why: str, result: Tensor, *sources: Tensor) -> Tensor:
        ctx.why = why
        return result.clone()  # a view could not be changed in place

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, ...]:
        if gradients[0].any():  # zeros come from a tensor that the loss used only another part of
            raise InputError(ctx.why)
        return (None,) * len(ctx.needs_input_grad)


def refuse_gradient(result: Tensor, *sources: Tensor, why: str) -> Tensor:
    """Tie a float ``result`` to the ``sources`` that it was computed from outside autograd.

    A backward pass through it then raises ``why``, instead of handing the sources a part of their gradient.
    """
    if torch.is_grad_enabled() and any(source.requires_grad for source in sources):
        result = _Refusal.apply(why, result, *sources)
    return result


def above(values: Tensor, threshold: Tensor | float, temperature: float = 0.0) -> Tensor:
    """``values > threshold`` as 0 or 1 in the dtype of ``values``.

    Above temperature zero it is a sigmoid whose width is ``temperature``, in the unit of ``values``.
    """
    if temperature == 0:
        shape = torch.broadcast_shapes(values.shape, getattr(threshold, "shape", ()))
        return torch.gt(values, threshold, out=values.new_empty(shape))  # far faster than through bool
    return torch.sigmoid((values - threshold) / temperature)


def safe_sqrt(values: Tensor) -> Tensor:
    """A square root whose gradient stays finite at zero."""
    return (values + 1e-12).sqrt()


def flow_speed(flow: Tensor) -> Tensor:
    """How far each pixel moves: ``(..., 2, H, W)`` as ``(dx, dy)`` to ``(..., H, W)``."""
    if flow.ndim < 3 or flow.shape[-3] != 2:
        raise ValueError(f"flow must be (..., 2, H, W), got {tuple(flow.shape)}")
    dx, dy = flow.unbind(-3)
    return safe_sqrt(torch.addcmul(dx * dx, dy, dy))
