"""``action-mlp predict``."""

import logging
import sys
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from action_mlp._util.errors import InputError
from action_mlp._util.files import write_text
from action_mlp.cli._shared import (
    Commands,
    add_decline_argument,
    add_model_arguments,
    add_rate_argument,
    load_model,
    require_free,
)
from action_mlp.cli._timeline import add_timeline_arguments, apply_timeline_arguments

if TYPE_CHECKING:
    from action_mlp.recognizer import ActionRecognizer

log = logging.getLogger(__name__)


def add_to(commands: Commands) -> None:
    parser = commands.add_parser("predict", help="label videos")
    add_model_arguments(parser)
    parser.add_argument("videos", nargs="+", type=Path, help="video files, or folders to search")
    parser.add_argument(
        "--output", type=Path, help="the .csv file to write, or .vtt for a timeline (default: print CSV)"
    )
    parser.add_argument(
        "--threshold", type=float, default=0.0, help="give no label if no class has this probability"
    )
    add_decline_argument(parser)
    add_rate_argument(parser)
    add_timeline_arguments(parser, "find the actions in long recordings, with their start and end times")
    parser.set_defaults(command=_run)


def _run(args: Namespace) -> None:
    from action_mlp.data.formats.layouts import find_videos

    require_free(args.output, (".csv", ".vtt"), overwrite=args.overwrite)
    paths = [path for given in args.videos for path in (find_videos(given) if given.is_dir() else [given])]
    if not paths:
        raise InputError(f"found no videos in {', '.join(map(str, args.videos))}")
    if _wants_subtitles(args) and not (args.timeline and len(paths) == 1):
        raise InputError(f"{args.output}: subtitles need --timeline and a single video")
    model = load_model(args)
    apply_timeline_arguments(args, model)
    if broken := (_label_recordings if args.timeline else _label_clips)(model, paths, args):
        raise InputError(f"{broken} of {len(paths)} videos could not be read")


def _label_clips(model: "ActionRecognizer", paths: list[Path], args: Namespace) -> int:
    """Returns how many are broken."""
    from action_mlp.experiment.prediction_table import prediction_csv

    predictions = model.predict(paths, fps=args.fps, threshold=args.threshold, decline=args.decline)
    _write(args.output, prediction_csv(paths, predictions, model.classes))
    for path, prediction in zip(paths, predictions, strict=True):
        if prediction.reason:
            log.warning("%s: %s", path, prediction.reason)
    return sum(not prediction.readable for prediction in predictions)


def _label_recordings(model: "ActionRecognizer", paths: list[Path], args: Namespace) -> int:
    """Returns how many are broken."""
    from action_mlp.timeline.formats import segments_csv, segments_vtt
    from action_mlp.timeline.labelling import label_files

    timelines, broken = label_files(
        partial(model.timeline, fps=args.fps, threshold=args.threshold), paths, model.work.workers
    )
    if timelines:
        _write(
            args.output,
            segments_vtt(timelines[paths[0]]) if _wants_subtitles(args) else segments_csv(timelines),
        )
    for path, segments in timelines.items():
        if not segments:
            log.warning("%s: no action was found", path)
    return len(broken)


def _wants_subtitles(args: Namespace) -> bool:
    return args.output is not None and args.output.suffix.lower() == ".vtt"


def _write(output: Path | None, text: str) -> None:
    if output:
        write_text(output, text)
        log.info("Wrote %s", output)
    else:
        sys.stdout.write(text)
