"""Method A's encoder: word histograms over short windows of a clip."""

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp._util.errors import require_choice, require_positive
from action_mlp.core.encoded import Block, Encoded
from action_mlp.core.features import Features
from action_mlp.encode.base import Encoder
from action_mlp.encode.vocabulary import Vocabulary


def window_starts(frames: int, length: int, windows: int) -> list[int]:
    """Spread windows evenly from the first frame to the last. They may overlap or repeat."""
    room = max(frames - length, 0)
    return [int(i * room / (windows - 1) + 0.5) for i in range(windows)] if windows > 1 else [room // 2]


class WindowHistograms(Encoder):
    """One row for each window of ``length`` frames that have descriptors.

    Args:
        norm: What is done to a window's mean counts: ``l2``, ``l1``, ``none``, or ``sqrt``, which
            takes square roots before ``l2``.
    """

    keeps_annotations = False  # each clip's words are read once, and there are many

    def __init__(
        self, *, vocabulary: Vocabulary, windows: int = 50, length: int = 10, norm: str = "sqrt"
    ) -> None:
        super().__init__()
        require_positive(windows=windows, length=length)
        require_choice("norm", norm, ("sqrt", "l2", "l1", "none"))
        self.vocabulary = vocabulary
        self.windows = windows
        self.length = length
        self.norm = norm

    @property
    def reads(self) -> tuple[str, ...]:
        return (self.vocabulary.name,)

    def forward(self, features: Features) -> Encoded:
        rows = features[self.vocabulary.name]
        edges = [0, *rows.frame.unique_consecutive(return_counts=True)[1].cumsum(0).tolist()]
        frames = len(edges) - 1
        length = min(self.length, frames)
        spans = [slice(edges[t], edges[t + length]) for t in window_starts(frames, length, self.windows)]
        blocks = []
        for channel, words in self.vocabulary.words.items():
            counts = torch.stack(
                [rows.columns[channel][span].bincount(minlength=len(words)) for span in spans]
            )
            blocks.append(Block(f"windows/{channel}", self._normalised(counts / length).half()))
        return Encoded.of_one_clip(blocks)

    def _normalised(self, counts: Tensor) -> Tensor:
        if self.norm == "none":
            return counts
        return F.normalize(counts.sqrt() if self.norm == "sqrt" else counts, p=1 if self.norm == "l1" else 2)
