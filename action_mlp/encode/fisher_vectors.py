"""One Fisher vector for each descriptor of some feature sets."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp._util.errors import InputError, require_not_negative, require_positive
from action_mlp.core.encoded import Block, Encoded
from action_mlp.core.features import Features, FeatureSet, Tracks
from action_mlp.encode.base import Encoder, TrainingSet
from action_mlp.ops.learning.fisher import Mixture, fisher_vectors, fit_mixture, normalised

_ROWS_A_COMPONENT = 20  # fewer rows than this cannot shape one
_COMPONENTS_A_CLIP = 2  # more would each fit one clip, and make the clips of a class look unalike
_TIMED_FRAMES = 24  # longer clips repeat their action, so a track's time in them counts ever less
_SMALL = 0.1  # of a vector's mean size; the root magnifies smaller values, which would drown the evidence


class _Channel(NamedTuple):
    """One kind of descriptor of a batch of clips."""

    name: str
    rows: Tensor  # of all clips in turn
    sizes: list[int]
    weights: Tensor | None


class FisherVectors(Encoder):
    """One row a clip, in blocks of length 1 named ``<term>/<channel>``. A set without rows gives zeros.

    Rows count in proportion to their column ``weight``, if they have one.

    Args:
        terms: The feature set that each term is made of, or one channel of it, as ``<set>/<channel>``.
        averaged: Terms whose descriptors already say what a frame shows, and are only averaged.
        components: Gaussians in each channel's mixture; fewer with few clips.
        dimensions: Principal axes that descriptors keep.
        samples: Rows that each mixture is fitted on.
        iterations: Of expectation-maximisation.
        time_weight: How much it counts whether a track comes early or late among its clip's.

    Example:
        >>> from action_mlp.core.features import ClipInfo
        >>> rows = FeatureSet(torch.arange(200), torch.zeros(200, 2), {"hog": torch.rand(200, 6)})
        >>> clip = Features({"points": rows}, ClipInfo(200, 25.0, 48, 64))
        >>> encoder = FisherVectors(terms={"motion": "points"}, components=2, dimensions=3)
        >>> encoder.fit(TrainingSet([clip], labels=[0], groups=[0]))
        >>> encoder(clip).dense().shape  # 2 shares, and 2 x 2 x 3 gradients
        torch.Size([1, 14])
    """

    version = 2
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
        time_weight: float = 0.0,
    ) -> None:
        super().__init__()
        require_positive(components=components, dimensions=dimensions, samples=samples, iterations=iterations)
        require_not_negative(time_weight=time_weight)
        if not isinstance(terms, Mapping) or not terms or any("/" in term or "." in term for term in terms):
            raise InputError(f"terms must map plain names to feature sets, got {terms!r}")
        self.terms = dict(terms)
        self.averaged = list(averaged)
        self.components = components
        self.dimensions = dimensions
        self.samples = samples
        self.iterations = iterations
        self.time_weight = time_weight

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(sorted({self.set_of(term) for term in self.terms}))

    @property
    def uses_labels(self) -> bool:
        return False

    @property
    def differentiable(self) -> bool:
        return True

    def set_of(self, term: str) -> str:
        """The name of the feature set that a term is made of."""
        return self.terms[term].partition("/")[0]

    def fit(self, training: TrainingSet) -> None:
        share = -(-self.samples // len(training.clips))

        def draw(i: int) -> dict[str, tuple[int, Tensor]]:
            channels = (one for one in self._channels([training.clips[i]]) if not self._is_averaged(one.name))
            return {one.name: _sample(one.rows, share, training.seed) for one in channels}

        drawn = training.map(draw, range(len(training.clips)))

        def learn(name: str) -> Mixture:
            samples = sorted((own[name] for own in drawn), key=lambda sample: sample[0])
            rows = torch.cat([rows for _, rows in samples])
            if not len(rows):  # every class is still
                rows = rows.new_zeros(1, rows.shape[1])
            most = min(len(rows) // _ROWS_A_COMPONENT, _COMPONENTS_A_CLIP * len(drawn))
            components = max(1, min(self.components, most))
            generator = torch.Generator().manual_seed(training.seed)
            return fit_mixture(rows, components, self.dimensions, generator, self.iterations)

        for name, mixture in zip(drawn[0], training.map(learn, drawn[0]), strict=True):
            self.restore({f"{name}/{part}": values for part, values in mixture._asdict().items()})

    def forward(self, features: Features) -> Encoded:
        return self.batch([features])

    def batch(self, clips: Sequence[Features]) -> Encoded:
        blocks = []
        for channel in self._channels(clips):
            vectors = self._pooled(channel)
            if self._is_averaged(channel.name):
                vectors = F.normalize(vectors, dim=1)
            else:
                vectors = normalised(vectors, len(self.get_buffer(f"{channel.name}/weight")))
            exact = vectors.requires_grad or vectors.dtype == torch.float64
            blocks.append(Block(channel.name, vectors if exact else vectors.half()))
        if not blocks:
            raise InputError(f"Fisher vectors need descriptors, and {' and '.join(self.reads)} have none")
        return Encoded(tuple(blocks), torch.arange(len(clips), device=vectors.device))

    def evidence(self, features: Features, slopes: Tensor) -> dict[str, Tensor]:
        """For each term, what each row of its set adds to the product of the encoding with ``slopes``.

        Pooling is linear in the rows, so the parts add up, but for the smallest components of each vector.
        """
        blocks = self(features).blocks
        parts: dict[str, Tensor] = {}
        widths = [block.values.shape[1] for block in blocks]
        for block, slope, channel in zip(
            blocks, slopes.split(widths), self._channels([features]), strict=True
        ):
            part = slope.new_ones(len(channel.rows), requires_grad=True)
            if len(part):
                with torch.enable_grad():
                    weights = part if channel.weights is None else part * channel.weights
                    pooled = self._pooled(channel._replace(weights=weights))[0]
                    size = pooled.detach().abs()
                    gain = block.values.to_dense()[0].abs() / size.clamp(min=_SMALL * size.mean() + 1e-12)
                    (part,) = torch.autograd.grad((slope * gain * pooled).sum(), part)
            parts[block.term] = parts.get(block.term, 0) + part.detach()
        return parts

    def _channels(self, clips: Sequence[Features]) -> Iterator[_Channel]:
        for term, source in sorted(self.terms.items()):
            sets = [_only(features[self.set_of(term)], source.partition("/")[2]) for features in clips]
            joined, sizes = FeatureSet.concat(sets), [len(rows) for rows in sets]
            times = _times(joined.frame, sizes) if self.time_weight and isinstance(joined, Tracks) else None
            for name, rows in sorted(joined.channels.items()):
                if times is not None:
                    rows = torch.cat([rows, (self.time_weight * times).to(rows.dtype)], dim=1)
                yield _Channel(f"{term}/{name}", rows, sizes, joined.columns.get("weight"))

    def _is_averaged(self, name: str) -> bool:
        return name.partition("/")[0] in self.averaged

    def _pooled(self, channel: _Channel) -> Tensor:
        name, rows, sizes, weights = channel
        if not self._is_averaged(name):
            mixture = Mixture(*(self.get_buffer(f"{name}/{part}") for part in Mixture._fields))
            return fisher_vectors(rows, sizes, mixture, weights)
        rows = F.normalize(rows.to(torch.promote_types(rows.dtype, torch.float32)), dim=1)
        clip = torch.as_tensor(np.repeat(np.arange(len(sizes)), sizes), device=rows.device)
        sums = rows.new_zeros(len(sizes), rows.shape[1])
        return sums.index_add(0, clip, rows if weights is None else rows * weights[:, None])


def _only(rows: FeatureSet, channel: str) -> FeatureSet:
    """With this channel alone, if one is named."""
    if channel and channel not in rows.channels:
        raise InputError(f"terms names the channel {channel!r}, but its set has: {', '.join(rows.channels)}")
    return replace(rows, channels={channel: rows.channels[channel]}) if channel else rows


def _sample(rows: Tensor, count: int, seed: int) -> tuple[int, Tensor]:
    """A checksum of a clip's rows, and some of them. Neither depends on the clip's place among the others."""
    checksum = zlib.crc32(rows[:: len(rows) // 64 + 1].cpu().contiguous().numpy().tobytes(), seed)
    order = torch.randperm(len(rows), generator=torch.Generator().manual_seed(checksum))
    return checksum, rows[order[:count].to(rows.device)]


def _times(frame: Tensor, sizes: Sequence[int]) -> Tensor:
    """``(N, 1)``: how late each row is between its clip's first and last, from -0.5 to 0.5 at most."""
    stops = np.cumsum(sizes)
    ends = torch.as_tensor(np.repeat([stops - sizes, stops - 1], sizes, axis=1), device=frame.device)
    first, last = frame[ends].float()
    span = (last - first).abs() + 1
    return ((frame - (first + last) / 2) / (span * (span / _TIMED_FRAMES).clamp(min=1)))[:, None]
