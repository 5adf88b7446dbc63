"""Refusing stages that cannot work together, before any video is read."""

from action_mlp._util.errors import InputError
from action_mlp.classify.base import Classifier
from action_mlp.encode.base import Encoder
from action_mlp.encode.vocabulary import Vocabulary
from action_mlp.extract.extraction import Extraction

_MADE_BY = {"proposals": "midlevel", "points": "mds", "tracks": "trajectories", "stills": "fast"}


def check_pairing(extraction: Extraction, encoder: Encoder, classifier: Classifier) -> None:
    extractors = extraction.by_name
    available = set(extractors)
    for stage in [*encoder.annotators, encoder]:
        if missing := [name for name in stage.reads if name not in available]:
            makers = " or ".join(map(_name, extractors.values()))
            advice = f"; use pipeline={_MADE_BY[missing[0]]}" if missing[0] in _MADE_BY else ""
            raise InputError(
                f"{_name(stage)} needs the feature set {missing[0]!r}, which {makers} does not make{advice}"
            )
        available.add(getattr(stage, "name", ""))
        if isinstance(stage, Vocabulary) and stage.source in extractors:
            extractor = extractors[stage.source]
            if not extractor.channels or not set(stage.channels or ()) <= set(extractor.channels):
                raise InputError(
                    f"{_name(stage)} needs the descriptors {stage.channels or 'of its source'}, "
                    f"but {_name(extractor)} gives {list(extractor.channels)}"
                )
    if encoder.signed and not classifier.takes_signed:
        raise InputError(
            f"{_name(encoder)} gives negative values, which {_name(classifier)} cannot take; "
            "add classifier=linear"
        )
    if encoder.per_class and not classifier.takes_per_class:
        raise InputError(
            f"{_name(encoder)} gives blocks for each class, which {_name(classifier)} cannot take; "
            "add classifier=chi2 or classifier=max_margin"
        )


def _name(stage: object) -> str:
    return type(stage).__name__
