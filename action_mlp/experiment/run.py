"""Running a protocol's folds, and testing a stored model."""

import logging
from dataclasses import dataclass, replace
from typing import Any

from action_mlp.data.clips import Fold, LabelledClip
from action_mlp.data.filling import fill_cache
from action_mlp.data.fold_module import FoldDataModule
from action_mlp.data.modules import ClipDataModule
from action_mlp.data.protocols import Official, Protocol
from action_mlp.data.source import FeatureSource, Label
from action_mlp.errors import InputError
from action_mlp.experiment.metrics import HEADLINE, averaged, score
from action_mlp.experiment.run_folder import RunFolder, Tested
from action_mlp.recognizer import ActionRecognizer
from action_mlp.timing import Stopwatch

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Extracted:
    clips: list[LabelledClip]  # those that could be read
    source: FeatureSource
    summary: dict[str, Any]


def run_experiment(
    model: ActionRecognizer,
    data: ClipDataModule,
    protocol: Protocol,
    folder: RunFolder,
    *,
    refit: bool = True,
    share_codebook: bool = False,
    config_yaml: str = "",
) -> dict[str, Any]:
    """Fit and test ``model`` on each fold, then fit it on all training clips. Returns the metrics."""
    stopwatch = Stopwatch()
    data.setup()
    chosen = data.resolve(protocol)
    _announce(data, chosen)
    chosen.split(data.clips, model.work.seed)  # refuses an impossible split before the long work
    extracted = _extract(model, data.clips, stopwatch)
    clips, source = extracted.clips, extracted.source
    shared = (
        source.subset(i for i, clip in enumerate(source.clips) if not clip.problem)
        if share_codebook
        else None
    )

    tested: list[Tested] = []
    per_fold = []
    for fold in chosen.split(clips, model.work.seed):
        sides = _sides(source, clips, fold)
        model.fit_features(sides.train, shared=shared, stopwatch=stopwatch)
        with stopwatch.timing("test"):
            predictions = model.predict_features(sides.test.features)
        rows = [
            Tested(clips[i], prediction, fold.name)
            for i, prediction in zip(fold.test, predictions, strict=True)
        ]
        figures = {name: value for name, value in _score(rows).items() if name in HEADLINE}
        per_fold.append({"fold": fold.name, "train": len(sides.train.labels), "test": len(rows), **figures})
        log.info("Fold %s: accuracy %.1f%% on %d clips", fold.name, 100 * figures["accuracy"], len(rows))
        tested += rows
    if refit:
        train, test = ([i for i, clip in enumerate(clips) if clip.test == side] for side in (False, True))
        model.fit_features(FoldDataModule(source, clips, Fold("all", train, test)).train, stopwatch=stopwatch)

    metrics = _score(tested) if tested else dict.fromkeys(HEADLINE)
    if isinstance(protocol, Official) and data.averages_folds:
        metrics |= {"pooled": {name: metrics[name] for name in HEADLINE}, **averaged(per_fold)}
    metrics |= {"per_fold": per_fold, "protocol": chosen.name, "groups": data.group_source}
    metrics |= {"shared_codebook": share_codebook, **extracted.summary, "seconds": stopwatch.seconds}
    folder.write_training(model if refit else None, config_yaml)
    folder.write_results(tested, data.classes, metrics)
    return metrics


def evaluate(model: ActionRecognizer, data: ClipDataModule, folder: RunFolder) -> dict[str, Any]:
    """Test a fitted model on the clips set aside for testing or, if there are none, on all."""
    stopwatch = Stopwatch()
    data.setup()
    clips = [clip for clip in data.clips if clip.test] or data.clips
    classes = [str(name) for name in model.classes]  # folders and manifests name their classes in text
    if unknown := sorted({clip.label for clip in clips} - set(classes)):
        if all(clip.label in unknown for clip in clips):
            raise InputError(
                f"the model knows none of the classes in {data.root}; it knows {', '.join(classes)}"
            )
        log.warning("The model does not know %s; their clips count as wrong", ", ".join(unknown))
    extracted = _extract(model, clips, stopwatch)
    with stopwatch.timing("test"):
        predictions = model.predict_features(extracted.source)
    tested = []
    for clip, prediction in zip(extracted.clips, predictions, strict=True):
        label = None if prediction.label is None else str(prediction.label)
        scores: dict[Label, float] = {str(name): value for name, value in prediction.scores.items()}
        tested.append(Tested(clip, replace(prediction, label=label, scores=scores), "test"))
    metrics = _score(tested) | extracted.summary | {"seconds": stopwatch.seconds}
    folder.write_results(tested, classes, metrics)
    return metrics


def _announce(data: ClipDataModule, protocol: Protocol) -> None:
    log.info("%d clips in %d classes; protocol: %s", len(data.clips), len(data.classes), protocol.name)
    if len(data.classes) < 2:
        raise InputError(f"{data.root}: training needs at least two classes, found only {data.classes[0]!r}")
    if data.group_source:
        log.info("Groups come from %s", data.group_source)
    elif not any(clip.test for clip in data.clips):
        log.warning(
            "No groups are known, so scores are optimistic if clips share a person or a source. "
            "Give groups with data.group_pattern or a manifest's group column."
        )


def _extract(model: ActionRecognizer, clips: list[LabelledClip], stopwatch: Stopwatch) -> _Extracted:
    with stopwatch.timing("extract"):
        videos = [clip.video for clip in clips]
        filled = fill_cache(model.extraction, videos, model.work.cache, model.device, model.work.workers)
    readable = [clip for i, clip in enumerate(clips) if i not in filled.broken]
    if not readable:
        raise InputError("none of the videos could be read")
    skipped = [
        {"path": str(videos[i]), "reason": why, "broken": True} for i, why in sorted(filled.broken.items())
    ]
    skipped += [
        {"path": str(clip.video), "reason": cached.problem, "broken": False}
        for clip, cached in zip(readable, filled.source.clips, strict=True)
        if cached.problem
    ]
    counts = {"total": len(clips), "extracted": filled.extracted, "broken": len(filled.broken)}
    counts["without_motion"] = len(skipped) - len(filled.broken)
    return _Extracted(readable, filled.source, {"clips": counts, "skipped": skipped})


def _sides(source: FeatureSource, clips: list[LabelledClip], fold: Fold) -> FoldDataModule:
    sides = FoldDataModule(source, clips, fold)
    for copy in sides.copies:
        log.warning("Fold %s does not train on %s: it is a copy of a test clip", fold.name, copy.video)
    if both := {clips[i].group for i in fold.train} & {clips[i].group for i in fold.test} - {None}:
        log.warning("The given split has %d groups on both sides, so its scores may be optimistic", len(both))
    return sides


def _score(rows: list[Tested]) -> dict[str, Any]:
    return score([row.clip.label for row in rows], [row.prediction for row in rows])
