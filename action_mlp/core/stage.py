"""The base of every swappable part of a model."""

import inspect
from annotationlib import Format
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from torch import Tensor, nn


class Stage(nn.Module):
    """A module that is fully described by its constructor arguments and its buffers.

    Keep each constructor argument, unchanged, in an attribute of the same name. Arguments are
    JSON values, stages, or lists of those. Keep whatever is learnt in buffers, registered when
    they are learnt. The cache and the model file rely on nothing else.

    Example:
        >>> class Scaled(Stage):
        ...     def __init__(self, *, gain=2.0):
        ...         super().__init__()
        ...         self.gain = gain
        >>> Scaled(gain=3.0).fresh()
        Scaled(gain=3.0)
    """

    version: ClassVar[int] = 1  # raise it when the same settings start to give other results

    @property
    def differentiable(self) -> bool:
        """Whether the stage, with all its parts, hands back the whole of a gradient."""
        return False

    def settings(self) -> dict[str, Any]:
        """The constructor arguments that would build this stage again."""
        signature = inspect.signature(type(self).__init__, annotation_format=Format.FORWARDREF)
        parameters = list(signature.parameters.values())[1:]
        named = (p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
        return {name: getattr(self, name) for name in named}

    def fresh(self) -> Self:
        """A copy that has learnt nothing."""
        return type(self)(**{name: _fresh(value) for name, value in self.settings().items()})

    def learnt(self) -> dict[str, Tensor]:
        """The buffers of this stage and of the stages inside it."""
        return dict(self.named_buffers())

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        """Take over what :meth:`learnt` returned; shapes are only known once fitted."""
        for path, tensor in tensors.items():
            owner, _, name = path.rpartition(".")
            self.get_submodule(owner).register_buffer(name, tensor)

    def extra_repr(self) -> str:
        plain = {k: v for k, v in self.settings().items() if not isinstance(v, nn.Module)}
        return ", ".join(f"{name}={value!r}" for name, value in plain.items())


def _fresh(setting: Any) -> Any:
    if isinstance(setting, list | nn.ModuleList):
        return [_fresh(item) for item in setting]
    return setting.fresh() if isinstance(setting, Stage) else setting
