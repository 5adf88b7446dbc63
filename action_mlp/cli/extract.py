"""``action-mlp extract``."""

from argparse import Namespace
from pathlib import Path

from action_mlp._util.errors import InputError
from action_mlp.cli._shared import DATA_HELP, Commands

_BESIDE_A_MODEL = ("data", "cache", "workers", "device")


def add_to(commands: Commands) -> None:
    parser = commands.add_parser("extract", help="write descriptors or encoded vectors for NumPy")
    parser.add_argument("data", type=Path, help=f"{DATA_HELP}; or one video, or a folder of videos")
    parser.add_argument("overrides", nargs="*", help="Hydra overrides, such as pipeline=mds flow=dis")
    parser.add_argument("--out", type=Path, required=True, help="the folder to write")
    parser.add_argument("--model", type=Path, help="write this model's encoded vectors, not descriptors")
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="your own option files and stages")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier export")
    parser.add_argument(
        "--trust", action="append", default=[], metavar="MODULE", help="let the model import stages from it"
    )
    parser.set_defaults(command=_run)


def _run(args: Namespace) -> None:
    from action_mlp.config.builder import build, compose_config
    from action_mlp.data.clips import examples
    from action_mlp.experiment.export import clips_of, export, require_room
    from action_mlp.extract.time_scale import choose_time_scale
    from action_mlp.recognizer import ActionRecognizer

    require_room(args.out, overwrite=args.overwrite)
    for word in args.overrides if args.model else ():
        if word.lstrip("+~").partition("=")[0].partition(".")[0] not in _BESIDE_A_MODEL:
            raise InputError(
                f"{word}: a model brings its own stages; only {', '.join(_BESIDE_A_MODEL)} can be set"
            )
    config = compose_config(args.overrides, args.config_dir)
    config.data.root = args.data  # as a path, which OmegaConf neither parses nor interpolates
    model = configured = ActionRecognizer.from_config(config)
    if args.model:
        model = ActionRecognizer.load(args.model, trusted_modules=args.trust).to(configured.device)
        model.work = configured.work
    clips = clips_of(build(config.data))
    choose_time_scale(model.extraction, examples(clips))  # as training would; a stored model keeps its own
    export(model, clips, args.out, encoded=bool(args.model))
