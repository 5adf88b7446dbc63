"""Which stretches of recordings are most worth labelling next."""

import logging
import math
import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import torch
from torch import Tensor

from action_mlp._util.errors import InputError, VideoError
from action_mlp.cache.filling import fill_cache
from action_mlp.cache.fitting import encode_all
from action_mlp.core.clips import Label, Segment
from action_mlp.io.video import frame_edges
from action_mlp.model.decision import Prediction
from action_mlp.ops.learning.sampling import spread
from action_mlp.recognizer import ActionRecognizer

log = logging.getLogger(__name__)

MAX_COUNT, MAX_STRETCHES = 1000, 5000  # that are suggested, and that are looked at
_LEAST_LENGTH_S = 2.0  # by default; a person needs about that to see what happens
_SHORTLIST, _LEAST_SHORTLIST = 3, 200  # the least certain stretches, for each one wanted, that are compared


@dataclass(frozen=True)
class Suggestion:
    video: Segment
    start_s: float
    end_s: float
    labels: Sequence[Label]  # the model's guess
    doubt: float  # from 0, sure, to 1, torn


def suggest(
    model: ActionRecognizer,
    recordings: Sequence[Segment],
    count: int,
    *,
    length_s: float | None = None,
    labelled: Sequence[Segment] = (),
) -> list[Suggestion]:
    """Stretches that the model is torn about and that are unlike each other, the most useful first.

    Their features stay in the cache, where training on them finds them.

    Args:
        length_s: Of a stretch. By default two of the timeline's windows, and at least 2 s.
        labelled: No stretch overlaps these, nor is it a clip that the model was trained on.
    """
    if not 1 <= count <= MAX_COUNT:
        raise InputError(f"the count must be from 1 to {MAX_COUNT}, got {count}")
    length_s = max(2 * model.timeline_settings.window_s, _LEAST_LENGTH_S) if length_s is None else length_s
    if not 0 < length_s < math.inf:
        raise InputError(f"the length must be a number of seconds above 0, got {length_s}")
    stretches = _candidates(recordings, length_s, labelled)
    filled = fill_cache(model.extraction, [video for video, *_ in stretches], model.work, model.device)
    stretches = [stretch for i, stretch in enumerate(stretches) if i not in filled.broken]
    predictions, known = model.predict_features(filled.source), set(model.trained_on)
    # One of each set of copies. What the model cannot score, as when nothing moves, has equal scores.
    new = {
        clip.mark: i
        for i, clip in enumerate(filled.source.clips)
        if clip.mark not in known and len(set(predictions[i].scores.values())) > 1
    }
    if not new:
        raise InputError("there is nothing to suggest: every stretch is labelled, broken or without motion")
    doubts = {i: doubt(predictions[i], calibrated=model.classifier.gives_probabilities) for i in new.values()}
    torn = shortlist(doubts, count)
    with torch.no_grad():
        encoded = encode_all(model.chain, model.encodable(filled.source.subset(torn)), model.work)
    rows = (block.values.to_dense().float().cpu() for block in encoded.per_clip())
    products = sum((part @ part.T for part in rows), torch.zeros(()))
    picked = [torn[at] for at in varied(torch.tensor([doubts[i] for i in torn]), products, count)]
    return [Suggestion(*stretches[i], _guess(predictions[i]), doubts[i]) for i in picked]


def doubt(prediction: Prediction, *, calibrated: bool) -> float:
    """The odds of the second-best answer against the best."""
    scores = sorted(prediction.scores.values())
    if not calibrated:
        return math.exp(scores[-2] - scores[-1])
    if prediction.chosen is not None:  # each class is a question of its own
        return max(min(score, 1 - score) / max(score, 1 - score) for score in scores)
    return scores[-2] / scores[-1]


def shortlist(doubts: dict[int, float], count: int) -> list[int]:
    return sorted(doubts, key=lambda i: -doubts[i])[: max(_SHORTLIST * count, _LEAST_SHORTLIST)]


def varied(doubts: Tensor, products: Tensor, count: int) -> list[int]:
    """Take in turn the greatest product of doubt and distance from those taken.

    Args:
        doubts: ``(N,)``.
        products: ``(N, N)`` inner products of the encodings. Distance is 1 less their cosine about the mean.
    """
    centred = products - products.mean(0) - products.mean(1, keepdim=True) + products.mean()
    lengths = centred.diagonal().clamp(min=1e-12).sqrt()
    nearest, picked = torch.zeros_like(doubts), list[int]()
    for _ in range(min(count, len(doubts))):
        worth = doubts * (1 - nearest)
        worth[picked] = -1
        picked.append(at := int(worth.argmax()))
        nearest = nearest.maximum(centred[at] / lengths / lengths[at])
    return picked


def _guess(prediction: Prediction) -> Sequence[Label]:
    return prediction.chosen or [max(prediction.scores, key=prediction.scores.__getitem__)]


def _candidates(
    recordings: Sequence[Segment], length_s: float, labelled: Sequence[Segment]
) -> list[tuple[Segment, float, float]]:
    taken = defaultdict(list)
    for video in labelled:
        taken[os.path.realpath(video.path)].append((video.start, video.stop or math.inf))
    stretches = []
    for recording in recordings:
        spans = taken[os.path.realpath(recording.path)]
        try:
            stretches += [
                (video, *times)
                for video, *times in _cut(recording, length_s)
                if not any(video.start < stop and start < (video.stop or math.inf) for start, stop in spans)
            ]
        except VideoError as error:
            log.warning("Skipped %s", error)
    if len(stretches) > MAX_STRETCHES:
        log.info("Looking at %d of the %d stretches, evenly spread", MAX_STRETCHES, len(stretches))
    return [stretches[i] for i in spread(len(stretches), MAX_STRETCHES).tolist()]


def _cut(recording: Segment, length_s: float) -> Iterator[tuple[Segment, float, float]]:
    """Into equal stretches, the same each time, so that the cache has them."""
    edges_s = frame_edges(recording.path, recording.fps)
    frames, total_s = len(edges_s) - 1, edges_s[-1] - edges_s[0]
    count = min(max(round(total_s / length_s), 1), frames)
    cuts = sorted({bisect_left(edges_s, edges_s[0] + total_s * i / count) for i in range(count)} | {frames})
    for start, stop in pairwise(cuts):
        yield (
            replace(recording, start=start, stop=stop if stop < frames else None),
            edges_s[start],
            edges_s[stop],
        )
