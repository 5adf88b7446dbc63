"""Ways to choose the words of a vocabulary."""

from collections.abc import Callable, Sequence
from typing import ClassVar

import torch
from torch import Tensor

from action_mlp._util.errors import InputError, require_positive
from action_mlp.core.stage import Stage
from action_mlp.encode.base import TrainingSet
from action_mlp.ops.learning.kmeans import component_clustering, kmeans

Draw = Callable[[Sequence[int], int], Tensor]  # (clip indices, at most so many) -> (N, D) descriptors

DESCRIPTORS_PER_WORD = 10  # with less data than this, fewer words are sought


class Codebook(Stage):
    """A recipe for words. The vocabulary that calls it keeps them.

    Example:
        >>> class Drawn(Codebook):
        ...     uses_labels = False
        ...
        ...     def cluster(self, points, count, generator):
        ...         return points[:count], torch.ones(count)
        >>> Drawn(words=2, samples=100).cluster(torch.eye(3), 2, torch.Generator())[0].shape
        torch.Size([2, 3])
    """

    uses_labels: ClassVar[bool]

    def __init__(self, *, words: int, samples: int, iterations: int = 10) -> None:
        super().__init__()
        require_positive(words=words, samples=samples, iterations=iterations)
        self.words = words
        self.samples = samples
        self.iterations = iterations

    def forward(self, draw: Draw, training: TrainingSet) -> tuple[Tensor, Tensor]:
        """``(K, D)`` words, and ``(K,)`` how many of the clustered descriptors each one holds."""
        pools = [range(len(training.clips))] if not self.uses_labels else _classes(training)

        def words_of(clips: Sequence[int]) -> tuple[Tensor, Tensor]:
            points = draw(clips, self.samples)
            if not len(points):  # a still class
                return points.float(), points.new_zeros(0, dtype=torch.int64)
            count = min(self.words, max(1, len(points) // DESCRIPTORS_PER_WORD))
            return self.cluster(points, count, torch.Generator().manual_seed(training.seed))

        words, sizes = zip(*training.map(words_of, pools), strict=True)
        return torch.cat(words), torch.cat(sizes)

    def cluster(self, points: Tensor, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """The words of one pool of descriptors, and their sizes."""
        words, member = kmeans(points, count, generator, self.iterations)
        return words, member.bincount()


def _classes(training: TrainingSet) -> list[Sequence[int]]:
    return [training.members(label) for label in range(training.class_count)]


class KMeansCodebook(Codebook):
    """Plain K-means over all classes together; ``words`` and ``samples`` are totals.

    Example:
        >>> points = torch.tensor([[0.0], [2.0], [10.0], [12.0]])
        >>> words, sizes = KMeansCodebook(words=2, samples=4).cluster(points, 2, torch.Generator())
        >>> sorted(words.flatten().tolist()), sizes.tolist()
        ([1.0, 11.0], [2, 2])
    """

    uses_labels = False


class CategoryCodebook(Codebook):
    """K-means within each class; ``words`` and ``samples`` are per class.

    Example:
        >>> training = TrainingSet([None, None], labels=[0, 1], groups=[0, 1])
        >>> def draw(clips, most):  # each clip's descriptors are its number
        ...     return torch.full((most, 1), float(clips[0]))
        >>> CategoryCodebook(words=1, samples=10)(draw, training)[0].tolist()
        [[0.0], [1.0]]
    """

    uses_labels = True


class ComponentCodebook(CategoryCodebook):
    """Category clustering whose clusters are split or discarded until they are of similar size.

    Example:
        >>> generator = torch.Generator().manual_seed(0)
        >>> points = torch.randn(1000, 2, generator=generator) ** 3
        >>> words, sizes = ComponentCodebook(words=10, samples=1000).cluster(points, 10, generator)
        >>> bool(30 < sizes.min() and sizes.max() < 200)
        True
    """

    def __init__(
        self,
        *,
        words: int,
        samples: int,
        iterations: int = 10,
        split_ratio: float = 2.0,
        discard_ratio: float = 0.3,
        max_depth: int = 20,
    ) -> None:
        super().__init__(words=words, samples=samples, iterations=iterations)
        require_positive(max_depth=max_depth)
        if not 0 <= discard_ratio < 1 < split_ratio:
            raise InputError(f"need 0 <= discard_ratio < 1 < split_ratio, got {discard_ratio}, {split_ratio}")
        self.split_ratio = split_ratio
        self.discard_ratio = discard_ratio
        self.max_depth = max_depth

    def cluster(self, points: Tensor, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        return component_clustering(
            points,
            count,
            generator,
            split_ratio=self.split_ratio,
            discard_ratio=self.discard_ratio,
            max_depth=self.max_depth,
            iterations=self.iterations,
        )
