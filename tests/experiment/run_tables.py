"""Run folders made from given predictions, with nothing fitted."""

import yaml

from action_mlp.core.clips import Segment
from action_mlp.data.clips import LabelledClip
from action_mlp.experiment import results
from action_mlp.experiment.record import read_run
from action_mlp.experiment.run_folder import RunFolder
from action_mlp.model.decision import Prediction


def write_run(folder, labels, scores, *, groups=None, folds=None, videos=None, config=None, extracted=None):
    """``scores`` has a mapping for each clip, or ``None`` for a clip without motion."""
    count, rows = len(labels), []
    for i, (label, own) in enumerate(zip(labels, scores, strict=True)):
        video = videos[i] if videos else Segment(folder.parent / f"{i}.mp4")
        prediction = (
            Prediction(max(own, key=own.get), own) if own else Prediction(None, {}, "no usable motion")
        )
        clip = LabelledClip(video, label, groups and str(groups[i]))
        rows.append(results.Tested(clip, prediction, str(folds[i]) if folds else "1"))
    clips = {"total": count, "extracted": count if extracted is None else extracted, "broken": 0}
    facts = {"clips": clips, "seconds": {"extract": 4.0, "fit_encoder": 2.0, "encode": 1.0, "test": 0.5}}
    outcome = results.Results(rows, sorted(set(labels)), {row.fold: 5 for row in rows}, False, facts)
    place = RunFolder(folder, overwrite=False, how_to_overwrite="")
    place.write(outcome, config_yaml=yaml.safe_dump(config or {}, sort_keys=False))
    return read_run(folder)


def right_where(labels, right):
    """Scores of two classes, ``a`` and ``b``."""
    return [
        {name: float((name == label) == bool(hit)) for name in "ab"}
        for label, hit in zip(labels, right, strict=True)
    ]
