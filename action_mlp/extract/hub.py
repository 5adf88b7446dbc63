"""Loading frozen networks from the Hugging Face hub, or from a folder. None of their own code is run."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from action_mlp._util.errors import InputError

_WEIGHTS, _PROCESSOR = "model*.safetensors*", "*preprocessor_config.json"
_IMAGENET_MEAN, _IMAGENET_DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])


class Weights(NamedTuple):
    network: Any  # float32, on the CPU; of a model that also reads text, only the part that sees
    revision: str | None  # the hub's commit; a folder has none
    sha256: str  # of its parameters and buffers
    parameters_sha256: str  # what models of release 0.1 hold


class Preprocessing(NamedTuple):
    """A network's input is ``matrix @ rgb + offset``, for levels 0..255."""

    matrix: Tensor  # (3, 3)
    offset: Tensor  # (3,)
    side_px: int  # of the pictures that it was trained on


IMAGENET = Preprocessing(
    torch.diag(1 / (255 * _IMAGENET_DEVIATION)), -_IMAGENET_MEAN / _IMAGENET_DEVIATION, side_px=224
)


def load_weights(name: str, revision: str | None) -> Weights:
    """The network, from safetensors alone."""
    with _loading(name):
        from transformers import AutoModel

        folder = _files(name, revision, _WEIGHTS)
        # Given a folder, transformers cannot ask the hub to convert weights of another format.
        network, report = AutoModel.from_pretrained(
            folder,
            use_safetensors=True,
            trust_remote_code=False,
            dtype=torch.float32,
            output_loading_info=True,
        )
    missing = {key.partition(".")[0] for key in report["missing_keys"]}
    if missing == {"pooler"}:  # a ViT that was trained to classify has none, and would get a random one
        network.pooler = None
    elif missing:
        raise InputError(f"{name!r} lacks some of its network's weights, such as {min(missing)}")
    network = getattr(network, "vision_model", network).eval().requires_grad_(False)
    if not getattr(network, "main_input_name", "pixel_values").startswith("pixel_values"):
        raise InputError(f"{name!r} is not an image or video model")
    kept = network.state_dict()  # whether other buffers are kept depends on the release of transformers
    buffers = (
        values for key, values in network.named_buffers() if key in kept and values.is_floating_point()
    )
    of_parameters = _checksum(network.parameters())
    of_all = hashlib.sha256((of_parameters + _checksum(buffers)).encode()).hexdigest()
    return Weights(network, None if Path(name).is_dir() else folder.name, of_all, of_parameters)


def load_preprocessing(name: str, revision: str | None, side_px: int | None) -> Preprocessing:
    """What the model's own processor does to colours, found by showing it black, red, green and blue.

    A model without one gets ImageNet's normalisation, at ``side_px`` if that is known.
    """
    colours = np.eye(4, 3, k=-1, dtype=np.uint8) * 255
    pictures = [np.tile(colour, (32, 32, 1)) for colour in colours]
    with _loading(name):
        import transformers

        folder = _files(name, revision, _PROCESSOR)
        if (folder / "video_preprocessor_config.json").exists():
            processor = transformers.AutoVideoProcessor.from_pretrained(folder, trust_remote_code=False)
            output = processor([np.stack(pictures)], do_sample_frames=False, return_tensors="pt")
        elif (folder / "preprocessor_config.json").exists():
            processor = transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
            output = processor(pictures, return_tensors="pt")
        else:
            return IMAGENET._replace(side_px=side_px or IMAGENET.side_px)
    pixels = output[processor.model_input_names[0]].float()
    side_px = pixels.shape[-1]
    seen = pixels[..., side_px // 2, side_px // 2].reshape(4, 3)
    return Preprocessing((seen[1:] - seen[0]).T / 255, seen[0], side_px)


def _files(name: str, revision: str | None, wanted: str) -> Path:
    """A folder with the config and the ``wanted`` files. The hub is asked only if the cache lacks them."""
    from huggingface_hub import snapshot_download

    if Path(name).is_dir():
        return Path(name)
    which: dict[str, Any] = {"revision": revision, "allow_patterns": ["config.json", wanted]}
    with suppress(FileNotFoundError):
        folder = Path(snapshot_download(name, local_files_only=True, **which))
        if any(folder.glob(wanted)):
            return folder
    return Path(snapshot_download(name, **which))


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        from transformers.utils import logging
    except ImportError as error:
        raise InputError('pretrained models need the extra: pip install ".[fusion]"') from error
    from safetensors import SafetensorError

    verbosity = logging.get_verbosity()
    logging.disable_progress_bar()
    logging.set_verbosity_error()  # or it lists each weight of a head that is not used
    try:
        yield
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"cannot load the weights {name!r}: {cause}") from error
    finally:
        logging.set_verbosity(verbosity)


def _checksum(tensors: Iterable[Tensor]) -> str:
    """Sorted, and without names, which a release of transformers may change."""
    sums = sorted(hashlib.sha256(values.contiguous().numpy().data).digest() for values in tensors)
    return hashlib.sha256(b"".join(sums)).hexdigest()
