"""What a release stored must open in every later one."""

import json

import pytest

from action_mlp import ActionRecognizer
from tests import tiny
from tests.stored.write import HERE, IMAGE_MODEL

RELEASES = ["0.1"]


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("pipeline", ["fast", "fusion", "mds", "trajectories", "midlevel"])
def test_a_stored_model_gives_its_stored_scores(release, pipeline, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if pipeline == "fusion":
        tiny.write_image_model(IMAGE_MODEL)
    stored = json.loads((HERE / release / "scores.json").read_text("utf-8"))[pipeline]

    model = ActionRecognizer.load(HERE / release / f"{pipeline}.safetensors")

    for clip, scores in stored.items():
        prediction = model.predict([HERE / release / clip])[0]
        assert f"{prediction.label}.mp4" == clip
        # Flow rounds differently on other processors, which moves a few tracks.
        assert prediction.scores == pytest.approx(scores, abs=0.05)
