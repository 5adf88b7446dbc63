import pytest
import torch

from action_mlp import ActionRecognizer, Clip
from action_mlp.visualize.scene import Scene
from tests import tiny
from tests.timeline import panels

PEOPLE = (0, 1, 2)


def fitted(kinds, pipeline="fast", more=()):
    takes = [*((person, kind, kind) for person in PEOPLE for kind in kinds), *more]
    clips = [panels.frames(person, (2, shown)) for person, shown, _ in takes]
    groups, labels = [person for person, *_ in takes], [label for *_, label in takes]
    return tiny.unfitted(pipeline).fit(clips, labels, groups=groups, fps=panels.FPS)


def labels_of(model, *kinds):
    return [one.label for one in model.predict([panels.frames(7, (2, kind)) for kind in kinds])]


def test_still_classes_are_told_by_appearance_in_clips_and_timelines(tmp_path, caplog):
    fitted(["down", "idle", "lit"]).save(tmp_path / "model")
    model = ActionRecognizer.load(tmp_path / "model")

    assert "Cannot use" not in caplog.text
    assert labels_of(model, "down", "idle", "lit") == ["down", "idle", "lit"]
    assert Scene.of(model, Clip(panels.frames(7, (2, "lit")), panels.FPS)).verdict == "Predicted: lit"
    assert model([panels.frames(7, (2, "idle"))])[0, 0] == 0  # what does not move is of no moving class
    assert panels.found(model, panels.frames(7, (4, "idle"), (3, "down"), (4, "idle"))) == [
        ("idle", 0, 4),
        ("down", 4, 7),
        ("idle", 7, 11),
    ]


def test_one_motionless_clip_does_not_make_a_moving_class_still(caplog):
    model = fitted(["down", "right"], more=[(3, "idle", "down")])

    assert "no usable motion" in caplog.text
    assert labels_of(model, "idle") == [None]


@pytest.mark.parametrize("pipeline", ["mds", "trajectories"])
def test_without_appearance_the_lack_of_motion_tells_a_still_class(pipeline):
    clips = [tiny.sliding(move, person) for person in (1, 2) for move in ("down", "right")]
    clips += [clip[:1].repeat(19, 1, 1, 1) for clip in clips[1:3]]

    model = tiny.unfitted(pipeline).fit(clips, ["down", "right", "down", "right", "idle", "idle"])

    assert [one.label for one in model.predict([tiny.still(), clips[0]])] == ["idle", "down"]
    assert torch.isfinite(model([tiny.still()])).all()


def test_all_classes_may_be_still():
    assert labels_of(fitted(["idle", "lit"]), "lit", "idle") == ["lit", "idle"]
