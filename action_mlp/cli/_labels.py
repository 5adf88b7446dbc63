"""The arguments that say how to read files of labels."""

import csv
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from action_mlp._util.errors import InputError
from action_mlp.cli._shared import add_rate_argument

if TYPE_CHECKING:
    from omegaconf import DictConfig

LABELS_HELP = "a folder with one folder a class; or tables, or exports of BORIS, ELAN or Label Studio"


def add_label_arguments(parser: ArgumentParser, *, training: bool = True) -> None:
    group = parser.add_argument_group("reading labels")
    group.add_argument("--videos", type=Path, metavar="DIR", help="find the videos by name under this folder")
    for name in ("tiers", "subjects", "labels"):
        group.add_argument(
            f"--{name}", type=_names, action="extend", metavar="A,B", help=f"use only these {name}"
        )
    group.add_argument(
        "--merge", type=_renaming, action="append", metavar="NEW=A,B", help="make A and B one label"
    )
    group.add_argument(
        "--column",
        dest="columns",
        type=_renaming,
        action="append",
        metavar="MEANING=TITLE",
        help="say what a column holds, as in label=Verb, start_ms=From or ignore=Clock",
    )
    add_rate_argument(parser)
    group.add_argument(
        "--label-fps", type=float, metavar="FPS", help="the rate at which Label Studio counted"
    )
    if training:
        group.add_argument(
            "--fully-labelled",
            "--fully-labeled",
            dest="background",
            action="store_const",
            const=True,
            help="every instance is labelled, so the gaps are background",
        )


def _names(text: str) -> list[str]:
    """A name with a comma goes in double quotes."""
    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True), []) if name.strip()]


def _renaming(text: str) -> tuple[str, list[str]]:
    new, _, old = text.partition("=")
    if not new.strip() or not _names(old):
        raise ArgumentTypeError(f"expected NAME=A or NAME=A,B, got {text!r}")
    return new.strip(), _names(old)


def label_settings(args: Namespace) -> dict[str, Any]:
    """Those that were given, as arguments of ``FolderDataModule``."""
    plain = ("videos", "tiers", "subjects", "labels", "fps", "label_fps", "background")
    settings = {name: value for name in plain if (value := getattr(args, name, None)) is not None}
    for name in ("merge", "columns"):
        for new, old in getattr(args, name) or ():
            settings.setdefault(name, defaultdict(list))[new] += old
    return settings


def data_config(args: Namespace, words: Sequence[str]) -> DictConfig:
    """Compose the overrides among ``words``, with the other words as the data."""
    from action_mlp.config.builder import compose_config

    roots = [word for word in words if "=" not in word or Path(word).exists()]
    config = compose_config([word for word in words if word not in roots], args.config_dir)
    settings = label_settings(args)
    if settings.get("background") and config.data.get("background"):  # which may name the class
        del settings["background"]
    if lacking := [name for name in settings if name not in config.data]:
        raise InputError(f"this data set has no setting {lacking[0]}; it is for data=folder")
    if len(roots) > 1 and "tiers" not in config.data:
        raise InputError(f"this data set takes one folder, got {' and '.join(roots)}")
    # As paths, which OmegaConf neither parses nor interpolates.
    for name, paths in ("root", [Path(root) for root in roots]), ("test_root", args.test):
        if paths:
            config.data[name] = paths if len(paths) > 1 else paths[0]
    for name, value in settings.items():
        config.data[name] = _literal(value)
    return config


def _literal(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _literal(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return list(map(_literal, value))
    return value.replace("${", r"\${") if isinstance(value, str) else value
