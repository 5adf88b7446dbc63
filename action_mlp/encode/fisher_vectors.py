"""One Fisher vector for each descriptor of some feature sets."""

from collections.abc import Iterator, Mapping, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp._util.errors import InputError, require_positive
from action_mlp.core.encoded import Block, Encoded
from action_mlp.core.features import Features
from action_mlp.encode.base import Encoder, TrainingSet
from action_mlp.ops.learning.fisher import Mixture, fisher_vector, fit_mixture, normalised

_ROWS_A_COMPONENT = 20  # fewer rows than this cannot shape one
_COMPONENTS_A_CLIP = 2  # more would each fit one clip, and make the clips of a class look unalike
_SMALL = 0.1  # of a vector's mean size; the root magnifies smaller values, which would drown the evidence


class FisherVectors(Encoder):
    """One row a clip, in blocks of length 1 named ``<term>/<channel>``. A set without rows gives zeros.

    Args:
        terms: The feature set that each term is made of.
        averaged: Terms whose descriptors already say what a frame shows, and are only averaged.
        components: Gaussians in each channel's mixture; fewer with few clips.
        dimensions: Principal axes that descriptors keep.
        samples: Rows that each mixture is fitted on.
        iterations: Of expectation-maximisation.
    """

    signed = True

    def __init__(
        self,
        *,
        terms: Mapping[str, str],
        averaged: Sequence[str] = (),
        components: int = 128,
        dimensions: int = 40,
        samples: int = 30_000,
        iterations: int = 8,
    ) -> None:
        super().__init__()
        require_positive(components=components, dimensions=dimensions, samples=samples, iterations=iterations)
        if not isinstance(terms, Mapping) or not terms or any("/" in term or "." in term for term in terms):
            raise InputError(f"terms must map plain names to feature sets, got {terms!r}")
        self.terms = dict(terms)
        self.averaged = list(averaged)
        self.components = components
        self.dimensions = dimensions
        self.samples = samples
        self.iterations = iterations

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(sorted(set(self.terms.values())))

    @property
    def uses_labels(self) -> bool:
        return False

    def fit(self, training: TrainingSet) -> None:
        share = -(-self.samples // len(training.clips))

        def draw(i: int) -> dict[str, Tensor]:
            generator = torch.Generator().manual_seed(training.seed + i)
            return {
                name: rows[torch.randperm(len(rows), generator=generator)[:share].to(rows.device)]
                for name, rows in self._descriptors(training.clips[i])
                if not self._is_averaged(name)
            }

        drawn = training.map(draw, range(len(training.clips)))

        def learn(name: str) -> Mixture:
            rows = torch.cat([sample[name] for sample in drawn])
            if not len(rows):
                raise InputError(f"no training clip has any {name} descriptor")
            most = min(len(rows) // _ROWS_A_COMPONENT, _COMPONENTS_A_CLIP * len(drawn))
            components = max(1, min(self.components, most))
            generator = torch.Generator().manual_seed(training.seed)
            return fit_mixture(rows, components, self.dimensions, generator, self.iterations)

        for name, mixture in zip(drawn[0], training.map(learn, drawn[0]), strict=True):
            self.restore({f"{name}/{part}": values for part, values in mixture._asdict().items()})

    def forward(self, features: Features) -> Encoded:
        blocks = []
        for name, rows in self._descriptors(features):
            vector = self._pooled(name, rows)
            if self._is_averaged(name):
                vector = F.normalize(vector, dim=0)
            else:
                vector = normalised(vector, len(self.get_buffer(f"{name}/weight")))
            blocks.append(Block(name, vector[None].half()))
        if not blocks:
            raise InputError(f"Fisher vectors need descriptors, and {' and '.join(self.reads)} have none")
        return Encoded.of_one_clip(blocks)

    def evidence(self, features: Features, slopes: Tensor) -> dict[str, Tensor]:
        """For each term, what each row of its set adds to the product of the encoding with ``slopes``.

        Pooling is linear in the rows, so the parts add up, but for the smallest components of each vector.
        """
        blocks = self(features).blocks
        parts: dict[str, Tensor] = {}
        widths = [block.values.shape[1] for block in blocks]
        for block, slope, (name, rows) in zip(
            blocks, slopes.split(widths), self._descriptors(features), strict=True
        ):
            weights = torch.ones(len(rows), device=rows.device, requires_grad=True)
            if len(rows):
                with torch.enable_grad():
                    pooled = self._pooled(name, rows, weights)
                    size = pooled.detach().abs()
                    gain = block.values.to_dense()[0].abs() / size.clamp(min=_SMALL * size.mean() + 1e-12)
                    (weights,) = torch.autograd.grad((slope * gain * pooled).sum(), weights)
            parts[block.term] = parts.get(block.term, 0) + weights.detach()
        return parts

    def _descriptors(self, features: Features) -> Iterator[tuple[str, Tensor]]:
        for term, source in sorted(self.terms.items()):
            yield from ((f"{term}/{name}", rows) for name, rows in sorted(features[source].channels.items()))

    def _is_averaged(self, name: str) -> bool:
        return name.partition("/")[0] in self.averaged

    def _pooled(self, name: str, rows: Tensor, weights: Tensor | None = None) -> Tensor:
        if self._is_averaged(name):
            rows = F.normalize(rows.float(), dim=1)
            return rows.sum(0) if weights is None else weights @ rows
        mixture = Mixture(*(self.get_buffer(f"{name}/{part}") for part in Mixture._fields))
        return fisher_vector(rows, mixture, weights)
