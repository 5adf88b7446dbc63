"""The ``action-mlp`` command. Each subcommand imports what it needs, so that help comes at once."""

import argparse
import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from action_mlp.console import reporting
from action_mlp.errors import InputError

if TYPE_CHECKING:
    from action_mlp.recognizer import ActionRecognizer

log = logging.getLogger(__name__)


def main(argv: Sequence[str] | None = None) -> None:
    parser = _parser()
    args, rest = parser.parse_known_args(argv)
    if args.command is _train and not any(word.startswith("-") for word in rest):
        args.overrides += rest  # argparse leaves over the overrides that follow an option
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    with reporting():
        args.command(args)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="action-mlp", description="Recognise actions in videos.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    data_help = "a folder with one folder a class, or a manifest file"

    train = commands.add_parser("train", help="cross-validate and train a model")
    train.add_argument("data", nargs="?", help=f"{data_help} (default: synthetic demo clips)")
    train.add_argument("overrides", nargs="*", help="Hydra overrides, such as pipeline=mds flow=dis")
    train.add_argument("--out", type=Path, help="the run folder (default: a new one under runs/)")
    train.add_argument("--test", type=Path, metavar="DATA", help="test on these clips instead of on folds")
    train.set_defaults(command=_train)

    stored = argparse.ArgumentParser(add_help=False)
    stored.add_argument("model", type=Path, help="a model.safetensors file")
    stored.add_argument("--device", default="auto", help="auto, cpu or cuda")
    stored.add_argument("--workers", type=int, help="videos at a time (default: one a core)")
    stored.add_argument("--overwrite", action="store_true", help="replace earlier results")
    stored.add_argument(
        "--trust", action="append", default=[], metavar="MODULE", help="let the model import stages from it"
    )

    predict = commands.add_parser("predict", parents=[stored], help="label videos")
    predict.add_argument("videos", nargs="+", type=Path, help="video files, or folders to search")
    predict.add_argument("--output", type=Path, help="the CSV file to write (default: print it)")
    predict.set_defaults(command=_predict)

    evaluate = commands.add_parser("evaluate", parents=[stored], help="score a model on labelled videos")
    evaluate.add_argument("data", type=Path, help=data_help)
    evaluate.add_argument("--out", type=Path, required=True, help="the folder for the results")
    evaluate.add_argument("--cache", type=Path, help="the feature cache's folder")
    evaluate.set_defaults(command=_evaluate)
    return parser


def _train(args: argparse.Namespace) -> None:
    from action_mlp.builder import compose_config
    from action_mlp.training import train

    if args.data is not None and "=" in args.data and not Path(args.data).exists():
        args.data, args.overrides = None, [args.data, *args.overrides]
    config = compose_config(args.overrides)
    # As paths, which OmegaConf neither parses nor interpolates.
    if args.data is not None:
        config.data.root = Path(args.data)
    if args.test is not None:
        config.data.test_root = args.test
    train(config, args.out or Path(str(config.out)))


def _load(args: argparse.Namespace, cache: Path | None = None) -> "ActionRecognizer":
    from action_mlp.recognizer import ActionRecognizer
    from action_mlp.work import Work, pick_device

    model = ActionRecognizer.load(args.model, trusted_modules=args.trust)
    model.work = Work(cache=cache, workers=args.workers)
    return model.to(pick_device(args.device))


def _predict(args: argparse.Namespace) -> None:
    from action_mlp.data.layouts import find_videos
    from action_mlp.files import write_text
    from action_mlp.prediction_table import prediction_csv
    from action_mlp.threads import map_threads

    if args.output and args.output.exists() and not args.overwrite:
        raise InputError(f"{args.output} exists; choose another file, or add --overwrite")
    paths = [path for given in args.videos for path in (find_videos(given) if given.is_dir() else [given])]
    if not paths:
        raise InputError(f"found no videos in {', '.join(map(str, args.videos))}")
    model = _load(args)
    predictions = map_threads(lambda path: model.predict([path])[0], paths, model.work.workers)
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


def _evaluate(args: argparse.Namespace) -> None:
    from action_mlp.data.modules import FolderDataModule
    from action_mlp.experiment.run import evaluate
    from action_mlp.experiment.run_folder import RunFolder

    model = _load(args, args.cache)
    folder = RunFolder(args.out, overwrite=args.overwrite, how_to_overwrite="--overwrite")
    evaluate(model, FolderDataModule(args.data), folder)
