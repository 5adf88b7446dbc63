"""``action-mlp summarize``."""

import logging
from argparse import Namespace
from pathlib import Path

from action_mlp._util.errors import InputError
from action_mlp._util.tables import csv_text, json_text, listed_from
from action_mlp.cli._labels import add_label_arguments, label_settings
from action_mlp.cli._shared import Commands, require_free, write_or_print

log = logging.getLogger(__name__)


def add_to(commands: Commands) -> None:
    parser = commands.add_parser("summarize", help="turn segments into a time budget")
    parser.add_argument(
        "tables", nargs="+", type=Path, help="the output of predict --timeline, or files of labels"
    )
    parser.add_argument("--bin", type=float, metavar="SECONDS", help="give the figures for each such stretch")
    parser.add_argument(
        "--duration",
        type=float,
        metavar="SECONDS",
        help="the length of recordings whose videos are not at hand",
    )
    parser.add_argument("--output", type=Path, help="the .csv or .json file to write (default: print CSV)")
    parser.add_argument("--plot", type=Path, help="draw the bouts and shares: a .png, .svg or .pdf file")
    parser.add_argument("--overwrite", action="store_true", help="replace those files")
    add_label_arguments(parser, training=False)
    parser.set_defaults(command=_run)


def _run(args: Namespace) -> None:
    require_free(args.output, (".csv", ".json"), overwrite=args.overwrite)
    require_free(args.plot, (".png", ".svg", ".pdf"), overwrite=args.overwrite)
    if args.output and args.output.resolve() in map(Path.resolve, args.tables):
        raise InputError(f"{args.output} is one of the tables to summarize; choose another file")

    from action_mlp.timeline.budget import summarize

    budget = summarize(args.tables, bin_s=args.bin, duration_s=args.duration, **label_settings(args))
    listed = {one.path: listed_from(args.output, one.path) for one in budget.bouts}
    rows = [row | {"path": listed[row["path"]]} for row in budget.rows]
    as_json = args.output is not None and args.output.suffix.lower() == ".json"
    write_or_print(args.output, json_text(rows, 4) if as_json else csv_text(budget.columns, rows, 4))
    if args.plot:
        from action_mlp.visualize.budget_plot import plot_budget

        plot_budget(budget, args.plot)
        log.info("Wrote %s", args.plot)
