import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score

from action_mlp import ActionClassifier, ActionRecognizer, VideoError
from action_mlp.io.streams import StreamReader
from action_mlp.model.stage_table import describe
from tests import tiny


@pytest.fixture
def data(tiny_folder):
    paths = sorted(tiny_folder.glob("*/*.mp4"))
    return paths, [path.parent.name for path in paths], [path.name[:8] for path in paths]


def estimator(*more):
    return ActionClassifier("mds", tiny.overrides("mds", *more))


def test_cross_validation_with_groups_reads_each_video_once(data, tmp_path, monkeypatch):
    (paths, labels, groups), read, pictures = data, [], StreamReader.pictures
    monkeypatch.setattr(
        StreamReader, "pictures", lambda own, *rest: read.append(own.path) or pictures(own, *rest)
    )

    scores = cross_val_score(estimator(f"cache={tmp_path}"), paths, labels, groups=groups, cv=GroupKFold(3))

    assert scores.tolist() == [1, 1, 1]
    assert sorted(read) == paths


def test_a_grid_search_sets_any_setting_and_routes_groups_to_the_fit(data, monkeypatch):
    (paths, labels, groups), given, fit = data, [], ActionRecognizer.fit
    monkeypatch.setattr(
        ActionRecognizer, "fit", lambda *args, **named: given.append(named["groups"]) or fit(*args, **named)
    )
    search = GridSearchCV(estimator(), {"codebook__words": np.array([9, 10])}, cv=GroupKFold(2))

    with config_context(enable_metadata_routing=True):
        search.fit(np.array(list(map(str, paths))), np.array(labels), groups=groups)

    encoder = str(describe(search.best_estimator_.model_.encoder))
    assert f"'words': {search.best_params_['codebook__words']}" in encoder
    assert search.predict([tiny.sliding("right", 7)]).tolist() == ["right"]
    assert given[-1] == groups


def test_scores_follow_the_conventions_of_scikit_learn(data, tmp_path):
    paths, unfitted = data[0][:6], estimator("classifier=linear")
    with pytest.raises(NotFittedError):
        unfitted.predict(paths)

    fitted = clone(unfitted).fit(paths, np.array([7, 7, 7, 3, 3, 3]))

    assert fitted.classes_.tolist() == [3, 7]
    assert fitted.predict_proba(paths) == pytest.approx(fitted.model_(paths).numpy(), abs=1e-4)
    assert (fitted.decision_function(paths) > 0).tolist() == [True] * 3 + [False] * 3
    with pytest.raises(VideoError, match="gone"):
        fitted.predict([tmp_path / "gone.mp4"])
    assert not hasattr(estimator().fit(*data[:2]), "predict_proba")
