"""What makes a data set work in a Lightning ``Trainer``: its three sides, and their loaders."""

import logging
import math
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader

from action_mlp._util.errors import InputError, require_not_negative, require_positive
from action_mlp._util.threads import map_threads
from action_mlp.cache.filling import sketches_of
from action_mlp.cache.sketches import Sketches
from action_mlp.cache.work import Work
from action_mlp.data import protocols
from action_mlp.data.clips import Fold, LabelledClip
from action_mlp.data.copies import leaking
from action_mlp.data.groups import NO_GROUPS, group_numbers
from action_mlp.data.relatives import say_joined, with_relatives
from action_mlp.io.video import pieces_of

log = logging.getLogger(__name__)

_LARGEST_AREA_PX = 320 * 240  # of frames whose size is not given


class ClipLoaders(LightningDataModule):
    """Serves batches ``(frames, labels)``: ``(B, T, 3, H, W)`` float RGB in 0..1, and class indices ``(B,)``.

    Every data module takes these arguments. No group, copy or recording is on two sides that it makes.

    Args:
        shuffle: Whether training batches are shuffled.
        frames: T. Training takes them from a random place in the clip, and the other sides from its middle.
        frame_rate: So many are taken a second. ``None`` spreads them over the whole clip.
        size: ``(H, W)`` or one side for both. By default the first clip's, shrunk to 76,800 pixels.
        transform: Is given each clip as a uint8 ``tv_tensors.Video`` of that size.
        train_transform: Takes its place in training.
        val_fraction: The share of the training clips that is held out for validation.
        test_fraction: The share that is held out for testing, if the data set none aside.
        seed: Fixes both.
        cache: Where to keep the sketches by which copies are found.

    Example:
        >>> import torch
        >>> from action_mlp import write_video
        >>> from action_mlp.data import FolderDataModule
        >>> for name in ("run/a", "run/b", "sit/c", "sit/d"):
        ...     write_video(f"clips/{name}.mp4", torch.randint(256, (10, 3, 32, 48), dtype=torch.uint8), 25)
        >>> frames, labels = next(iter(FolderDataModule("clips", frames=4).val_dataloader()))
        >>> frames.shape, labels
        (torch.Size([2, 4, 3, 32, 48]), tensor([0, 1]))
    """

    official: ClassVar[protocols.Protocol | None] = None
    group_pattern: str | None
    clips: list[LabelledClip]

    def __init__(
        self,
        *,
        batch_size: int = 8,
        shuffle: bool = True,
        num_workers: int = 0,
        frames: int = 16,
        frame_rate: float | None = 12.5,
        size: int | Sequence[int] | None = None,
        transform: Callable[[Tensor], Tensor] | None = None,
        train_transform: Callable[[Tensor], Tensor] | None = None,
        val_fraction: float = 0.2,
        test_fraction: float = 0.0,
        seed: int = 0,
        cache: str | Path | None = None,
    ) -> None:
        super().__init__()
        sides = (size, size) if isinstance(size, int) else size
        if sides is not None and (len(sides) != 2 or min(sides) < 1):
            raise InputError(f"size must be a height and a width above 0, got {size}")
        require_positive(
            batch_size=batch_size, frames=frames, frame_rate=1 if frame_rate is None else frame_rate
        )
        require_not_negative(num_workers=num_workers)
        for name, share in (("val_fraction", val_fraction), ("test_fraction", test_fraction)):
            if not 0 <= share < 1:
                raise InputError(f"{name} must be from 0 to under 1, got {share}")
        self.batch_size, self.shuffle, self.num_workers = batch_size, shuffle, num_workers
        self.frames, self.frame_rate = frames, frame_rate
        self.size = None if sides is None else (sides[0], sides[1])
        self.transform, self.train_transform = transform, train_transform or transform
        self.val_fraction, self.test_fraction = val_fraction, test_fraction
        self.work = Work(cache=cache, seed=seed)

    @property
    def classes(self) -> list[str]:
        """In the order of the labels' indices. Empty until :meth:`setup`."""
        return sorted({clip.label for clip in self.clips})

    def related(self, clips: Sequence[LabelledClip], sketches: Sketches, workers: int) -> list[LabelledClip]:
        """With their copies marked and, unless groups are switched off, look-alikes grouped."""
        clips = with_relatives(clips, sketches, workers, sources=self.group_pattern != NO_GROUPS)
        say_joined(clips)
        return clips

    @cached_property
    def sides(self) -> dict[str, list[LabelledClip]]:
        """The ``train``, ``val`` and ``test`` clips. They are chosen once, when first needed."""
        if not self.clips:
            self.setup("fit")
        sketches = sketches_of([clip.video for clip in self.clips], self.work.cache)
        clips = self.related(self.clips, sketches, self.work.workers)
        readable = map_threads(lambda i: sketches[i] is not None, range(len(clips)), self.work.workers)
        if broken := [clip.video for clip, fine in zip(clips, readable, strict=True) if not fine]:
            log.warning("%d clips cannot be read and are left out, such as %s", len(broken), broken[0])
        if not (clips := [clip for clip, fine in zip(clips, readable, strict=True) if fine]):
            raise InputError("none of the videos could be read")
        if any(clip.test for clip in clips):
            rest, test = _divided(clips, protocols.GivenSplit().split(clips, 0)[0])
        elif isinstance(self.official, protocols.HeldOutGroups):
            rest, test = _divided(clips, self.official.split(clips, 0)[0])
        else:
            rest, test = self._held_out(clips, "test_fraction", self.test_fraction)
        train, val = self._held_out(rest, "val_fraction", self.val_fraction)
        return {"train": train, "val": val, "test": test}

    def train_dataloader(self) -> DataLoader[Any]:
        return self._loader(self.sides["train"], training=True)

    def val_dataloader(self) -> DataLoader[Any] | list[DataLoader[Any]]:
        return self._loader(self.sides["val"]) if self.sides["val"] else []

    def test_dataloader(self) -> DataLoader[Any]:
        if not self.sides["test"] and not self.sides["val"]:
            raise InputError("no clips are held out: set test_root, test_fraction or val_fraction")
        if not self.sides["test"]:
            log.warning("No test clips are set aside, so the validation clips are used; see test_fraction")
        return self._loader(self.sides["test"] or self.sides["val"])

    def predict_dataloader(self) -> DataLoader[Any]:
        return self.test_dataloader()

    def _held_out(
        self, clips: list[LabelledClip], name: str, share: float
    ) -> tuple[list[LabelledClip], list[LabelledClip]]:
        if not share:
            return clips, []
        if len(set(group_numbers(clips))) < 2:
            raise InputError(f"one group or recording is left, so none can be held out; set {name}=0")
        return _divided(clips, protocols.Holdout(share).split(clips, self.work.seed)[0])

    def _loader(self, clips: list[LabelledClip], *, training: bool = False) -> DataLoader[Any]:
        from action_mlp.data.windows import ClipDataset  # only now is torchvision worth its import

        self.size = self.size or _size_of(self.sides["train"][0])
        transform = self.train_transform if training else self.transform
        return DataLoader(
            ClipDataset(clips, self.classes, self.frames, self.frame_rate, self.size, transform, training),
            batch_size=self.batch_size,
            shuffle=training and self.shuffle,
            num_workers=self.num_workers,
            persistent_workers=self.num_workers > 0 and sys.platform != "linux",  # only a fork starts quickly
        )


def _divided(clips: list[LabelledClip], fold: Fold) -> tuple[list[LabelledClip], list[LabelledClip]]:
    left_out = leaking(clips, fold)
    return [clips[i] for i in fold.train if i not in left_out], [clips[i] for i in fold.test]


def _size_of(clip: LabelledClip) -> tuple[int, int]:
    height, width = next(pieces_of(clip.video)).frames.shape[2:]
    scale = min(1.0, math.sqrt(_LARGEST_AREA_PX / (height * width)))
    return round(height * scale), round(width * scale)
