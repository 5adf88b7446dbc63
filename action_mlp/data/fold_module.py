"""The Lightning data module that serves one fold's cached features."""

from collections.abc import Sequence
from typing import Any

from lightning import LightningDataModule
from torch.utils.data import DataLoader, StackDataset

from action_mlp._util.errors import InputError
from action_mlp.cache.source import FeatureSource, LabelledSource
from action_mlp.data.clips import Fold, LabelledClip
from action_mlp.data.copies import leaking
from action_mlp.data.groups import group_numbers


def labelled_source(source: FeatureSource, clips: Sequence[LabelledClip]) -> LabelledSource:
    sets = None if all(clip.others is None for clip in clips) else [clip.labels for clip in clips]
    return LabelledSource(source, [clip.label for clip in clips], group_numbers(clips), sets)


class FoldDataModule(LightningDataModule):
    """``train`` and ``test`` are the two sides, and can be read any number of times.

    A clip that shares its recording with a test clip is left out of training, and listed in ``copies``.
    """

    def __init__(self, source: FeatureSource, clips: Sequence[LabelledClip], fold: Fold) -> None:
        super().__init__()
        everything = labelled_source(source, clips)
        tested = {source.clips[i].content for i in fold.test}
        left_out = leaking(clips, fold) | {i for i in fold.train if source.clips[i].content in tested}
        if left_out and len(left_out) == len(fold.train):
            raise InputError(
                f"nothing is left to train on: every training clip, such as {clips[fold.train[0]].video}, "
                "is a copy or a part of a video that is tested on"
            )
        self.copies = [clips[i] for i in sorted(left_out)]
        self.train = everything.subset([i for i in fold.train if i not in left_out])
        self.test = everything.subset(fold.test)

    def train_dataloader(self) -> DataLoader[Any]:
        return _loader(self.train)

    def test_dataloader(self) -> DataLoader[Any]:
        return _loader(self.test)


def _loader(side: LabelledSource) -> DataLoader[Any]:
    """``(features, label, group)``, one clip at a time."""
    columns: tuple[Any, ...] = side.features, side.labels, side.groups
    return DataLoader(StackDataset(*columns), batch_size=None)
