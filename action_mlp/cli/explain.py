"""``action-mlp explain``."""

import logging
from argparse import Namespace
from pathlib import Path

from action_mlp.cli._shared import Commands, add_model_arguments, add_rate_argument, load_model, require_free

log = logging.getLogger(__name__)


def add_to(commands: Commands) -> None:
    parser = commands.add_parser("explain", help="show what a model looks at in a video")
    add_model_arguments(parser)
    parser.add_argument("video", type=Path, help="a video file")
    parser.add_argument("--output", type=Path, required=True, help="the .mp4, .gif or .png file to write")
    parser.add_argument(
        "--size", type=int, default=480, help="a panel's longer side in pixels (default: 480)"
    )
    add_rate_argument(parser)
    parser.set_defaults(command=_run)


def _run(args: Namespace) -> None:
    require_free(args.output, (".mp4", ".gif", ".png"), overwrite=args.overwrite)

    from action_mlp.visualize.explain import explain

    scene = explain(load_model(args), args.video, args.output, size_px=args.size, fps=args.fps)
    log.info("%s\nWrote %s", scene.verdict, args.output)
