"""Running a protocol's folds."""

import logging
from collections.abc import Callable
from dataclasses import astuple, replace
from functools import partial
from typing import Any

from action_mlp._util.errors import InputError
from action_mlp._util.timing import Stopwatch
from action_mlp.cache.source import FeatureSource, LabelledSource
from action_mlp.cache.targets import still_classes, training_problems
from action_mlp.data.clip_module import ClipDataModule
from action_mlp.data.clips import Fold, LabelledClip, examples
from action_mlp.data.fold_module import FoldDataModule
from action_mlp.data.groups import lacking_groups
from action_mlp.data.overlaps import behaviours_overlap, with_overlaps
from action_mlp.data.protocols import Official, Protocol
from action_mlp.data.relatives import joined
from action_mlp.experiment.ranks import Ranks
from action_mlp.experiment.results import Results, Tested, score_rows
from action_mlp.experiment.run_folder import RunFolder
from action_mlp.experiment.scene_only import SceneOnly
from action_mlp.experiment.tested_timelines import TestedTimeline
from action_mlp.experiment.timeline_folds import TimelineFolds, has_intervals
from action_mlp.experiment.trained import Trained
from action_mlp.experiment.usable_clips import UsableClips, extract_all, sorted_out
from action_mlp.extract.time_scale import choose_time_scale
from action_mlp.model.fingerprint import digest, recipe_digest
from action_mlp.recognizer import ActionRecognizer

log = logging.getLogger(__name__)


def run_experiment(
    model: ActionRecognizer,
    data: ClipDataModule,
    protocol: Protocol,
    folder: RunFolder,
    *,
    refit: bool = True,
    share_codebook: bool = False,
    timelines: bool | None = None,
    only_fold: int | None = None,
    ranks: Ranks | None = None,
    config_yaml: str = "",
    present: Callable[..., None] | None = None,
) -> dict[str, Any] | None:
    """Fit and test ``model`` on each fold, then fit it on all training clips.

    Returns the metrics, or ``None`` in a process that only helps to extract.

    Args:
        timelines: Whether timelines are trained and tested too. By default, if the labels are intervals.
        only_fold: Run just the fold at this place, for a later merge. Only fold 0 refits.
        ranks: The processes that share the extraction.
        present: Is given the folder, once the results are in it, and ``trained``.
    """
    stopwatch = Stopwatch()
    data.setup()
    chosen = data.resolve(protocol)
    _announce(data, chosen)
    given = data.clips
    if behaviours_overlap(given, data.background_label):
        log.info("Some behaviours happen at once, so each class gets a decision of its own")
        given = with_overlaps(given, data.background_label)
    planned = _picked(chosen.split(given, model.work.seed), only_fold)  # refuses before the long work
    refitted = sum(not clip.test for clip in given) * refit
    model.chain.require_room(max([refitted, *(len(fold.train) for fold in planned)]))
    with stopwatch.timing("extract"):
        choose_time_scale(model.extraction, examples(data.clips))
        by_ranks = (ranks or Ranks()).fill(model, [clip.video for clip in given])
    if by_ranks is None:
        return None

    def unlearnable(labelled: LabelledSource) -> list[str | None]:
        return training_problems(labelled, still_classes(labelled, model.encoder, data.background_label))

    filled = extract_all(model, given, stopwatch)
    with stopwatch.timing("extract"):
        given = data.related(given, filled.sketches, model.work.workers)
    _adopt_relatives(data, given, protocol)
    extracted = sorted_out(given, filled, unlearnable)
    extracted.summary["clips"]["extracted"] += by_ranks
    clips, source = extracted.clips, extracted.source
    folds = chosen.split(clips, model.work.seed)
    identity = {
        "fingerprint": _fingerprint(model, extracted, folds, folder.command),
        "fold": None if only_fold is None else {"index": only_fold, "count": len(folds)},
    }
    if metrics := folder.finished(identity):
        return metrics
    shared = (
        source.subset(i for i, clip in enumerate(source.clips) if not clip.problem)
        if share_codebook
        else None
    )

    recordings, bands = None, list[TestedTimeline]()
    if has_intervals(data) if timelines is None else timelines:
        with stopwatch.timing("extract"):
            recordings = TimelineFolds(model, data, {clip.video for clip in clips})
        extracted.summary["clips"]["extracted_parts"] = recordings.extracted

    def fit(sides: FoldDataModule, fold: Fold, shared: FeatureSource | None) -> None:
        model.fit_features(sides.train, background=data.background_label, shared=shared, stopwatch=stopwatch)
        if recordings:
            with stopwatch.timing("fit_timeline"):
                recordings.fit({clips[i].video for i in fold.train} - {copy.video for copy in sides.copies})

    tested: list[Tested] = []
    train_sizes, scene = {}, SceneOnly(source if folds else source[:0])
    for fold in _picked(folds, only_fold):
        sides = _sides(source, clips, fold, extracted.problems)
        fit(sides, fold, shared)
        with stopwatch.timing("test"):
            bands += recordings.test({clips[i].video for i in fold.test}, fold.name) if recordings else []
            predictions = model.predict_features(sides.test.features)
            by_scene = scene.labels(sides.train, sides.test.features)
        rows = [
            Tested.of(clips[i], prediction, fold.name, label)
            for i, prediction, label in zip(fold.test, predictions, by_scene, strict=True)
        ]
        train_sizes[fold.name] = unlearnable(sides.train).count(None)
        log.info(
            "Fold %s: accuracy %.1f%% on %d clips", fold.name, 100 * score_rows(rows)["accuracy"], len(rows)
        )
        tested += rows
    trained = None
    refit = refit and not only_fold
    if refit:
        train, test = ([i for i, clip in enumerate(clips) if clip.test == side] for side in (False, True))
        sides = FoldDataModule(source, clips, everything := Fold("all", train, test))
        fit(sides, everything, None)
        trained = Trained.of(model, sides.train, source, clips)

    facts: dict[str, Any] = {
        "protocol": chosen.name,
        "groups": data.group_source,
        "joined": joined(data.clips),
        "shared_codebook": share_codebook,
    }
    facts |= {**extracted.summary, "seconds": stopwatch.seconds, **identity}
    averages = isinstance(protocol, Official) and data.averages_folds
    results = Results(tested, data.classes, train_sizes, averages, facts, bands)
    return folder.write(
        results,
        config_yaml=config_yaml,
        save_model=model.save if refit else None,
        then=present and partial(present, trained=trained),
    )


def _picked(folds: list[Fold], index: int | None) -> list[Fold]:
    if index is None:
        return folds
    if not 0 <= index < len(folds):
        raise InputError(f"there is no fold={index}: the protocol gives {len(folds)} folds, counted from 0")
    return [folds[index]]


def _fingerprint(model: ActionRecognizer, extracted: UsableClips, folds: list[Fold], command: str) -> str:
    """The same for runs of the same stages and settings on the same clips and folds."""
    stages = [recipe_digest(stage) for stage in (model.encoder, model.classifier)]
    clips = [(str(clip.video), clip.labels, clip.group, clip.test) for clip in extracted.clips]
    return digest(command, stages, extracted.source.digest(), clips, [astuple(fold) for fold in folds])


def _announce(data: ClipDataModule, protocol: Protocol) -> None:
    log.info("%d clips in %d classes; protocol: %s", len(data.clips), len(data.classes), protocol.name)
    if len(data.classes) < 2:
        raise InputError(f"{data.root}: training needs at least two classes, found only {data.classes[0]!r}")
    if data.group_source:
        log.info("Groups come from %s", data.group_source)
    if not any(clip.test for clip in data.clips) and (warning := lacking_groups(data.clips)):
        log.warning("%s", warning)


def _adopt_relatives(data: ClipDataModule, related: list[LabelledClip], protocol: Protocol) -> None:
    rare, marks = data.untestable_classes(), {(clip.video, clip.test): clip for clip in related}
    pairs = ((clip, marks[clip.video, clip.test]) for clip in data.clips)
    data.clips = [replace(clip, group=clip.group or own.group, copy_of=own.copy_of) for clip, own in pairs]
    if data.untestable_classes() != rare:  # all clips of a class are copies
        data.resolve(protocol)


def _sides(
    source: FeatureSource, clips: list[LabelledClip], fold: Fold, problems: list[str | None]
) -> FoldDataModule:
    sides = FoldDataModule(source, clips, fold)
    if len(left := {label for i in fold.train if not problems[i] for label in clips[i].labels}) < 2:
        raise InputError(
            f"fold {fold.name} must train on two classes, but its readable clips with usable motion have "
            f"only {sorted(left)}; add clips, or train without testing with protocol=none"
        )
    for copy in sides.copies:
        log.warning("Fold %s does not train on %s: it shares a test clip's recording", fold.name, copy.video)
    if both := {clips[i].group for i in fold.train} & {clips[i].group for i in fold.test} - {None}:
        log.warning("The given split has %d groups on both sides, so its scores may be optimistic", len(both))
    return sides
