import csv
import io
import json

import pytest
import torch

from action_mlp import ActionRecognizer, InputError
from action_mlp.classify import LinearSVM
from action_mlp.cli import main
from action_mlp.core import ClipInfo, Features, FeatureSet
from action_mlp.encode import TrainingSet
from action_mlp.io import write_video
from action_mlp.model import Familiarity
from action_mlp.visualize.scene import Scene
from tests import tiny

WIDTH = 24


def movement(kind, count, clumsiness=0.3):
    """Rows around the twelve poses of this kind. A clumsier person keeps to them less."""
    poses = torch.randn(12, WIDTH, generator=torch.Generator().manual_seed(kind))
    rows = poses[torch.randint(12, [count])] + clumsiness * torch.randn(count, WIDTH)
    return FeatureSet(torch.zeros(count, dtype=torch.int32), torch.zeros(count, 2), {"hof": rows})


def people(count):
    return [
        (movement(k, 60, own), k, p) for p, own in enumerate(0.2 + 0.4 * torch.rand(count)) for k in (0, 1)
    ]


def learnt(clips, **settings):
    rows, labels, groups = zip(*clips, strict=True)
    stage = Familiarity(**settings)
    stage.fit(TrainingSet([Features({"tracks": own}, ClipInfo(1, 25, 1, 1)) for own in rows], labels, groups))
    return stage


@pytest.mark.parametrize(("share", "least", "most"), [(0.02, 0, 0.05), (0.2, 0.08, 0.3)])
def test_about_the_stated_share_of_new_people_is_declined_and_all_other_movement(share, least, most):
    stage = learnt(people(75), declined=share)

    genuine = stage.doubts([rows for rows, _, _ in people(200)])

    assert least <= sum(map(bool, genuine)) / len(genuine) <= most
    assert all(stage.doubts([movement(kind, 60) for kind in range(2, 12)]))


def test_likeness_depends_on_neither_length_nor_companions():
    stage, long = learnt(people(10)), movement(0, 2000)

    together = stage([long[:40], movement(5, 7), long])

    assert abs(together[0] - together[2]) < 0.03
    torch.testing.assert_close(together[2:], stage([long]))


def test_with_one_clip_a_class_nothing_is_declined():
    assert learnt(people(1)).doubts([movement(5, 60)]) == [None]


@pytest.fixture(scope="module")
def run(tiny_folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    main(["train", str(tiny_folder), "--out", str(out), *tiny.overrides("fast", "protocol=none")])
    return out


def test_a_stored_model_declines_another_action_unless_told_not_to(run, tmp_path, capsys):
    model, clips = (
        ActionRecognizer.load(run / "model.safetensors"),
        [tiny.sliding("slant", 5).flip(0), tiny.sliding("down", 5)],
    )
    write_video(tmp_path / "back.mp4", clips[0], 25)

    other, known = model.predict(clips)
    labels = []
    for flags in [], ["--no-decline"]:
        main(["predict", str(run), str(tmp_path / "back.mp4"), *flags])
        labels += [row["prediction"] for row in csv.DictReader(io.StringIO(capsys.readouterr().out))]

    assert (other.label, other.labels, other.declined, known.label) == (None, [], True, "down")
    assert "unlike the training clips" in other.reason
    assert model.predict(clips[:1], decline=False)[0].scores == other.scores
    assert [label in tiny.MOVES for label in labels] == [False, True]


def test_an_explanation_names_no_label_that_predict_declines(run):
    scene = Scene.of(ActionRecognizer.load(run / "model.safetensors"), tiny.sliding("slant", 5).flip(0))

    assert scene.verdict == "No prediction: unlike the training clips (nearest: down)"


def test_declined_clips_are_counted_and_scored_by_their_best_class(run, tiny_folder, tmp_path):
    model = ActionRecognizer.load(run / "model.safetensors")
    model.chain.decision.familiarity.limit.fill_(1)
    model.save(tmp_path / "strict")

    main(["evaluate", str(tmp_path / "strict"), str(tiny_folder), "--out", str(tmp_path), "--workers", "1"])

    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert (metrics["declined"], metrics["accuracy"], metrics["map"]) == (1, 1, 1)


def test_too_many_clips_are_refused_before_any_is_read(tiny_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(LinearSVM, "max_clips", 8)

    with pytest.raises(InputError, match="at most 8 training clips, got 9"):
        tiny.fitted(tiny_folder, "fast", f"cache={tmp_path}")
    with pytest.raises(SystemExit, match="at most 8 training clips, got 9"):
        main(["train", str(tiny_folder), "--out", str(tmp_path / "run"), f"cache={tmp_path}", "workers=1"])

    assert not (tmp_path / "features").exists()


def test_the_limit_does_not_depend_on_the_order_of_the_files(tiny_folder):
    paths = sorted(tiny_folder.glob("*/*.mp4"))
    models = [
        tiny.unfitted("fast").fit(order, [path.parent.name for path in order])
        for order in (paths, paths[::-1])
    ]

    assert len({float(model.chain.decision.familiarity.limit) for model in models}) == 1
