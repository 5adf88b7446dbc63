"""Training for Eq. 11. Only ``MaxMargin.fit`` imports this, because Lightning is slow to load.

The dual is solved: it has one value for each clip and class, where the primal has millions of
weights, and its gap to the primal tells when to stop.
"""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import repeat
from typing import Any

import torch
import torch.nn.functional as F
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from torch import Tensor, nn


def onto_simplex(values: Tensor) -> Tensor:
    """The nearest matrix whose columns are not negative and sum to 1."""
    ranks = torch.arange(1, len(values) + 1, device=values.device)[:, None]
    level = ((values.sort(0, descending=True).values.cumsum(0) - 1) / ranks).amax(0)
    return (values - level).relu()


class SimplexFista(torch.optim.Optimizer):
    """Accelerated projected gradient descent that drops its momentum whenever that points uphill."""

    def __init__(self, parameter: Tensor, rates: Tensor) -> None:
        super().__init__([parameter], {})
        self.ahead, self.rates = parameter, rates  # gradients are taken ahead of the solution
        self.solution = parameter.detach().clone()
        self.run = 0

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        assert self.ahead.grad is not None
        with torch.no_grad():
            solution = onto_simplex(self.ahead - self.rates * self.ahead.grad)
            move = solution - self.solution
            uphill = ((self.ahead - solution) * move / self.rates).sum() > 0
            self.run = 0 if uphill else self.run + 1
            self.ahead.copy_(solution + self.run / (self.run + 3) * move)
            self.solution = solution
        return loss


class MaxMarginDual(LightningModule):
    """Each clip spreads one unit of blame over the classes; what it puts on rivals shapes the weights.

    Args:
        grams: ``(classes, N, N)`` linear kernels, or ``(1, N, N)`` if all classes see the same blocks.
        labels: ``(N,)``.
        costs: ``(N,)``, each clip's C.
    """

    CHECK_EVERY = 10

    grams: Tensor
    truth: Tensor
    costs: Tensor

    def __init__(self, grams: Tensor, labels: Tensor, costs: Tensor, tolerance: float) -> None:
        super().__init__()
        self.register_buffer("grams", grams)
        self.register_buffer("truth", F.one_hot(labels).T.double())
        self.register_buffer("costs", costs.double())
        self.blame = nn.Parameter(self.truth.clone())
        self.tolerance = tolerance

    def coefficients(self, blame: Tensor) -> Tensor:
        """``(classes, N)``: a class's weights are this mixture of the clips."""
        return self.costs * (self.truth - blame)

    def objectives(self, blame: Tensor) -> tuple[Tensor, Tensor]:
        """Eq. 11's objective, and the dual's, which bounds it from below."""
        mixture = self.coefficients(blame)
        scores = (mixture.float().view(len(self.grams), -1, len(self.costs)) @ self.grams).view_as(mixture)
        norm, margin = (mixture * scores).sum() / 2, 1 - self.truth
        slack = (scores + margin).amax(0) - (scores * self.truth).sum(0)
        return norm + self.costs @ slack, self.costs @ (blame * margin).sum(0) - norm

    def configure_optimizers(self) -> SimplexFista:
        # A row's absolute sum bounds the curvature that its clip meets, so these steps never overshoot.
        reach = torch.stack([gram.abs().sum(1) for gram in self.grams]).amax(0)
        self.fista = SimplexFista(self.blame, 1 / (reach * self.costs.square()))
        return self.fista

    def training_step(self, _: int, step: int) -> Tensor:
        if step % self.CHECK_EVERY == 0:
            primal, dual = self.objectives(self.fista.solution)
            self.trainer.should_stop = bool(primal - dual <= self.tolerance * dual)
        return -self.objectives(self.blame)[1]


def solve(grams: Tensor, labels: Tensor, costs: Tensor, tolerance: float, max_steps: int) -> Tensor:
    """``(classes, N)`` coefficients. Every step sees all clips, so nothing is random."""
    device = grams.device
    with _quiet(), torch.inference_mode(False), torch.enable_grad():
        model = MaxMarginDual(grams, labels.long(), costs, tolerance)
        trainer = Trainer(
            accelerator=device.type,
            devices=1 if device.index is None else [device.index],
            plugins=[LightningEnvironment()],  # one process, even inside a cluster job
            max_steps=max_steps,
            barebones=True,
        )
        trainer.fit(model, repeat(0))
    return model.to(device).coefficients(model.fista.solution.to(device)).float()


@contextmanager
def _quiet() -> Iterator[None]:
    logger = logging.getLogger("lightning.pytorch")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            yield
    finally:
        logger.setLevel(level)
