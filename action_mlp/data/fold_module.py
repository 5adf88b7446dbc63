"""The Lightning data module that serves one fold's cached features."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, StackDataset

from action_mlp._util.errors import InputError
from action_mlp.cache.source import FeatureSource, LabelledSource
from action_mlp.core.clips import span_of
from action_mlp.core.features import Features
from action_mlp.data.clips import Fold, LabelledClip
from action_mlp.data.copies import leaking
from action_mlp.data.groups import inner_groups
from action_mlp.extract.time_scale import with_context

Batch = tuple[list[Features], Tensor]


def labelled_source(source: FeatureSource, clips: Sequence[LabelledClip]) -> LabelledSource:
    sets = None if all(clip.others is None for clip in clips) else [clip.labels for clip in clips]
    return LabelledSource(source, [clip.label for clip in clips], inner_groups(clips), sets)


class FoldDataModule(LightningDataModule):
    """``train`` and ``test`` are the two sides, and can be read any number of times.

    A clip that shares its recording with a test clip is left out of training, and listed in ``copies``.
    A ``Trainer`` gets lists of features with their class indices, and the test side in all but training.
    """

    def __init__(
        self, source: FeatureSource, clips: Sequence[LabelledClip], fold: Fold, batch_size: int = 8
    ) -> None:
        super().__init__()
        self.batch_size, self.classes = batch_size, sorted({clip.label for clip in clips})
        everything = labelled_source(source, clips)
        tested = {source.clips[i].content for i in fold.test}
        left_out = leaking(_as_extracted(source, clips, fold), fold)
        left_out |= {i for i in fold.train if source.clips[i].content in tested}
        if left_out and len(left_out) == len(fold.train):
            raise InputError(
                f"nothing is left to train on: every training clip, such as {clips[fold.train[0]].video}, "
                "is a copy or a part of a video that is tested on"
            )
        self.copies = [clips[i] for i in sorted(left_out)]
        self.train = everything.subset([i for i in fold.train if i not in left_out])
        self.test = everything.subset(fold.test)

    def train_dataloader(self) -> DataLoader[Any]:
        return self._loader(self.train)

    def test_dataloader(self) -> DataLoader[Any]:
        return self._loader(self.test)

    def val_dataloader(self) -> DataLoader[Any]:
        return self._loader(self.test)

    def predict_dataloader(self) -> DataLoader[Any]:
        return self._loader(self.test)

    def transfer_batch_to_device(self, batch: Batch, device: torch.device, dataloader_idx: int) -> Batch:
        """Lightning cannot move frozen dataclasses."""
        clips, labels = batch
        moved = [
            Features({name: rows.to(device) for name, rows in own.sets.items()}, own.info) for own in clips
        ]
        return moved, labels.to(device)

    def _loader(self, side: LabelledSource) -> DataLoader[Any]:
        columns: tuple[Any, ...] = side.features, [self.classes.index(str(label)) for label in side.labels]
        return DataLoader(
            StackDataset(*columns), batch_size=self.batch_size, shuffle=side is self.train, collate_fn=_batch
        )


def _as_extracted(source: FeatureSource, clips: Sequence[LabelledClip], fold: Fold) -> list[LabelledClip]:
    """With the frames that they borrow, in the recordings that a given split divides."""
    widened, trained = list(clips), {clips[i].recording for i in fold.train}
    for recording in trained & {clips[i].recording for i in fold.test if clips[i].test}:
        own = [i for i, clip in enumerate(clips) if clip.recording == recording]
        spans = with_context(source.extraction, clips[own[0]].video, [span_of(clips[i].video) for i in own])
        for i, (start, stop) in zip(own, spans, strict=True):
            widened[i] = replace(clips[i], video=replace(clips[i].video, start=start, stop=stop))
    return widened


def _batch(items: list[tuple[Features, int]]) -> Batch:
    return [features for features, _ in items], torch.tensor([label for _, label in items])
