"""Learn to recognise actions from a small folder of labelled videos."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from action_mlp.data.video import Clip, read_video
    from action_mlp.errors import InputError, VideoError
    from action_mlp.recognizer import ActionRecognizer, Prediction

__all__ = ["ActionRecognizer", "Clip", "InputError", "Prediction", "VideoError", "read_video"]

_MODULES = {
    "ActionRecognizer": "recognizer",
    "Prediction": "recognizer",
    "Clip": "data.video",
    "read_video": "data.video",
    "InputError": "errors",
    "VideoError": "errors",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that ``action-mlp --help`` does not wait for torch."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
