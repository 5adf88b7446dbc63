"""``action-mlp check``."""

from argparse import Namespace
from pathlib import Path

from action_mlp._util.errors import InputError
from action_mlp.cli._shared import DATA_HELP, Commands


def add_to(commands: Commands) -> None:
    parser = commands.add_parser("check", help="describe a data set, and list broken and duplicate clips")
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("overrides", nargs="*", help="Hydra overrides as for train, such as pipeline=mds")
    parser.add_argument("--test", type=Path, metavar="DATA", help="check these test clips too")
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="your own option files and stages")
    parser.set_defaults(command=_run)


def _run(args: Namespace) -> None:
    from action_mlp.config.builder import build, compose_config
    from action_mlp.data.survey import ClipFacts, cache_bytes, survey
    from action_mlp.data.survey_text import size_text, survey_text
    from action_mlp.recognizer import ActionRecognizer

    config = compose_config(args.overrides, args.config_dir)
    config.data.root = args.data  # as a path, which OmegaConf neither parses nor interpolates
    if args.test is not None:
        config.data.test_root = args.test
    model, data = ActionRecognizer.from_config(config), build(config.data)
    data.setup()
    found = survey([clip.video for clip in data.clips], model.work.workers)
    print(survey_text(data, found), flush=True)
    readable = {video: facts for video, facts in found.items() if isinstance(facts, ClipFacts)}
    size = size_text(cache_bytes(model.extraction, readable, model.device))
    print(f"\nCache: about {size} of features in {model.work.cache.folder}, before what each fold adds")
    if broken := len(found) - len(readable):
        raise InputError(f"{args.data}: {broken} of {len(found)} clips are broken")
