"""``action-mlp compare``."""

import logging
import sys
from argparse import Namespace
from pathlib import Path

from action_mlp.cli._shared import Commands, require_free

log = logging.getLogger(__name__)


def add_to(commands: Commands) -> None:
    parser = commands.add_parser("compare", help="set runs side by side")
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="run folders, or a sweep's folder")
    parser.add_argument("--output", type=Path, help="also write the table to this CSV file")
    parser.add_argument("--plot", type=Path, help="draw accuracy against time: a .png, .svg or .pdf file")
    parser.add_argument("--overwrite", action="store_true", help="replace those files")
    parser.set_defaults(command=_run)


def _run(args: Namespace) -> None:
    require_free(args.output, (".csv",), overwrite=args.overwrite)
    require_free(args.plot, (".png", ".svg", ".pdf"), overwrite=args.overwrite)

    from action_mlp._util.files import write_text
    from action_mlp.experiment.compare import compare, comparison_csv, comparison_text, find_runs

    runs, unfinished = find_runs(args.runs)
    for folder in unfinished:
        log.warning("Left out %s: the run has not finished", folder)
    entries = compare(runs)
    sys.stdout.write(comparison_text(entries))
    if args.output:
        write_text(args.output, comparison_csv(entries))
    if args.plot:
        from action_mlp.visualize.comparison_plot import plot_comparison

        plot_comparison(entries, args.plot)
