"""The ``action-mlp`` command."""

import argparse
import io
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from action_mlp._util.console import reporting


class _Version(argparse.Action):
    """Looks the version up only when asked, since that takes half of this module's start-up."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(version("action-mlp"))
        parser.exit()


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="action-mlp", description="Recognise actions in videos.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    subcommands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in iter_modules([str(Path(__file__).parent)]):
        if not module.name.startswith("_"):
            import_module(f"{__package__}.{module.name}").add_to(subcommands)
    args, rest = parser.parse_known_args(argv)
    if unknown := [word for word in rest if word.startswith("-") or "overrides" not in args]:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    if rest:
        args.overrides += rest  # argparse leaves over the overrides that follow an option
    if isinstance(sys.stdout, io.TextIOWrapper):  # as in our files, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    with reporting():
        args.command(args)
