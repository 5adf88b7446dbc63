"""What came before a window, as further blocks of its encoding."""

import math
from collections import deque
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.core.encoded import Block, Encoded
from action_mlp.model.chain import Chain
from action_mlp.timeline.windows import Step

_TERM = "history"
_FADING_STEPS = 8  # after so many, a window counts for 1/e
_LEAST_AGE = 3  # steps; a younger window shows nearly the same as the present one
_LEVELS = 10  # of activity, on a logarithmic scale
_PAST_WEIGHT, _ACTIVITY_WEIGHT = 1.2, 0.7  # beside the present window's


class Memory:
    """Follows one stream, and adds a term to each window: its motion, earlier motion, and how much there was.

    Earlier motion fades only when new motion follows, so a rest keeps the movement that led to it. The
    classifier weighs this term against the plain ones, as it does any other.
    """

    def __init__(self, chain: Chain, hop: int) -> None:
        sets, motion = getattr(chain.encoder, "terms", {}), chain.extraction.motion_sets
        self.forgotten = {term for term, name in sets.items() if name not in motion}
        self.hop = hop
        self.young: deque[tuple[int, Tensor]] = deque()  # each window's start, and its motion
        self.past: Tensor | None = None
        self.latest = 0  # the start of the last window in it

    def keeps(self, step: Step) -> bool:
        """Whether later windows depend on this one. Every second step tells as much as all."""
        return step.start // self.hop % 2 == 0

    def extended(self, encoded: Encoded, steps: Sequence[Step]) -> Encoded:
        """The windows of these steps, which follow those that it was given before."""
        blocks = encoded.per_clip()
        moving = [block.values.to_dense() for block in blocks if block.term not in self.forgotten]
        if not moving:
            return encoded
        present = F.normalize(torch.cat(moving, dim=1).float(), dim=1)
        past = torch.stack([self._past(step, row) for step, row in zip(steps, present, strict=True)])
        levels = present.new_tensor([step.activity for step in steps]).log1p()
        levels = (levels[..., None] - torch.arange(_LEVELS, device=levels.device)).square().neg().exp()
        activity = F.normalize(F.normalize(levels, dim=2).flatten(1), dim=1)
        parts = {"present": present, "past": _PAST_WEIGHT * past, "activity": _ACTIVITY_WEIGHT * activity}
        more = (Block(f"{_TERM}/{name}", values.half()) for name, values in parts.items())
        return Encoded((*blocks, *more), torch.arange(len(steps), device=present.device))

    def _past(self, step: Step, motion: Tensor) -> Tensor:
        while self.young and step.start - self.young[0][0] >= _LEAST_AGE * self.hop:
            start, older = self.young.popleft()
            fading = math.exp((self.latest - start) / self.hop / _FADING_STEPS)
            self.past, self.latest = older if self.past is None else fading * self.past + older, start
        if self.keeps(step) and not step.still:
            self.young.append((step.start, motion))
        return torch.zeros_like(motion) if self.past is None else F.normalize(self.past, dim=0)
