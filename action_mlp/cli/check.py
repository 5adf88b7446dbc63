"""``action-mlp check``."""

from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

from action_mlp._util.errors import InputError
from action_mlp.cli._labels import LABELS_HELP, add_label_arguments, data_config
from action_mlp.cli._shared import Commands


def add_to(commands: Commands) -> None:
    parser = commands.add_parser("check", help="describe a data set, and list broken and duplicate clips")
    parser.add_argument("data", help=LABELS_HELP)
    parser.add_argument("overrides", nargs="*", help="more files of labels, and Hydra overrides as for train")
    parser.add_argument(
        "--test", type=Path, action="append", metavar="DATA", help="check these test clips too"
    )
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="your own option files and stages")
    add_label_arguments(parser)
    parser.set_defaults(command=_run)


def _run(args: Namespace) -> None:
    from action_mlp.cache.filling import sketches_of
    from action_mlp.cache.store import Cache
    from action_mlp.config.builder import build
    from action_mlp.data.modules import FolderDataModule
    from action_mlp.data.survey import ClipFacts, cache_bytes, survey
    from action_mlp.data.survey_labels import labels_text
    from action_mlp.data.survey_text import size_text, survey_text
    from action_mlp.recognizer import ActionRecognizer

    config = data_config(args, [args.data, *args.overrides])
    model, data = ActionRecognizer.from_config(config), build(config.data)
    data.setup()
    if isinstance(data, FolderDataModule) and (understood := labels_text(data)):
        print(understood, end="\n\n", flush=True)
    videos, workers = [clip.video for clip in data.clips], model.work.workers
    with TemporaryDirectory() as scratch:
        sketches = sketches_of(videos, Cache(Path(scratch)))
        found = survey(videos, sketches, workers)
        data.clips = data.related(data.clips, sketches, workers)
        del sketches  # ends its lease: Windows removes no folder with an open lock
    print(survey_text(data, found), flush=True)
    readable = {video: facts for video, facts in found.items() if isinstance(facts, ClipFacts)}
    size = size_text(cache_bytes(model.extraction, readable, model.device))
    print(f"\nCache: about {size} of features in {model.work.cache.folder}, before what each fold adds")
    if broken := len(found) - len(readable):
        raise InputError(f"{args.data}: {broken} of {len(found)} clips are broken")
