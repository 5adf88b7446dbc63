"""Ways to propose regions of a key frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp._util.errors import InputError, require_choice, require_positive
from action_mlp.core.stage import Stage
from action_mlp.extract.saliency import Saliency
from action_mlp.ops.image.colour import COLOUR_SPACES, to_colour_space, unit_bins
from action_mlp.ops.regions.merge_tree import merge_regions
from action_mlp.ops.regions.statistics import Regions


@dataclass(frozen=True)
class Candidates:
    """Proposals as groups of the pieces of a frame, in the order of their making.

    In a batch of frames, those with fewer proposals end with empty groups.

    Example:
        >>> found = Candidates(torch.tensor([[0, 1, 1]]), torch.tensor([[False, True]]), torch.ones(1))
        >>> found.masks.tolist()
        [[[False, True, True]]]
    """

    labels: Tensor  # (..., H, W) int64 piece of each pixel, from 0
    members: Tensor  # (..., K, pieces) bool: the pieces of each proposal
    merit: Tensor  # (..., K) which proposals to prefer under a cap; 0 is not worth a row

    @property
    def masks(self) -> Tensor:
        """``(..., K, H, W)`` bool."""
        pixels = self.members.take_along_dim(self.labels.flatten(-2)[..., None, :], -1)
        return pixels.unflatten(-1, self.labels.shape[-2:])


class Proposer(Stage):
    """Proposes regions that may hold an actor, a limb or an object.

    Example:
        >>> class Foreground(Proposer):
        ...     def forward(self, rgb, saliency):
        ...         return Candidates(saliency.labels, saliency.foreground[None] > 0.5, torch.ones(1))
    """

    uses_saliency: ClassVar[bool] = True  # if not, neither flow nor saliency is computed

    def forward(self, rgb: Tensor, saliency: Saliency | None) -> Candidates:
        """Propose for a ``(3, H, W)`` frame of levels 0..255."""
        raise NotImplementedError

    def batch(self, rgb: Tensor, saliency: Saliency | None) -> Candidates:
        """:meth:`forward` for ``(N, 3, H, W)``. Override it to work on the frames together."""
        found = [self(frame, None if saliency is None else saliency[i]) for i, frame in enumerate(rgb)]
        count, pieces = (max(one.members.shape[axis] for one in found) for axis in (0, 1))
        members = [
            F.pad(x.members, (0, pieces - x.members.shape[1], 0, count - len(x.members))) for x in found
        ]
        merit = [F.pad(one.merit, (0, count - len(one.merit))) for one in found]
        return Candidates(*map(torch.stack, ([one.labels for one in found], members, merit)))


def _counts(name: str, value: int | Sequence[int]) -> list[int]:
    counts = list(value) if isinstance(value, Sequence) else [value]
    if not counts or not all(isinstance(count, int) and count > 0 for count in counts):
        raise InputError(f"{name} must be a whole number above 0 or a list of those, got {value!r}")
    return counts


class HuffmanProposer(Proposer):
    """Merges the foreground's superpixels, most similar first. Every node is a proposal.

    Args:
        colour_space: ``nrgb``, ``rgb``, ``lab``, ``hsv`` or ``rgi``.
        colour_bins: Bins a channel. The histograms of a list of counts are concatenated.
        saliency_bins: Bins of the histograms that the motion term compares.
        colour_weight, motion_weight, size_weight: α₁, α₂ and α₃ of Eq. 4.
        min_leaves: A node of fewer superpixels has no merit. One alone is mostly a blank patch.

    Example:
        >>> saliency = Saliency(torch.tensor([[0, 1, 2]]), torch.ones(3), torch.tensor([1.0, 1, 0]))
        >>> HuffmanProposer()(torch.zeros(3, 1, 3), saliency).masks[:, 0].int().tolist()
        [[1, 0, 0], [0, 1, 0], [1, 1, 0]]
    """

    def __init__(
        self,
        *,
        colour_space: str = "nrgb",
        colour_bins: int | list[int] = 25,
        saliency_bins: int = 25,
        colour_weight: float = 1 / 3,
        motion_weight: float = 1 / 3,
        size_weight: float = 1 / 3,
        min_leaves: int = 2,
    ) -> None:
        super().__init__()
        require_choice("colour_space", colour_space, tuple(COLOUR_SPACES))
        require_positive(saliency_bins=saliency_bins, min_leaves=min_leaves)
        _counts("colour_bins", colour_bins)
        weights = (colour_weight, motion_weight, size_weight)
        if not (min(weights) >= 0 and sum(weights) > 0):
            raise InputError(f"the weights must be at least 0 and not all 0, got {weights}")
        self.colour_space = colour_space
        self.colour_bins = colour_bins
        self.saliency_bins = saliency_bins
        self.colour_weight = colour_weight
        self.motion_weight = motion_weight
        self.size_weight = size_weight
        self.min_leaves = min_leaves

    def forward(self, rgb: Tensor, saliency: Saliency | None) -> Candidates:
        found = self.batch(rgb[None], None if saliency is None else saliency[None])
        return Candidates(found.labels[0], found.members[0], found.merit[0])

    @torch.no_grad()
    def batch(self, rgb: Tensor, saliency: Saliency | None) -> Candidates:
        if saliency is None:
            raise ValueError("HuffmanProposer needs the frame's saliency")
        kept = saliency.foreground > 0.5
        leaves = kept.sum(1).tolist()
        piece = torch.where(kept, kept.cumsum(1) - 1, max(leaves))  # the background is the last
        regions = Regions(
            piece.gather(1, saliency.labels.flatten(1)).view_as(saliency.labels), max(leaves) + 1
        )
        values = torch.zeros_like(regions.areas).scatter_(1, piece, saliency.values.float())
        colours = regions.colours(
            to_colour_space(rgb, self.colour_space), _counts("colour_bins", self.colour_bins)
        )
        on_host = colours, unit_bins(values, self.saliency_bins), regions.areas, regions.touching()
        area, weights = rgb[0, 0].numel(), (self.colour_weight, self.motion_weight, self.size_weight)

        members, most = np.zeros((len(leaves), 2 * max(leaves), regions.count), bool), 0
        for own, n, colour, bins, areas, touching in zip(
            members, leaves, *(part.numpy(force=True) for part in on_host), strict=True
        ):
            colour, motion = colour[:n].astype(float), np.eye(self.saliency_bins)[bins[:n]]
            sizes, pairs = areas[:n].astype(float) / area, np.argwhere(touching[:n, :n])
            nodes = merge_regions(
                colour / colour.sum(1, keepdims=True), motion, sizes, pairs, weights
            ).members
            own[: len(nodes), :n], most = nodes, max(most, len(nodes))
        groups = kept.new_tensor(members[:, :most])

        shares = regions.areas.double() / area  # in float32, rounding would depend on the batch
        summands = torch.stack([torch.ones_like(shares), shares, shares * values], dim=2)
        count, size, mass = (groups.double() @ summands).unbind(2)
        merit = (mass / size.sqrt()).where(count >= self.min_leaves, 0)  # mean saliency times width
        return Candidates(regions.labels, groups, merit.float())


class GridProposer(Proposer):
    """Proposes the cells of fixed grids, whatever the frame shows.

    Args:
        cells: Cells along each side, for one grid or for each of several. The last grid's cells
            take the place of the last tree nodes.

    Example:
        >>> GridProposer(cells=[3, 2])(torch.zeros(3, 60, 90)).masks.shape
        torch.Size([13, 60, 90])
    """

    uses_saliency = False

    def __init__(self, *, cells: int | Sequence[int] = (6, 4, 2)) -> None:
        super().__init__()
        counts = _counts("cells", cells)
        self.cells = cells if isinstance(cells, int) else counts

    def forward(self, rgb: Tensor, saliency: Saliency | None = None) -> Candidates:
        counts = torch.tensor(_counts("cells", self.cells), device=rgb.device)[:, None]
        # The lines of all the grids cut each axis into strips; a piece is where two strips cross.
        (rows, row_strip), (columns, column_strip) = (
            (torch.arange(side, device=rgb.device) * counts // side).unique_consecutive(
                return_inverse=True, dim=1
            )
            for side in rgb.shape[1:]
        )
        cell_of_piece = ((rows * counts)[:, :, None] + columns[:, None, :]).flatten(1)
        members = torch.cat([cell.unique()[:, None] == cell for cell in cell_of_piece])
        labels = row_strip[:, None] * columns.shape[1] + column_strip
        return Candidates(labels, members, torch.ones(len(members), device=rgb.device))

    def batch(self, rgb: Tensor, saliency: Saliency | None = None) -> Candidates:
        one = self(rgb[0])
        return Candidates(*(x.expand(len(rgb), *x.shape) for x in (one.labels, one.members, one.merit)))
