import csv
import json
from pathlib import Path

import pytest
import torch

from action_mlp import InputError
from action_mlp.cli import main
from action_mlp.core.clips import Segment
from action_mlp.experiment.suggestions import doubt, suggest, varied
from action_mlp.io.video import write_video
from action_mlp.model.decision import Prediction
from tests import tiny


@pytest.fixture(scope="module")
def model(tiny_folder):
    return tiny.fitted(tiny_folder, "fast")


def recording(path, person, moves=("down", "right", "slant")):
    """A second for each move."""
    write_video(path, torch.cat([tiny.sliding(move, person) for move in moves]), 19)
    return Path(path)


def test_a_twin_of_what_was_taken_gives_way_to_something_surer_but_new():
    vectors = torch.tensor([[1.0, 0], [1, 0.01], [0, 1], [-1, -1]])

    assert varied(torch.tensor([0.8, 0.9, 0.5, 0.1]), vectors @ vectors.T, 9) == [1, 2, 3, 0]


def test_doubt_is_the_odds_of_the_second_best_answer():
    scores = {"a": 0.2, "b": 0.8, "c": 0.0}

    assert doubt(Prediction("b", scores), calibrated=True) == pytest.approx(0.25)
    assert doubt(Prediction("b", scores | {"a": 0.8}, chosen=["a", "b"]), calibrated=True) == pytest.approx(
        0.25
    )
    assert doubt(Prediction("b", {"a": -3.0, "b": -3.0}), calibrated=False) == 1


def test_what_is_labelled_trained_on_still_or_broken_is_not_suggested(model, tiny_folder, tmp_path):
    write_video(tmp_path / "still.mp4", tiny.still(), 25)
    others = [tmp_path / "still.mp4", tmp_path / "gone.mp4", tiny_folder / "down/person01_down.mp4"]
    path = recording(tmp_path / "long.mp4", 5)

    found = suggest(model, list(map(Segment, [path, *others])), 9, length_s=1, labelled=[Segment(path, 3, 9)])

    assert {(one.video, *one.labels) for one in found} == {
        (Segment(path, 19, 38), "right"),
        (Segment(path, 38), "slant"),
    }
    assert found[0].doubt >= found[1].doubt
    with pytest.raises(InputError, match="nothing to suggest"):
        suggest(model, list(map(Segment, others)), 1)


def test_suggestions_train_again_and_only_what_was_changed_is_extracted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for person in 1, 2, 5:
        recording(f"videos/{person}.mp4", person)
    rows = [f"{person}.mp4,{move},{at},{at + 1}" for person in (1, 2) for at, move in enumerate(tiny.MOVES)]
    Path("old.csv").write_text("\n".join(["path,label,start,end", *rows]))
    train = [
        "--videos",
        "videos",
        "--fully-labelled",
        "protocol=none",
        *tiny.overrides("fast", "cache=cache"),
    ]
    main(["train", "old.csv", "--out", "a", *train])

    options = [
        "--length",
        "1",
        "--count",
        "2",
        "--cache",
        "cache",
        "--workers",
        "1",
        "--device",
        "cpu",
        "--output",
        "out/next.csv",
    ]
    main(["suggest", "a", "videos", "--labelled", "old.csv", *options])
    header, kept, moved = csv.reader(Path("out/next.csv").read_text().splitlines())
    moved[2] = str(float(moved[2]) + 0.1)
    Path("out/next.csv").write_text("\n".join(map(",".join, [header, kept, moved])))
    main(["train", "old.csv", "out/next.csv", "--out", "b", *train])

    assert (kept[0], kept[1]) == ("../videos/5.mp4", list(tiny.MOVES)[round(float(kept[2]))])
    clips = json.loads(Path("b/metrics.json").read_text())["clips"]
    assert (clips["total"], clips["extracted"]) == (8, 1)  # and the third bout did not become background
