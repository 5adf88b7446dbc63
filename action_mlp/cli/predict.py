"""``action-mlp predict``."""

import logging
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from action_mlp._util.errors import InputError
from action_mlp._util.tables import json_text, listed_from
from action_mlp.cli._live import follow
from action_mlp.cli._shared import (
    Commands,
    add_decline_argument,
    add_model_arguments,
    add_rate_argument,
    given_videos,
    load_model,
    require_free,
    write_or_print,
)
from action_mlp.cli._timeline import add_timeline_arguments, apply_timeline_arguments, given_regions

if TYPE_CHECKING:
    from action_mlp.recognizer import ActionRecognizer

log = logging.getLogger(__name__)


def add_to(commands: Commands) -> None:
    parser = commands.add_parser("predict", help="label videos")
    add_model_arguments(parser)
    parser.add_argument(
        "videos", nargs="+", type=Path, help="video files, or folders to search; with --live, - or a camera"
    )
    parser.add_argument(
        "--output", type=Path, help="the .csv or .json file to write, or .vtt for a timeline (default: print)"
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of CSV")
    parser.add_argument(
        "--threshold", type=float, default=0.0, help="give no label if no class has this probability"
    )
    add_decline_argument(parser)
    add_rate_argument(parser)
    add_timeline_arguments(parser, "find the actions in long recordings, with their start and end times")
    parser.add_argument("--scores", type=Path, help="with --timeline, a .csv file for the scores over time")
    parser.add_argument("--live", action="store_true", help="print each bout's start and end as they happen")
    parser.add_argument("--regions", type=Path, help="a table of named areas, each labelled on its own")
    parser.set_defaults(command=_run)


def _run(args: Namespace) -> None:
    require_free(
        args.output, (".json",) if args.json else (".csv", ".json", ".vtt"), overwrite=args.overwrite
    )
    require_free(args.scores, (".csv",), overwrite=args.overwrite)
    if args.scores and (not args.timeline or args.scores.resolve() == (args.output or Path()).resolve()):
        raise InputError("--scores needs --timeline, and another file than --output")
    if args.regions and not (args.timeline or args.live):
        raise InputError("--regions needs --timeline or --live")
    if args.live:
        follow(args)
        return
    if Path("-") in args.videos:
        raise InputError("to read standard input, add --live")
    paths = given_videos(args.videos)
    if _format(args) == ".vtt" and not (args.timeline and len(paths) == 1):
        raise InputError(f"{args.output}: subtitles need --timeline and a single video")
    model = load_model(args)
    apply_timeline_arguments(args, model)
    if broken := (_label_recordings if args.timeline else _label_clips)(model, paths, args):
        raise InputError(f"{broken} of {len(paths)} videos could not be read")


def _label_clips(model: ActionRecognizer, paths: list[Path], args: Namespace) -> int:
    """Returns how many are broken."""
    from action_mlp.experiment.prediction_table import prediction_csv

    predictions = model.predict(paths, fps=args.fps, threshold=args.threshold, decline=args.decline)
    listed = [listed_from(args.output, path) for path in paths]
    rows = (
        {"path": path, "prediction": one.label, "labels": one.labels}
        | {"scores": one.scores if one.readable else {}, "note": one.reason}
        for path, one in zip(listed, predictions, strict=True)
    )
    as_json = _format(args) == ".json"
    write_or_print(
        args.output, json_text(rows, 6) if as_json else prediction_csv(listed, predictions, model.classes)
    )
    for path, prediction in zip(paths, predictions, strict=True):
        if prediction.reason:
            log.warning("%s: %s", path, prediction.reason)
    return sum(not prediction.readable for prediction in predictions)


def _label_recordings(model: ActionRecognizer, paths: list[Path], args: Namespace) -> int:
    """Returns how many are broken."""
    from action_mlp.timeline.formats import segments_csv, segments_json, segments_vtt
    from action_mlp.timeline.labelling import LabelledSegment, TimedScores, label_files
    from action_mlp.timeline.score_table import scores_csv

    regions = given_regions(args, paths)
    scores: dict[Path, list[TimedScores]] = {path: [] for path in paths}

    def timeline(path: Path) -> list[LabelledSegment]:
        keep = scores[path].append if args.scores else None
        return model.timeline(
            path,
            fps=args.fps,
            threshold=args.threshold,
            decline=args.decline,
            regions=regions.get(path),
            on_scores=keep,
        )

    timelines, broken = label_files(timeline, list(scores), model.work.workers)
    if timelines and args.scores:
        steps = {listed_from(args.scores, path): scores[path] for path in timelines}
        write_or_print(args.scores, scores_csv(steps, model.classes, regions=bool(regions)))
    listed = {listed_from(args.output, path): segments for path, segments in timelines.items()}
    rates = dict.fromkeys(listed, args.fps) if args.fps else None
    if timelines and _format(args) == ".vtt":
        write_or_print(args.output, segments_vtt(timelines[paths[0]]))
    elif timelines and _format(args) == ".json":
        write_or_print(args.output, segments_json(listed, rates=rates))
    elif timelines:
        write_or_print(args.output, segments_csv(listed, regions=bool(regions), rates=rates))
    for path, segments in timelines.items():
        if not segments:
            log.warning("%s: no action was found", path)
    return len(broken)


def _format(args: Namespace) -> str:
    return args.output.suffix.lower() if args.output else ".json" if args.json else ".csv"
