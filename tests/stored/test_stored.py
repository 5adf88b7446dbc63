"""What a release stored must open in every later one."""

import json

import pytest

from action_mlp import ActionRecognizer
from tests import tiny
from tests.stored.write import HERE, IMAGE_MODEL, VIDEO_MODEL

PIPELINES = ["fast", "fusion", "mds", "trajectories", "midlevel"]
RELEASES = {"0.1": PIPELINES, "0.2": [*PIPELINES, "video"]}


@pytest.mark.parametrize(
    ("release", "pipeline"), [(name, one) for name in RELEASES for one in RELEASES[name]]
)
def test_a_stored_model_gives_its_stored_scores(release, pipeline, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if pipeline == "fusion":
        tiny.write_image_model(IMAGE_MODEL)
    if pipeline == "video":
        tiny.write_video_model(VIDEO_MODEL)
    stored = json.loads((HERE / release / "scores.json").read_text("utf-8"))[pipeline]

    model = ActionRecognizer.load(HERE / release / f"{pipeline}.safetensors")

    for clip, scores in stored.items():
        prediction = model.predict([HERE / release / clip])[0]
        assert f"{prediction.label}.mp4" == clip
        # Flow rounds differently on other processors, which moves a few tracks.
        assert prediction.scores == pytest.approx(scores, abs=0.05)
