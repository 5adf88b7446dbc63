"""Operator calls and synchronisations a frame: ``python -m benchmarks.calls [PIPELINE ...]``.

On a GPU each call costs some microseconds whatever its size, and each synchronisation empties the queue,
so these counts bound the frame rate there. They are taken on a CPU, with torch doing every step that
OpenCV could stand in for. Views are free, and are not counted.
"""

import argparse
import sys
import tempfile
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from action_mlp import ActionRecognizer
from tests import tiny

CLIPS = 32
# Calls and synchronisations of version 0.1.0 at batch size 1, on three of these clips. They are the lower of
# its two counts: OpenCV did the steps that it can, and those were not counted.
RELEASED = {
    "fast": (45.7, 2.02),
    "fusion": (48.6, 2.13),
    "mds": (105.4, 7.34),
    "trajectories": (169.1, 9.44),
    "midlevel": (468.3, 32.9),
}

_DATA_DEPENDENT = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
_TO_HOST = {torch.Tensor.tolist, torch.Tensor.numpy}
_UPLOADS = {torch.tensor, torch.Tensor.new_tensor}  # these wait for the device too


class Counts:
    def __init__(self, by_line: bool) -> None:
        self.calls: Counter[str] = Counter()
        self.waits: Counter[str] = Counter()
        self.by_line = by_line

    def add(self, *, call: bool, wait: bool) -> None:
        place = ""
        if self.by_line:
            frames = (frame for frame, _ in traceback.walk_stack(None))
            code = next(frame.f_code for frame in frames if "action_mlp" in frame.f_code.co_filename)
            place = f"{Path(code.co_filename).name}:{code.co_qualname}"
        self.calls[place] += call
        self.waits[place] += wait


class _Operators(TorchDispatchMode):
    def __init__(self, counts: Counts) -> None:
        super().__init__()
        self.counts = counts

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not operator.is_view and operator is not torch.ops.aten._unsafe_view.default:
            waits = bool(_DATA_DEPENDENT & set(operator.tags)) and not (kwargs or {}).get("output_size")
            if operator is torch.ops.aten.index.Tensor:  # only a mask makes the shape depend on the data
                waits = any(index is not None and index.dtype == torch.bool for index in args[1])
            self.counts.add(call=True, wait=waits)
        return operator(*args, **(kwargs or {}))


class _Transfers(TorchFunctionMode):
    def __init__(self, counts: Counts) -> None:
        super().__init__()
        self.counts = counts

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in _TO_HOST or function in _UPLOADS:
            self.counts.add(call=False, wait=True)
        return function(*args, **(kwargs or {}))


@contextmanager
def torch_alone() -> Iterator[None]:
    with ExitStack() as patches:
        for name, module in list(sys.modules.items()):
            if name.startswith("action_mlp.") and "suits_opencv" in vars(module):
                patches.enter_context(patch.object(module, "suits_opencv", lambda _: False))
        yield


def small_model(pipeline: str, folder: Path) -> ActionRecognizer:
    clips, settings = tiny.write_folder(folder / "clips"), ("flow=farneback", f"cache={folder}")
    if pipeline == "fusion":
        model = tiny.fusion(clips, tiny.write_image_model(folder / "weights"), *settings)
    else:
        model = tiny.fitted(clips, pipeline, *settings)
    for stage in model.modules():
        if hasattr(stage, "backend"):
            stage.backend = "torch"
    return model


def synthetic_clips() -> list[torch.Tensor]:
    """Of 32 to 63 frames: a square slides there and back."""
    ways = (tiny.sliding(list(tiny.MOVES)[i % 3], i) for i in range(CLIPS))
    return [torch.cat([way, way.flip(0)[1:-1]] * 2)[: 32 + i] for i, way in enumerate(ways)]


def counted(
    model: ActionRecognizer, clips: list[torch.Tensor], batch_size: int, by_line: bool = False
) -> tuple[Counts, torch.Tensor]:
    counts = Counts(by_line)
    with torch_alone(), _Transfers(counts), _Operators(counts):
        return counts, model(clips, fps=25, batch_size=batch_size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pipelines", nargs="*", default=list(RELEASED))
    parser.add_argument("--where", action="store_true", help="list the functions that make the most")
    args, clips = parser.parse_args(), synthetic_clips()
    for pipeline in args.pipelines:
        with tempfile.TemporaryDirectory() as folder:
            model = small_model(pipeline, Path(folder))
            with torch_alone():
                alone = model(clips[::4], fps=25, batch_size=1)  # it also loads what is loaded once
            counts, together = counted(model, clips, CLIPS, args.where)
        frames = sum(map(len, clips))
        calls, waits = counts.calls.total() / frames, counts.waits.total() / frames
        print(
            f"{pipeline}: {calls:.2f} calls and {waits:.3f} synchronisations a frame at batch size {CLIPS}, "
            f"{calls / RELEASED[pipeline][0]:.3f} and {waits / RELEASED[pipeline][1]:.3f} of 0.1.0's at 1; "
            f"scores within {(together[::4] - alone).abs().max():.1e} of batch size 1"
        )
        for kind, places in ("calls", counts.calls), ("synchronisations", counts.waits):
            for place, count in places.most_common(12 * args.where):
                print(f"  {count / frames:8.3f} {kind} in {place}")


if __name__ == "__main__":
    main()
