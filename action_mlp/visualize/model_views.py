"""What a report shows of the fitted stages: the sizes of codewords, and the patches that detectors find."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image
from torch import Tensor

from action_mlp.encode.detectors import PatchDetectors
from action_mlp.encode.vocabulary import Vocabulary
from action_mlp.experiment.trained import Trained
from action_mlp.recognizer import ActionRecognizer
from action_mlp.visualize.frames import as_seen
from action_mlp.visualize.stills import dispensable, pictures_of, strip_uri, to_image

MAX_CROPS = 900  # in a report, shared evenly by the classes
CROPS_PER_DETECTOR = (3, 5)  # at least and at most
CROP_PX = 64
SIZE_BINS = 30

_Tile = tuple[int, int, int]  # class, slot, member


@dataclass(frozen=True)
class SizeHistogram:
    channel: str
    sizes: np.ndarray  # (words,)
    step: int  # the width of a bin; the first starts at 0
    counts: list[int]


@dataclass(frozen=True)
class Sheet:
    """One class's detectors in their rank's order: each one's pick, and its crops if there is room."""

    name: str
    detectors: list[tuple[str, str | None]]


def size_histograms(model: ActionRecognizer) -> list[SizeHistogram]:
    histograms = []
    for vocabulary in (stage for stage in model.modules() if isinstance(stage, Vocabulary)):
        for channel, counted in vocabulary.sizes.items():
            sizes = counted.cpu().numpy()
            step = int(sizes.max()) // SIZE_BINS + 1
            histograms.append(SizeHistogram(channel, sizes, step, np.bincount(sizes // step).tolist()))
    return histograms


def contact_sheets(trained: Trained) -> list[Sheet]:
    found = (stage for stage in trained.model.encoder.annotators if isinstance(stage, PatchDetectors))
    if (detectors := next(found, None)) is None:
        return []
    strips = defaultdict(list)
    for (label, slot, _), crop in sorted(_crops(trained, detectors).items()):
        strips[label, slot].append(crop)
    pictures = {place: strip_uri(crops) for place, crops in strips.items()}
    return [
        Sheet(
            str(trained.model.classes[label]),
            [(f"[{label},{n}]", pictures.get((label, slot))) for slot, n in enumerate(numbers) if n >= 0],
        )
        for label, numbers in enumerate(detectors.candidate.tolist())
    ]


def _crops(trained: Trained, detectors: PatchDetectors) -> dict[_Tile, Image.Image]:
    import torchvision.transforms.v2.functional as TF  # slow to load, and only detectors need it

    classes, slots = detectors.candidate.shape
    members = int(np.clip(MAX_CROPS // (classes * slots), *CROPS_PER_DETECTOR))
    shown = detectors.member_clip[:, : max(1, MAX_CROPS // (classes * members)), :members]
    preprocess, wanted = trained.model.extraction.preprocess, {}
    clock_of = cache(preprocess.clock_of)
    for label, slot, member in (shown >= 0).nonzero().tolist():
        tile = label, slot, member
        video = trained.clips[int(shown[tile])]
        with dispensable(video):
            wanted[tile] = video.path, clock_of(video).frame(int(detectors.member_frame[tile]))

    def crop(tile: _Tile, frame: Tensor) -> Image.Image:
        left, top, right, bottom = detectors.member_box[tile].int().tolist()
        patch = TF.crop(as_seen(preprocess, frame), top, left, bottom - top, right - left)
        square = TF.center_crop(TF.resize(patch, None, max_size=CROP_PX - 2), CROP_PX - 2)  # it pads
        return to_image(TF.pad(square, [1], fill=255))

    return pictures_of(wanted, crop)
