"""``action-mlp predict --live``."""

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING

from action_mlp._util.errors import InputError
from action_mlp._util.tables import json_line
from action_mlp.cli._shared import load_model
from action_mlp.cli._timeline import given_regions

if TYPE_CHECKING:
    from action_mlp.timeline.live import Event


def follow(args: Namespace) -> None:
    from action_mlp._util.threads import library_threads

    if len(args.videos) > 1:
        raise InputError(f"--live follows one source, got {len(args.videos)}")
    if args.output or args.scores:
        raise InputError("--live prints its events as they happen; to keep them, add > events.jsonl")
    (source,), regions = args.videos, given_regions(args, args.videos)
    stream = load_model(args).stream(
        source,
        fps=args.fps,
        threshold=args.threshold,
        window_s=args.window,
        smoothing_s=args.smoothing,
        decline=args.decline,
        regions=regions.get(source),
    )
    with library_threads(args.workers or 1):
        try:
            _print(stream)
        finally:  # Ctrl-C may come between two events
            _print(stream.close())


def _print(events: Iterable[Event]) -> None:
    for event in events:
        fields = {name: value for name, value in asdict(event).items() if name != "region" or value}
        print(json_line({"event": "start" if event.end_s is None else "end", **fields}), flush=True)
