"""``action-mlp suggest``."""

from argparse import Namespace
from pathlib import Path

from action_mlp._util.errors import InputError
from action_mlp._util.tables import csv_text, listed_from
from action_mlp.cli._labels import add_label_arguments, label_settings
from action_mlp.cli._shared import (
    Commands,
    add_model_arguments,
    given_videos,
    load_model,
    require_free,
    write_or_print,
)


def add_to(commands: Commands) -> None:
    parser = commands.add_parser("suggest", help="list the stretches that are most worth labelling next")
    add_model_arguments(parser)
    parser.add_argument("recordings", nargs="+", type=Path, help="video files, or folders to search")
    parser.add_argument("--count", type=int, default=20, help="how many stretches (default: 20)")
    parser.add_argument("--length", type=float, metavar="SECONDS", help="of a stretch (default: two windows)")
    parser.add_argument(
        "--labelled",
        "--labeled",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="pass over what these files of labels cover",
    )
    parser.add_argument("--output", type=Path, help="the .csv file to write (default: print CSV)")
    parser.add_argument("--cache", type=Path, help="the feature cache's folder")
    add_label_arguments(parser)
    parser.set_defaults(command=_run)


def _run(args: Namespace) -> None:
    require_free(args.output, (".csv",), overwrite=args.overwrite)
    if args.output and args.output.resolve() in map(Path.resolve, args.labelled):
        raise InputError(f"{args.output} holds labels; choose another file for the new suggestions")

    from action_mlp.core.clips import Segment
    from action_mlp.data.formats.manifest import SUGGESTED
    from action_mlp.experiment.suggestions import suggest

    recordings = [Segment(path, fps=args.fps) for path in given_videos(args.recordings)]
    labelled = []
    if args.labelled:
        from action_mlp.data.modules import FolderDataModule

        data = FolderDataModule(args.labelled, **label_settings(args))
        data.setup()
        labelled = [*(clip.video for clip in data.clips), *data.reviewed]
    found = suggest(
        load_model(args, args.cache), recordings, args.count, length_s=args.length, labelled=labelled
    )
    rows = [
        {
            "path": listed_from(args.output, one.video.path),
            "label": label,
            "start": one.start_s,
            "end": one.end_s,
            "fps": args.fps and f"{args.fps:g}",
            SUGGESTED: label,
            "doubt": one.doubt,
        }
        for one in found
        for label in one.labels
    ]
    columns = ["path", "label", "start", "end", *["fps"] * bool(args.fps), SUGGESTED, "doubt"]
    write_or_print(args.output, csv_text(columns, rows))
