"""Method A's encoder: word histograms over short windows of a clip."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp._util.errors import require_choice, require_positive
from action_mlp.core.encoded import Block, Encoded
from action_mlp.core.features import Features, FeatureSet
from action_mlp.encode.base import Encoder
from action_mlp.encode.vocabulary import Vocabulary

_WHOLE = 256  # weights are counted in these parts of a row, since running sums of whole numbers are exact


def window_starts(room: Tensor, windows: int) -> Tensor:
    """``(B, windows)`` starts, spread evenly from 0 to each ``room``. Windows may overlap or repeat."""
    if windows == 1:
        return room[:, None] // 2
    return (2 * torch.arange(windows, device=room.device) * room[:, None] + windows - 1) // (2 * windows - 2)


class WindowHistograms(Encoder):
    """One row for each window of ``length`` frames that have descriptors.

    Descriptors count in proportion to their column ``weight``, if they have one.

    Args:
        windows: How many a clip gives.
        norm: What is done to a window's mean counts: ``l2``, ``l1``, ``none``, or ``sqrt``, which
            takes square roots before ``l2``.

    Example:
        >>> from action_mlp.core import ClipInfo
        >>> from action_mlp.encode import KMeansCodebook
        >>> vocabulary = Vocabulary(codebook=KMeansCodebook(words=2, samples=100), source="points")
        >>> vocabulary.set_words("surf", torch.eye(2))
        >>> words = FeatureSet(torch.arange(3), torch.zeros(3, 2), columns={"surf": torch.tensor([0, 0, 1])})
        >>> encoder = WindowHistograms(vocabulary=vocabulary, windows=2, length=2, norm="none")
        >>> encoder(Features({"words": words}, ClipInfo(3, 25.0, 240, 320))).dense().tolist()
        [[1.0, 0.0], [0.5, 0.5]]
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
        return self.batch([features])

    def batch(self, clips: Sequence[Features]) -> Encoded:
        sets = [features[self.vocabulary.name] for features in clips]
        rows, device = FeatureSet.concat(sets), sets[0].frame.device
        begin, end, length = self._windows(rows.frame, [len(own) for own in sets])
        # Windows ascend, so each row lies in a run of them: add it to the first, take it off after the last.
        row = torch.arange(len(rows), device=device)
        first, after = (torch.searchsorted(edge, row, right=True) for edge in (end, begin))
        parts = (rows.columns.get("weight", torch.ones_like(row)).detach() * _WHOLE).int()
        blocks = []
        for channel, words in self.vocabulary.words.items():
            changes = parts.new_zeros((len(begin) + 1) * len(words))
            for window, sign in (first, 1), (after, -1):
                changes.index_add_(0, window * len(words) + rows.columns[channel], parts, alpha=sign)
            counts = changes.view(-1, len(words))[:-1].cumsum(0, dtype=torch.int32)
            blocks.append(Block(f"windows/{channel}", self._normalised(counts / (length * _WHOLE)).half()))
        return Encoded(tuple(blocks), torch.arange(len(begin), device=device) // self.windows)

    def _windows(self, frame: Tensor, sizes: list[int]) -> tuple[Tensor, Tensor, Tensor]:
        """For clips of so many rows, end to end: each window's first row, its end, and its frames."""
        edges = torch.tensor([0, *sizes], device=frame.device).cumsum(0)
        new = F.pad(frame.diff() != 0, (1, 1), value=True)[: len(frame) + 1].index_fill_(0, edges, True)
        rank = new.cumsum(0)  # numbers the frames that have rows, through all clips
        frames = rank[edges].diff()
        length = frames.clamp(max=self.length)
        starts = rank[edges[:-1], None] + window_starts(frames - length, self.windows)
        begin, end = (torch.searchsorted(rank, at.flatten()) for at in (starts, starts + length[:, None]))
        return begin, end, length.clamp(min=1).repeat_interleave(self.windows)[:, None]

    def _normalised(self, counts: Tensor) -> Tensor:
        if self.norm == "none":
            return counts
        return F.normalize(counts.sqrt() if self.norm == "sqrt" else counts, p=1 if self.norm == "l1" else 2)
