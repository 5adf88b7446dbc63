"""The arguments of ``--timeline``, which ``predict`` and ``evaluate`` share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from action_mlp._util.errors import InputError

if TYPE_CHECKING:
    from action_mlp.io.regions import Regions
    from action_mlp.recognizer import ActionRecognizer


def add_timeline_arguments(parser: ArgumentParser, what: str) -> None:
    parser.add_argument("--timeline", action="store_true", help=what)
    for name, meaning in (
        ("--window", "how much a timeline classifies at a time"),
        ("--smoothing", "a timeline passes over briefer pauses and changes"),
    ):
        parser.add_argument(name, type=float, metavar="SECONDS", help=f"{meaning} (default: the model's)")


def apply_timeline_arguments(args: Namespace, model: ActionRecognizer) -> None:
    if not args.timeline and (args.window, args.smoothing) != (None, None):
        raise InputError("--window and --smoothing need --timeline")
    model.timeline_settings = model.timeline_settings.overridden(args.window, args.smoothing)


def given_regions(args: Namespace, videos: Sequence[Path]) -> dict[Path, Regions]:
    if not args.regions:
        return {}
    from action_mlp.timeline.region_table import read_regions

    return read_regions(args.regions, videos)
