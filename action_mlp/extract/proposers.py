"""Ways to propose regions of a key frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp._util.errors import InputError, require_choice, require_positive
from action_mlp.core.stage import Stage
from action_mlp.extract.saliency import Saliency
from action_mlp.ops.image.colour import COLOUR_SPACES, colour_counts, to_colour_space, unit_bins
from action_mlp.ops.regions.merge_tree import merge_regions
from action_mlp.ops.regions.superpixels import adjacent_pairs


@dataclass(frozen=True)
class Candidates:
    """Proposals as groups of the pieces of one frame, in the order of their making."""

    labels: Tensor  # (H, W) int64 piece of each pixel, from 0
    members: Tensor  # (N, labels.max() + 1) bool: the pieces of each proposal
    merit: Tensor  # (N,) which proposals to prefer under a cap; 0 is not worth a row

    @property
    def masks(self) -> Tensor:
        """``(N, H, W)`` bool."""
        return self.members[:, self.labels]


class Proposer(Stage):
    """Proposes regions that may hold an actor, a limb or an object."""

    uses_saliency: ClassVar[bool] = True  # if not, neither flow nor saliency is computed

    def forward(self, rgb: Tensor, saliency: Saliency | None) -> Candidates:
        """Propose for a ``(3, H, W)`` frame of levels 0..255."""
        raise NotImplementedError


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

    @torch.no_grad()
    def forward(self, rgb: Tensor, saliency: Saliency | None) -> Candidates:
        if saliency is None:
            raise ValueError("HuffmanProposer needs the frame's saliency")
        kept = saliency.foreground > 0.5
        values = saliency.values[kept].float()
        leaves = len(values)
        labels = torch.where(kept, kept.cumsum(0) - 1, leaves).take(saliency.labels)  # background last
        areas = labels.flatten().bincount()
        sizes = areas[:leaves].double() / labels.numel()
        image = to_colour_space(rgb, self.colour_space)
        colour = colour_counts(image, labels, _counts("colour_bins", self.colour_bins))[:leaves]
        pairs = adjacent_pairs(labels)
        members = merge_regions(
            F.normalize(colour.double(), p=1),
            F.one_hot(unit_bins(values, self.saliency_bins), self.saliency_bins),
            sizes,
            pairs[pairs[:, 1] < leaves],
            (self.colour_weight, self.motion_weight, self.size_weight),
        ).members
        summands = torch.stack([torch.ones_like(sizes), sizes, sizes * values], dim=1)
        count, size, mass = (members.float() @ summands.float()).unbind(1)
        merit = mass / size.sqrt() * (count >= self.min_leaves)  # mean saliency times width
        return Candidates(labels, F.pad(members, (0, len(areas) - leaves)), merit)


class GridProposer(Proposer):
    """Proposes the cells of fixed grids, whatever the frame shows.

    Args:
        cells: Cells along each side, for one grid or for each of several. The last grid's cells
            take the place of the last tree nodes.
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
