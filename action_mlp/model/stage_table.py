"""Stages as plain JSON, and back. Only the classes in the table are built unless the caller says so."""

import importlib
from collections.abc import Collection
from typing import Any

from torch import Tensor

from action_mlp._util.errors import InputError
from action_mlp.core.stage import Stage

# Model files hold these class names, so a class may move to another module but must keep its name.
_CLASSES_BY_MODULE = {
    "extract.extraction": ["Extraction"],
    "extract.backdrop": ["Backdrop"],
    "extract.preprocess": ["Preprocess"],
    "extract.flow": ["Farneback", "PyramidFarneback", "DIS", "SharpDIS"],
    "extract.masks": ["BaseMasks", "MotionMasks"],
    "extract.samplers": ["ConstantCountGrid", "DenseGrid", "MaskScales"],
    "extract.descriptors": ["SURF", "SIFT"],
    "extract.motion_sampling": ["MotionDenseSampling"],
    "extract.trajectories": ["DenseTrajectories"],
    "extract.short_tracks": ["ShortTracks"],
    "extract.stills": ["StillPatches"],
    "extract.backbone": ["Backbone"],
    "extract.pretrained": ["PretrainedStills"],
    "extract.pretrained_windows": ["PretrainedWindows"],
    "extract.saliency": ["MotionSaliency", "SaliencyMaps"],
    "extract.pretrained_regions": ["PretrainedRegions"],
    "extract.proposers": ["HuffmanProposer", "GridProposer"],
    "extract.proposals": ["Proposals"],
    "encode.codebooks": ["KMeansCodebook", "CategoryCodebook", "ComponentCodebook"],
    "encode.vocabulary": ["Vocabulary"],
    "encode.window_histograms": ["WindowHistograms"],
    "encode.bag_of_words": ["BagOfWords"],
    "encode.tree_nodes": ["TreeNodes"],
    "encode.detectors": ["PatchDetectors"],
    "encode.patch_graph": ["PatchGraph"],
    "encode.fisher_vectors": ["FisherVectors"],
    "classify.linear_svm": ["LinearSVM"],
    "classify.rbf_vote": ["RbfVote"],
    "classify.chi2_svm": ["Chi2SVM"],
    "classify.max_margin": ["MaxMargin"],
    "classify.one_each": ["OneEach"],
    "model.trained_timeline": ["TrainedTimeline"],
    "model.decision": ["Decision"],
    "model.familiarity": ["Familiarity"],
}
BUILT_IN = {name: f"action_mlp.{module}" for module, names in _CLASSES_BY_MODULE.items() for name in names}


def is_built_in(kind: type) -> bool:
    return BUILT_IN.get(kind.__name__) == kind.__module__


def describe(value: Any) -> Any:
    """A stage, or one of its settings, as JSON values."""
    if isinstance(value, Stage):
        kind = type(value)
        name = kind.__name__ if is_built_in(kind) else f"{kind.__module__}:{kind.__name__}"
        return {"stage": name, "settings": describe(value.settings())}
    if isinstance(value, Tensor):  # a threshold that was learnt by gradient descent
        return value.tolist()
    if isinstance(value, dict):
        return {name: describe(item) for name, item in value.items()}
    if value is None or isinstance(value, str | int | float):
        return value
    return [describe(item) for item in value]


def rebuild(value: Any, trusted_modules: Collection[str] = ()) -> Any:
    """Undo :func:`describe`. A user's own stage is imported only from one of ``trusted_modules``."""
    if isinstance(value, list):
        return [rebuild(item, trusted_modules) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() != {"stage", "settings"}:
        return {name: rebuild(item, trusted_modules) for name, item in value.items()}
    return _stage_class(value["stage"], trusted_modules)(**rebuild(value["settings"], trusted_modules))


def _stage_class(name: str, trusted_modules: Collection[str]) -> type[Stage]:
    module, _, short = name.rpartition(":")
    if not module and name not in BUILT_IN:
        raise InputError(f"it uses the stage {name!r}, which this version of action_mlp does not have")
    if module and module not in trusted_modules:
        raise InputError(
            f"it uses the stage {short!r} from the module {module!r}. Importing that runs its code: "
            "if you trust it, name it in trusted_modules (--trust on the command line)"
        )
    kind = getattr(importlib.import_module(module or BUILT_IN[name]), short)
    if not (isinstance(kind, type) and issubclass(kind, Stage)):
        raise InputError(f"{name!r} is not a stage")
    return kind
