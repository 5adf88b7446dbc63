"""Stores a tiny model of each pipeline, with its scores: ``python -m tests.stored.write NAME``.

Add a folder, and list it in the test, when the format or a stage's settings change.
Never rewrite a released one.
"""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

from action_mlp.io.video import write_video
from tests import tiny

HERE = Path(__file__).resolve().parent
IMAGE_MODEL, VIDEO_MODEL = Path("image_model"), Path("video_model")  # relative, since a model stores them
KEPT = "cache=c", "+decision.familiarity.kept=48", "+decision.familiarity.dimensions=8"
SMALLER = {"midlevel": ["detectors.components=4", "detectors.per_class=2", "encoder.part_words=2"]}


def write(folder):
    folder.mkdir()
    for move in tiny.MOVES:
        write_video(folder / f"{move}.mp4", tiny.sliding(move, person=4), 25)
    clips, scores = sorted(folder.glob("*.mp4")), {}
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        training = tiny.write_folder(Path("clips").resolve())
        models = {name: tiny.fitted(training, name, *KEPT, *SMALLER.get(name, ())) for name in tiny.SMALL}
        models["fusion"] = tiny.fusion(training, tiny.write_image_model(IMAGE_MODEL), *KEPT)
        models["video"] = tiny.fusion(training, tiny.write_video_model(VIDEO_MODEL), *KEPT, pipeline="video")
        for name, model in models.items():
            model.save(folder / f"{name}.safetensors")
            scores[name] = {clip.name: model.predict([clip])[0].scores for clip in clips}
    (folder / "scores.json").write_text(json.dumps(scores, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    write(HERE / sys.argv[1])
