"""What each term of method B adds: ``python -m benchmarks.method_b FOLDER [overrides]``.

It fits ``pipeline=midlevel`` on three grouped folds, and one classifier for each choice of terms on the same
encoding. The global term alone is ``pipeline=trajectories``. Brackets hold the 95% paired interval of the
difference from it. A set of at most five classes also gets each class's recall.
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from action_mlp import ActionRecognizer
from action_mlp.cache.filling import fill_cache
from action_mlp.cache.fitting import encode_all
from action_mlp.cache.source import LabelledSource
from action_mlp.classify import Classifier
from action_mlp.config.builder import build, build_data, compose_config
from action_mlp.core import Encoded
from action_mlp.experiment.intervals import bootstrap, weighted_figures
from action_mlp.experiment.record import Rows

PAPER = ("global", "unary", "pair")
CHOICES = (
    ("global",),
    ("global", "unary"),
    ("global", "pair"),
    PAPER,
    ("global", "layout"),
    (*PAPER, "layout"),
    (*PAPER, "layout", "limbs"),
)


class SideBySide(Classifier):
    """Fits several classifiers on one encoding."""

    takes_per_class = True

    def __init__(self, *, members: Sequence[Classifier]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def fit(self, encoded: Encoded, labels: Tensor, **options: Any) -> None:
        for member in self.members:
            member.fit(encoded, labels, **options)  # type: ignore[operator]


def choices_among(terms: Sequence[str]) -> list[tuple[str, ...]]:
    found = [choice for choice in CHOICES if set(choice) < set(terms)]
    return [*found, tuple(terms)]


def with_terms(classifier: Classifier, terms: Sequence[str]) -> Classifier:
    settings = classifier.settings()
    weights = {term: weight * (term in terms) for term, weight in settings["weights"].items()}
    return type(classifier)(**settings | {"weights": weights})


@torch.no_grad()
def tested(overrides: Sequence[str]) -> dict[tuple[str, ...], Rows]:
    """Every clip's scores from the fold that tests it, for each choice of terms."""
    config = compose_config(["pipeline=midlevel", "protocol=group_kfold", "protocol.folds=3", *overrides])
    model, choices = ActionRecognizer.from_config(config), choices_among(config.encoder.terms)
    model.chain.classifier = SideBySide(members=[with_terms(model.classifier, terms) for terms in choices])
    data = build_data(config, model.work)
    data.setup()
    clips, classes = data.clips, np.array(data.classes)
    source = fill_cache(model.extraction, [clip.video for clip in clips], model.work, model.device).source
    labels, groups = np.array([clip.label for clip in clips]), np.array([str(clip.group) for clip in clips])
    everything = LabelledSource(source, labels.tolist(), np.unique(groups, return_inverse=True)[1].tolist())

    scores = np.full((len(choices), len(clips), len(classes)), np.nan)
    for fold in data.resolve(build(config.protocol)).split(clips, model.work.seed):
        model.fit_features(everything.subset(fold.train))
        usable = [i for i in fold.test if not source.clips[i].problem]
        encoded = encode_all(model.chain, model.encodable(source.subset(usable)), model.work)
        for own, member in zip(scores, model.classifier.get_submodule("members").children(), strict=True):
            own[usable] = member(encoded).cpu().numpy()

    def rows(own: np.ndarray) -> Rows:
        prediction = np.where(np.isnan(own[:, 0]), "", classes[own.argmax(1)])  # no label counts as wrong
        paths, blank = np.array([str(clip.video) for clip in clips]), np.full(len(clips), "")
        return Rows(classes.tolist(), own, paths, labels, prediction, blank, groups, blank)

    return dict(zip(choices, map(rows, scores), strict=True))


def report(results: dict[tuple[str, ...], Rows]) -> None:
    baseline = bootstrap(next(iter(results.values())))
    for terms, rows in results.items():
        figures = weighted_figures(rows, np.zeros(len(rows), int), np.ones((1, 1)))
        gain, cells = bootstrap(rows).minus(baseline), []
        for name in ("mean_class_accuracy", "map"):
            ends = ", ".join(f"{100 * end:+.1f}" for end in gain.interval(name) or ())
            cells.append(f"{name} {100 * figures[name][0]:.1f}" + f" [{ends}]" * bool(ends))
        if len(rows.classes) <= 5:
            cells += [f"{c} {100 * (rows.prediction[rows.label == c] == c).mean():.0f}" for c in rows.classes]
        print(f"{' + '.join(terms)}: {'; '.join(cells)}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    report(tested([f"data.root={sys.argv[1]}", *sys.argv[2:]]))
