"""``action-mlp predict``."""

import logging
import sys
from argparse import Namespace
from functools import partial
from pathlib import Path

from action_mlp.commands._shared import Commands, add_model_arguments, load_model, require_free
from action_mlp.errors import InputError

log = logging.getLogger(__name__)


def add_to(commands: Commands) -> None:
    parser = commands.add_parser("predict", help="label videos")
    add_model_arguments(parser)
    parser.add_argument("videos", nargs="+", type=Path, help="video files, or folders to search")
    parser.add_argument("--output", type=Path, help="the CSV file to write (default: print it)")
    parser.add_argument(
        "--threshold", type=float, default=0.0, help="give no label if no class has this probability"
    )
    parser.set_defaults(command=_run)


def _run(args: Namespace) -> None:
    from action_mlp.data.layouts import find_videos
    from action_mlp.files import write_text
    from action_mlp.prediction_table import prediction_csv
    from action_mlp.threads import map_threads

    require_free(args.output, overwrite=args.overwrite)
    paths = [path for given in args.videos for path in (find_videos(given) if given.is_dir() else [given])]
    if not paths:
        raise InputError(f"found no videos in {', '.join(map(str, args.videos))}")
    model = load_model(args)
    predict = partial(model.predict, threshold=args.threshold)
    predictions = map_threads(lambda path: predict([path])[0], paths, model.work.workers)
    table = prediction_csv(paths, predictions, model.classes)
    if args.output:
        write_text(args.output, table)
    else:
        sys.stdout.write(table)
    for path, prediction in zip(paths, predictions, strict=True):
        if prediction.reason:
            log.warning("%s: %s", path, prediction.reason)
    if broken := sum(not prediction.readable for prediction in predictions):
        raise InputError(f"{broken} of {len(paths)} videos could not be read")
