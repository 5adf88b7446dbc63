"""A device that computes on the CPU, but is as strict as a GPU about where tensors are.

Importing this registers it for the whole process, so tests use it in a process of their own.
"""

import torch
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only
from torch.utils.backend_registration import _DummyBackendModule, _setup_privateuseone_for_python_backend

_FACTORIES = (
    "arange arange.start arange.start_step empty.memory_format empty_strided eye eye.m full linspace ones "
    "scalar_tensor tril_indices triu_indices zeros"
)
_TAKE_HOST_INDICES = {"index", "index_put", "index_put_", "_index_put_impl_"}


class _Backend(_DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.float16, torch.bfloat16]


_setup_privateuseone_for_python_backend("pretend", _Backend())
DEVICE = torch.device("pretend:0")
float_bytes = {torch.float32: 0, torch.float64: 0}  # of the largest such tensor on it so far
operators = set()  # that have run on it


class OnDevice(torch.Tensor):
    """Like a GPU's tensors, it refuses ``numpy()`` without ``force``."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        if values.dtype in float_bytes:
            float_bytes[values.dtype] = max(float_bytes[values.dtype], values.nbytes)
        with torch.inference_mode(values.is_inference()):
            made = cls._make_wrapper_subclass(
                cls, values.shape, values.stride(), values.storage_offset(), dtype=values.dtype, device=DEVICE
            )
        made.on_host = values
        return made

    def tolist(self):
        return self.on_host.tolist()

    def numpy(self, *, force=False):
        return self.cpu().numpy(force=True) if force else super().numpy()

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        # Under inference mode, composite operators arrive whole.
        made = operator.decompose(*args, **kwargs or {})
        return _run(operator, args, kwargs or {}) if made is NotImplemented else made


def _run(operator, args, kwargs):
    name = operator._opname
    operators.add(name)
    strict = [args[0], *args[2:]] if name in _TAKE_HOST_INDICES else [args, kwargs]
    for one in () if name == "copy_" else tree_leaves(strict):
        if isinstance(one, torch.Generator) or (isinstance(one, torch.Tensor) and one.is_cpu and one.ndim):
            raise RuntimeError(f"{name} on the device was given a {type(one).__name__} of the host")
    host_args, host_kwargs = tree_map(_on_host, (args, kwargs))
    made = operator(*host_args, **host_kwargs)
    if kwargs.get("device") == torch.device("cpu") or (name == "copy_" and args[0].is_cpu):
        return made
    return tree_map_only(torch.Tensor, OnDevice, made)


def _on_host(value):
    return torch.device("cpu") if isinstance(value, torch.device) else getattr(value, "on_host", value)


def _register_factory(name):
    packet, _, overload = name.partition(".")
    operator = getattr(getattr(torch.ops.aten, packet), overload or "default")
    _library.impl(name, lambda *args, **kwargs: _run(operator, args, kwargs), "PrivateUse1")


def _copy_from(source, target, non_blocking=False):
    _on_host(target).copy_(_on_host(source))
    return target


_library = torch.library.Library("aten", "IMPL")
_library.impl("_copy_from", _copy_from, "PrivateUse1")
for _name in _FACTORIES.split():
    _register_factory(_name)
