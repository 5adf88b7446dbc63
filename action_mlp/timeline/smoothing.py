"""Choosing a label for each step as its scores arrive: Viterbi's algorithm, with a fixed lag."""

from collections import deque
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Moves:
    """What a labelling gains from each move between two steps. A bout passes through its phases in turn."""

    change: np.ndarray  # (choices, choices) from the last phase of one to the first of another; or (1, 1)
    stay: np.ndarray  # (choices, 1) in a phase; or (1, 1)
    advance: np.ndarray  # (choices, 1) to the next phase; or (1, 1)
    phases: int = 1

    @staticmethod
    def at_cost(cost: float) -> Moves:
        """Every change costs the same."""
        return Moves(np.full((1, 1), -cost), np.zeros((1, 1)), np.zeros((1, 1)))


class Smoother:
    """Follows the labelling with the most gain. It holds only the steps that are not decided yet."""

    def __init__(self, moves: Moves) -> None:
        self.moves = moves
        self.totals: np.ndarray | None = None  # (choices, phases) of the best labelling that ends in each
        self.sources: deque[np.ndarray] = deque()  # for each open step and state, the state before it

    def add(self, gains: np.ndarray) -> None:
        """A further step, with what each choice gains on it."""
        moves = self.moves
        states = np.arange(len(gains) * moves.phases).reshape(len(gains), moves.phases)
        if self.totals is None:
            totals, sources = np.zeros(states.shape), states
        else:
            changed = self.totals[:, -1:] + moves.change
            arrived, origins = np.empty(states.shape), states - 1
            arrived[:, 0], origins[:, 0] = changed.max(0), states[changed.argmax(0), -1]
            arrived[:, 1:] = self.totals[:, :-1] + moves.advance
            stayed = self.totals + moves.stay
            totals, sources = np.maximum(stayed, arrived), np.where(arrived > stayed, origins, states)
        self.totals = totals + gains[:, None] - totals.max()
        self.sources.append(sources.ravel())

    def decide(self, count: int) -> list[int]:
        """The choices for so many of the oldest open steps, by the best labelling so far."""
        if not count or self.totals is None:
            return []
        state, path = int(self.totals.argmax()), []
        for sources in reversed(self.sources):
            path.append(state // self.moves.phases)
            state = int(sources[state])
        for _ in range(count):
            self.sources.popleft()
        return path[::-1][:count]
