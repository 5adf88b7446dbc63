"""A frozen pretrained image model as a still-frame channel: what ``pipeline=fusion`` adds."""

import functools
import hashlib
from threading import Lock
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from action_mlp._util.errors import InputError, require_positive
from action_mlp.extract.stills import StillFrames
from action_mlp.ops.image.levels import resize, to_grey
from action_mlp.ops.image.pyramid import plane_size
from action_mlp.ops.motion.zoom import size_of_area

_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # of ImageNet
_STILL_WEIGHT = 0.01  # so that a frame without change gives the plain mean
_loading = Lock()


class PretrainedStills(StillFrames):
    """One row a frame, from a Hugging Face image model that takes ImageNet's normalisation.

    ``pooled`` is the model's pooled output. ``moving`` is the mean of its patches' features, weighted by
    the square of how much each patch has changed since the frame before.

    The weights are not part of the stage. They are loaded by name at first use, from safetensors alone.

    Args:
        weights: The model's name on the hub, or a folder.
        sha256: Of its tensors. It is filled in when the stage is first built, and is checked ever after,
            so that a stored model never runs on other weights of the same name.
        area_px: Frames are resized to this area.
    """

    name = "embeddings"

    def __init__(
        self,
        *,
        weights: str = "facebook/dinov2-small",
        sha256: str | None = None,
        interval_s: float = 1.5,
        area_px: int = 50_176,
    ) -> None:
        super().__init__(interval_s=interval_s)
        require_positive(area_px=area_px)
        self.weights = weights
        self.area_px = area_px
        self.sha256 = sha256 or _loaded(weights, torch.device("cpu"))[1]

    @property
    def channels(self) -> tuple[str, ...]:
        return ("pooled", "moving")

    @property
    def widths(self) -> dict[str, int]:
        config = self._network(torch.device("cpu")).config
        return dict.fromkeys(self.channels, getattr(config, "hidden_size", None) or config.hidden_sizes[-1])

    @torch.no_grad()
    def describe(self, rgb: Tensor, before: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        network = self._network(rgb.device)
        patch = getattr(network.config, "patch_size", 32)
        size = size_of_area(plane_size(rgb), self.area_px, multiple=patch, least=patch)
        rgb, before = resize(rgb, size), resize(before, size)
        change = (to_grey(rgb) - to_grey(before)).abs()
        mean, deviation = change.new_tensor([_MEAN, _DEVIATION])[..., None, None]
        output = network(pixel_values=(rgb / 255 - mean) / deviation)
        patches = _as_map(output.last_hidden_state, size[0] // patch, size[1] // patch)
        weights = adaptive_avg_pool2d(change, plane_size(patches)).square() + _STILL_WEIGHT
        moving = (patches * weights).sum((2, 3)) / weights.sum()
        return moving.new_full((1, 2), 0.5), {"pooled": output.pooler_output.flatten(1), "moving": moving}

    def _network(self, device: torch.device) -> Any:
        with _loading:
            network, found = _loaded(self.weights, device)
        if found != self.sha256:
            raise InputError(f"the weights {self.weights!r} are not those that this model was trained with")
        return network


def _as_map(features: Tensor, height: int, width: int) -> Tensor:
    """``(1, D, h, w)``. A transformer lists its patches last, and may have merged them two by two."""
    if features.ndim == 4:
        return features
    while height * width > features.shape[1]:
        height, width = -(-height // 2), -(-width // 2)
    return features[:, -height * width :].mT.unflatten(2, (height, width))


@functools.cache
def _loaded(weights: str, device: torch.device) -> tuple[Any, str]:
    try:
        from transformers import AutoModel
        from transformers.utils import logging
    except ImportError as error:
        raise InputError('pretrained image models need the extra: pip install ".[fusion]"') from error
    logging.disable_progress_bar()
    try:
        network, report = AutoModel.from_pretrained(
            weights,
            use_safetensors=True,
            trust_remote_code=False,
            dtype=torch.float32,
            output_loading_info=True,
        )
    except (OSError, ValueError) as error:
        raise InputError(f"cannot load the weights {weights!r}: {str(error).splitlines()[0]}") from error
    if report["missing_keys"] or network.main_input_name != "pixel_values":
        raise InputError(f"{weights!r} is not a whole image model with a pooled output")
    # Sorted, and without names, which a release of transformers may change.
    sums = sorted(hashlib.sha256(p.detach().contiguous().numpy().data).digest() for p in network.parameters())
    return network.eval().to(device), hashlib.sha256(b"".join(sums)).hexdigest()
