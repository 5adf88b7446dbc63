"""``action-mlp merge``."""

from argparse import Namespace
from pathlib import Path

from action_mlp._util.errors import InputError
from action_mlp.cli._shared import Commands


def add_to(commands: Commands) -> None:
    parser = commands.add_parser("merge", help="join folds that were run apart into one run")
    parser.add_argument("folders", nargs="+", type=Path, help="a sweep over fold=, or its jobs' folders")
    parser.add_argument("--out", type=Path, help="the run folder (default: the sweep's)")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results")
    parser.set_defaults(command=_run)


def _run(args: Namespace) -> None:
    from action_mlp.experiment.merge import merge
    from action_mlp.visualize.presenting import present

    if args.out is None and len(args.folders) > 1:
        raise InputError("merging several folders needs --out")
    # With the default logger, since building the one in a stored config would run its code.
    merge(args.folders, args.out or args.folders[0], overwrite=args.overwrite, present=present)
