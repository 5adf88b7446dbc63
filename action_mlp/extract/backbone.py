"""A frozen pretrained network, for images or for video, as a part of other stages."""

import functools
import inspect
from threading import Lock
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from action_mlp._util.errors import InputError
from action_mlp.core.stage import Stage
from action_mlp.extract.hub import IMAGENET, Preprocessing, Weights, load_preprocessing, load_weights
from action_mlp.ops.image.pyramid import plane_size
from action_mlp.ops.motion.zoom import size_of_area

_CPU = torch.device("cpu")
_STRIDE_PX = 32  # of networks that name no patch size
_VJEPA_FRAMES = 16  # it takes any number, and its own 64 would repeat those of a window
_loading = Lock()


class Embedded(NamedTuple):
    """What a network makes of ``N`` pictures, or of ``N`` clips: then each has an axis of time, too."""

    pooled: Tensor  # (N, D) or (N, T, D)
    patches: Tensor  # (N, D, h, w) or (N, T, D, h, w)


class Backbone(Stage):
    """Runs a model of the Hugging Face hub, with the normalisation that its own files name.

    The weights are not part of the stage. They are loaded by name at first use, from the local cache if
    they are there. ``revision`` and ``sha256`` are filled in when the stage is first built, and hold ever
    after, so that a stored model never runs on other weights of the same name.

    Args:
        weights: The model's name on the hub, or a folder.
        revision: The hub's branch, tag or commit.
        sha256: Of its tensors.
        half_precision: Multiply in bfloat16 on processors that are several times faster at that.

    Example:
        >>> backbone = Backbone(weights="facebook/dinov2-small")  # doctest: +SKIP
        >>> backbone(torch.zeros(2, 3, 140, 196, dtype=torch.uint8)).patches.shape  # doctest: +SKIP
        torch.Size([2, 384, 10, 14])
    """

    def __init__(
        self,
        *,
        weights: str,
        revision: str | None = None,
        sha256: str | None = None,
        half_precision: bool = False,
    ) -> None:
        super().__init__()
        self.weights = weights
        self.half_precision = half_precision
        if sha256 is None:
            with _loading:
                loaded = _loaded(weights, revision, _CPU, half_precision)[0]
            revision, sha256 = loaded.revision, loaded.sha256
        self.revision = revision
        self.sha256 = sha256

    @property
    def frames(self) -> int | None:
        """How many frames a video model takes at a time; ``None`` for an image model."""
        config = self._load(_CPU)[0].config
        return _VJEPA_FRAMES if config.model_type == "vjepa2" else getattr(config, "num_frames", None)

    @property
    def side_px(self) -> int:
        """The side of the square pictures that it was trained on."""
        return self._load(_CPU)[1].side_px

    @functools.cached_property
    def width(self) -> int:
        """The length of its features."""
        stated = getattr(self._load(_CPU)[0].config, "hidden_size", None)
        return stated or self(torch.zeros(1, 3, self.side_px, self.side_px)).pooled.shape[1]

    def size_near(self, size: tuple[int, int], area_px: int) -> tuple[int, int]:
        """The ``(height, width)`` of whole patches that is nearest in shape to ``size``, and in area."""
        patch = _patch_px(self._load(_CPU)[0])
        return size_of_area(size, area_px, multiple=patch, least=patch)

    @torch.no_grad()
    def forward(self, rgb: Tensor) -> Embedded:
        """Embed levels 0..255: ``(N, 3, H, W)`` of a size from :meth:`size_near`, for an image model, or
        ``(N, frames, 3, side_px, side_px)``. A video model may merge frames, so that T is smaller.
        """
        network, colours, halved = self._load(rgb.device)
        pixels = (rgb.movedim(-3, -1).float() @ colours.matrix.T + colours.offset).movedim(-1, -3)
        by_frame = network.config.model_type == "xclip_vision_model"  # it takes clips as a list of frames
        accepted = inspect.signature(network.forward).parameters
        options = {name: True for name in ("interpolate_pos_encoding", "skip_predictor") if name in accepted}
        with torch.autocast("cpu", torch.bfloat16, enabled=halved):
            output = network(pixels.flatten(0, 1) if by_frame else pixels, **options)
        features, pooled = output.last_hidden_state.float(), output.get("pooler_output")
        height, width = (side // _patch_px(network) for side in plane_size(rgb))
        if rgb.ndim == 5 and not by_frame:
            patches = _as_maps_in_time(features, rgb.shape[1], height, width, network.config)
            return Embedded(patches.mean((3, 4)), patches)
        patches = _as_map(features, height, width)
        pooled = (features[:, 0] if pooled is None else pooled).float().flatten(1)
        return Embedded(*(values.unflatten(0, rgb.shape[:-3]) for values in (pooled, patches)))

    def _load(self, device: torch.device) -> tuple[Any, Preprocessing, bool]:
        with _loading:
            loaded, halved = _loaded(self.weights, self.revision, device, self.half_precision)
            if self.sha256 not in (loaded.sha256, loaded.parameters_sha256):
                raise InputError(
                    f"the weights {self.weights!r} are not those that this model was trained with"
                )
            own = self.sha256 == loaded.sha256  # release 0.1 gave every network ImageNet's normalisation
            side_px = getattr(loaded.network.config, "image_size", None)
            return loaded.network, _colours(self.weights, loaded.revision, device, side_px, own), halved


def multiplies_bfloat16() -> bool:
    """Whether this processor has instructions for it. Without them it is slower than float32."""
    return bool(torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported())


_in_memory: dict[tuple[str, str | None, torch.device, bool], tuple[Weights, bool]] = {}


def _loaded(
    name: str, revision: str | None, device: torch.device, half_precision: bool
) -> tuple[Weights, bool]:
    """One copy a process, and whether it multiplies in bfloat16."""
    if (name, revision, device, half_precision) not in _in_memory:
        loaded = load_weights(name, revision)
        layers = [layer for layer in loaded.network.modules() if isinstance(layer, nn.Linear)]
        # Convolutional networks are cheap as they are, and some of them lose much by rounding.
        halved = half_precision and device == _CPU and bool(layers) and multiplies_bfloat16()
        for layer in layers if halved else ():
            layer.bfloat16()
        loaded.network.to(device)
        for known_as in revision, loaded.revision:
            _in_memory[name, known_as, device, half_precision] = loaded, halved
    return _in_memory[name, revision, device, half_precision]


@functools.cache
def _colours(
    name: str, revision: str | None, device: torch.device, side_px: int | None, own: bool
) -> Preprocessing:
    found = load_preprocessing(name, revision, side_px) if own else IMAGENET
    return found._replace(matrix=found.matrix.to(device), offset=found.offset.to(device))


def _patch_px(network: Any) -> int:
    patch = getattr(network.config, "patch_size", None) or getattr(network.config, "tubelet_size", _STRIDE_PX)
    return patch if isinstance(patch, int) else patch[-1]


def _as_map(features: Tensor, height: int, width: int) -> Tensor:
    """``(N, D, h, w)``. A transformer lists its patches last, and may have merged them two by two."""
    if features.ndim == 4:
        return features
    while height * width > features.shape[1]:
        height, width = -(-height // 2), -(-width // 2)
    return features[:, -height * width :].mT.unflatten(2, (height, width))


def _as_maps_in_time(features: Tensor, frames: int, height: int, width: int, config: Any) -> Tensor:
    """``(N, T, D, h, w)`` from a video transformer's list of patches."""
    count = min(frames, features.shape[1] // (height * width))
    patches = features[:, -count * height * width :]
    if config.model_type == "timesformer":  # the one that lists each place's frames together
        return patches.unflatten(1, (height, width, count)).permute(0, 3, 4, 1, 2)
    return patches.unflatten(1, (count, height, width)).movedim(-1, 2)
