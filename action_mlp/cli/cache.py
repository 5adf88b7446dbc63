"""``action-mlp cache``."""

from argparse import Namespace
from pathlib import Path

from action_mlp.cli._shared import Commands


def add_to(commands: Commands) -> None:
    parser = commands.add_parser("cache", help="show, limit or clear the feature cache")
    parser.add_argument("--cache", type=Path, help="the cache's folder, if it is not the default")
    parser.add_argument("--limit-gb", type=float, help="set its size limit, for all later runs too")
    parser.add_argument("--clear", action="store_true", help="remove all entries that no run is using")
    parser.set_defaults(command=_run)


def _run(args: Namespace) -> None:
    from action_mlp.cache.work import Work

    space = Work(cache=args.cache).cache.space
    if args.limit_gb is not None:
        space.set_limit(args.limit_gb)
    left = space.trim(0 if args.clear else float("inf") if args.limit_gb is None else args.limit_gb)
    size = f"{left.size_bytes / 1e9:.2f} GB (limit {space.limit_gb:g} GB)"
    print(f"{space.folder}: {left.entries} entries{' in use' if args.clear else ''}, {size}")
