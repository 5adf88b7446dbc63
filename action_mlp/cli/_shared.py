"""The arguments that several subcommands take."""

import logging
import sys
from argparse import ArgumentParser, Namespace, _SubParsersAction
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from action_mlp._util.errors import InputError, require_choice
from action_mlp._util.files import write_text

if TYPE_CHECKING:
    from action_mlp.recognizer import ActionRecognizer

log = logging.getLogger(__name__)

type Commands = _SubParsersAction[ArgumentParser]

DATA_HELP = "a folder with one folder a class, or a manifest file"


def add_work_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--workers", type=int, help="videos at a time (default: one a core)")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results")


def add_model_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a model.safetensors file, or its run folder")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or mps")
    parser.add_argument(
        "--batch-size", type=int, help="clips that share each operator call (default: by device)"
    )
    add_work_arguments(parser)
    parser.add_argument(
        "--trust", action="append", default=[], metavar="MODULE", help="let the model import stages from it"
    )


def add_decline_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--no-decline",
        dest="decline",
        action="store_false",
        help="give the best label also to what is unlike the training clips",
    )


def add_rate_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--fps", type=float, help="the rate of images and raw streams (default: 25)")


def load_model(args: Namespace, cache: Path | None = None) -> ActionRecognizer:
    from action_mlp.cache.work import Work, pick_device
    from action_mlp.recognizer import ActionRecognizer

    path = args.model / "model.safetensors" if args.model.is_dir() else args.model
    model = ActionRecognizer.load(path, trusted_modules=args.trust)
    model.work = Work(cache=cache, workers=args.workers, batch_size=args.batch_size)
    return model.to(pick_device(args.device))


def given_videos(given: Sequence[Path]) -> list[Path]:
    """The files, and the videos in the folders."""
    from action_mlp.data.formats.layouts import find_videos

    if not (paths := [path for one in given for path in (find_videos(one) if one.is_dir() else [one])]):
        raise InputError(f"found no videos in {', '.join(map(str, given))}")
    return paths


def write_or_print(output: Path | None, text: str) -> None:
    if output:
        write_text(output, text)
        log.info("Wrote %s", output)
    else:
        sys.stdout.write(text)


def require_free(output: Path | None, suffixes: tuple[str, ...], *, overwrite: bool) -> None:
    """The suffix also keeps a slip of the hand from replacing a video or a model with a table."""
    if output is None:
        return
    require_choice(f"the suffix of {output}", output.suffix.lower(), suffixes)
    if output.exists() and not overwrite:
        raise InputError(f"{output} exists; choose another file, or add --overwrite")
