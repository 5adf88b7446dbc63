"""Synthetic feature sets in which each class has one tell-tale proposal a key frame."""

import torch
import torch.nn.functional as F

from action_mlp.core.features import ClipInfo, Features, FeatureSet, Tracks
from action_mlp.encode.base import TrainingSet
from action_mlp.ops.regions.packed import cell_centres, pack_cells

SIZE = (64, 128)
KEYS = (10, 20, 30)
PER_FRAME = 8
TELL_TALE = 2  # its place among the proposals of a key frame
WORDS = {"hof": 7, "hog": 12}


def pack_regions(masks):
    return pack_cells(cell_centres(masks))


def proposals(label, width=40, keys=KEYS):
    count = len(keys) * PER_FRAME
    appearance = torch.rand(count, width) ** 4
    band = width // 13
    appearance[TELL_TALE::PER_FRAME, band * label : band * (label + 1)] += 2
    appearance[PER_FRAME - 1 :: PER_FRAME] = 0  # a box to ignore
    corner = (torch.rand(count, 2) * torch.tensor([80, 40])).long()
    sides = torch.randint(8, 40, (count, 2))
    sides[PER_FRAME - 1 :: PER_FRAME] = 4
    sides[TELL_TALE::PER_FRAME].clamp_(min=16)
    box = torch.cat([corner, corner + sides], dim=1)
    masks = torch.zeros(count, *SIZE, dtype=torch.bool)
    for mask, (left, top, right, bottom) in zip(masks, box, strict=True):
        mask[top:bottom, left:right] = True
    columns = {
        "box": box.float(),
        "appearance": F.normalize(appearance).half(),
        "region": pack_regions(masks),
        "order": torch.arange(PER_FRAME).flip(0).repeat(len(keys)),
    }
    frame = torch.tensor(keys, dtype=torch.int32).repeat_interleave(PER_FRAME)
    return FeatureSet(frame, corner.float(), columns=columns)


def clip(label, width=40, keys=KEYS, count=150):
    frame = torch.randint(15, 40, (count,), dtype=torch.int32).sort().values
    path = torch.rand(count, 1, 2) * torch.tensor(SIZE[::-1]) + torch.randn(count, 16, 2).cumsum(1)
    tracks = Tracks(frame, path.mean(1), columns={"path": path})
    words = {name: torch.randint(size, (count,), dtype=torch.int32) for name, size in WORDS.items()}
    sets = {"tracks": tracks, "words": FeatureSet(frame, tracks.xy, columns=words)}
    return Features({**sets, "proposals": proposals(label, width, keys)}, ClipInfo(40, 25.0, *SIZE))


def moved(features, device):
    return Features({name: rows.to(device) for name, rows in features.sets.items()}, features.info)


def training_set(classes=3, groups=6, device="cpu", **options):
    labels, owners = zip(*((c, g) for c in range(classes) for g in range(groups)), strict=True)
    return TrainingSet([moved(clip(label, **options), device) for label in labels], labels, owners)
