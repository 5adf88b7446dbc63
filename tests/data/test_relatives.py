"""Copies and shared sources, told by what the clips show."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.nn.functional import interpolate

from action_mlp import ActionRecognizer, Clip, Segment, read_video, write_video
from action_mlp.cache import sketches as sketches_module
from action_mlp.cache.filling import fill_cache, sketches_of
from action_mlp.cache.store import Cache
from action_mlp.cli import main
from action_mlp.data import footage
from action_mlp.data.clips import LabelledClip
from action_mlp.data.groups import group_numbers
from action_mlp.data.relatives import joined, with_relatives
from action_mlp.data.sources import shared_sources
from tests import tiny

TAKE = tiny.sliding("slant", 1, 21)


def half_size(frames):
    return interpolate(frames.float(), scale_factor=0.5, mode="area").round().byte()


def related(videos, cache, labels=None):
    paths = [Path(str(i)) for i in range(len(videos))]
    clips = [LabelledClip(Segment(path), (labels or paths)[i]) for i, path in enumerate(paths)]
    return with_relatives(clips, sketches_of(videos, Cache(cache)), 1, sources=bool(labels))


def copies_among(videos, cache):
    return [list(map(int, paths)) for paths in joined(related(videos, cache))["copies"]]


@pytest.mark.parametrize(
    ("frames", "fps"),
    [
        (TAKE, 25),
        (half_size(TAKE), 25),
        (TAKE[5:16], 25),
        (TAKE[3:], 30),
        (TAKE[::2], 12.5),
        (TAKE.repeat_interleave(2, 0), 50),
        ((TAKE * 0.86 + 16).byte(), 25),
    ],
    ids=["re-encoded", "resized", "trimmed", "restamped", "thinned", "doubled", "narrower levels"],
)
def test_a_copy_is_told_from_other_takes_in_the_same_scene(tmp_path, frames, fps):
    write_video(tmp_path / "copy.mp4", frames, fps)
    others = [Clip(tiny.sliding("down", 1), 25), Clip(TAKE.flip(0), 25), Clip(tiny.sliding("slant", 5), 25)]

    assert copies_among([Clip(TAKE / 255, 25), *others, Segment(tmp_path / "copy.mp4")], tmp_path) == [[0, 4]]


def test_a_common_opening_flicker_or_stillness_makes_no_copies(tmp_path):
    flicker = 0.8 + 0.2 * torch.rand(19, 1, 1, 1)
    takes = [tiny.sliding(move, 0) for move in ("down", "right")]
    opened = [torch.cat([TAKE[:8], take]) for take in takes]
    lit = [(take * flicker).byte() for take in takes]
    videos = [Clip(frames, 25) for frames in (*opened, tiny.still(19), tiny.still(20))]

    assert copies_among(videos, tmp_path) == []
    assert copies_among([Clip(frames, 25) for frames in lit], tmp_path) == []


def test_an_index_of_many_cells_finds_each_copy(tmp_path, monkeypatch):
    monkeypatch.setattr(footage, "_CELL_MOMENTS", 16)
    takes = [tiny.sliding(move, person) for move in tiny.MOVES for person in range(6)]

    found = copies_among([Clip(frames, 25) for frames in (*takes, *(take[3:] for take in takes))], tmp_path)

    assert found == [[i, i + len(takes)] for i in range(len(takes))]


def test_extraction_leaves_the_sketch_that_a_pass_of_its_own_would_make(tiny_folder, tmp_path, monkeypatch):
    path, model = tiny_folder / "down/person01_down.mp4", tiny.unfitted("fast", f"cache={tmp_path / 'a'}")
    videos = [Segment(path, 0, 8), Segment(path, 6, 15)]
    alone = sketches_of(videos, Cache(tmp_path / "b"))[0]
    filled = fill_cache(model.extraction, videos, model.work, model.device)
    monkeypatch.setattr(sketches_module, "pieces_of", None)

    beside = filled.sketches[1]

    assert len(alone.thumbnails) == 15
    assert all(np.array_equal(*pair) for pair in zip(alone, beside, strict=True))


def looks(*places):
    """Unit vectors. Those of one letter are close, and those of one word closer still."""
    rng, parts = np.random.default_rng(0), {}

    def part(name):
        return parts.setdefault(name, rng.normal(size=512))

    found = [part(place[0]) + 0.3 * part(f"{place} ") + 0.05 * rng.normal(size=512) for place in places]
    return [(look / np.linalg.norm(look)).astype(np.float32) for look in found]


@pytest.mark.parametrize(
    ("places", "labels", "sources"),
    [
        ("a b a c d d e f", "xxxxyyyy", [[0, 2], [4, 5]]),
        ("a a a a b c c d", "xxxxyyyy", [[5, 6]]),
        ("a a a a a a a a", "xyxyxyxy", []),
        ("a a a a b b b b", "xyxyxyxy", []),
        ("a1 a1 a2 a3 a4 b c d", "xxxxxyyy", [[0, 1]]),
        ("a " * 11 + "b " * 11 + "c d", "x" * 22 + "yy", []),
    ],
    ids=["sources", "a class in one place", "one scene", "two scenes", "a source in a place", "many takes"],
)
def test_sources_are_joined_and_places_are_not(places, labels, sources):
    assert shared_sources(looks(*places.split()), [{label} for label in labels]) == sources


@pytest.fixture
def unnamed(tmp_path):
    """Two classes. Each has two takes in one tinted scene, a take in each of two more, and a copy."""
    tints = iter(torch.tensor([[9, 2, 2], [2, 9, 2], [2, 2, 9], [9, 9, 2], [2, 9, 9], [9, 2, 9]]) / 9)
    for move in ("down", "right"):
        first, *others = (next(tints).view(3, 1, 1) for _ in range(3))
        for person, tint in enumerate([first, first, *others]):
            frames = (tiny.sliding(move, person) * tint).byte()
            write_video(tmp_path / "clips" / move / f"IMG_{person}.mp4", frames, 25)
        write_video(tmp_path / "clips" / move / "MOV_3.mp4", frames[3:], 25)
    (tmp_path / "clips/down/IMG_2.mp4").rename(tmp_path / "clips/down/denis_2.mp4")
    return tmp_path / "clips"


def train(data, out, *more):
    main(["train", str(data), "--out", str(out), "pipeline=mds", *tiny.overrides("mds", *more)])
    return json.loads((out / "metrics.json").read_text())


def test_a_run_and_check_show_what_was_joined_and_it_shares_a_fold(unnamed, tmp_path, capsys):
    metrics = train(unnamed, tmp_path / "run", "protocol.folds=2", "refit=false")
    main(["check", str(unnamed), "pipeline=mds", *tiny.overrides("mds")])

    def pairs(*names):
        return [[str(unnamed / move / f"{name}.mp4") for name in names] for move in ("down", "right")]

    copies, alike = pairs("IMG_3", "MOV_3"), pairs("IMG_0", "IMG_1")
    assert metrics["joined"] == {"copies": copies, "look_alikes": alike}
    table = csv.DictReader((tmp_path / "run/predictions.csv").read_text().splitlines())
    folds = {Path(tmp_path, "run", row["path"]).resolve(): row["fold"] for row in table}
    assert all(folds[Path(one)] == folds[Path(other)] for one, other in copies + alike)
    out, err = capsys.readouterr()
    assert all(" = ".join(pair) in out for pair in copies)
    assert all(" ~ ".join(pair) in out for pair in alike)
    for text in (out, err, (tmp_path / "run/report.html").read_text("utf-8")):
        assert "No groups are known" in text
    assert "2 videos are copies" in err
    assert "joined in 2 groups" in err


def test_a_copy_of_a_test_clip_is_not_trained_on_and_evaluate_notices_one(tiny_folder, tmp_path, capsys):
    test = tiny.write_folder(tmp_path / "test", [7])
    write_video(test / "down/new.mp4", tiny.sliding("down", 1)[2:], 25)
    copies = shutil.copytree(test, tmp_path / "copies")
    write_video(copies / "right/other.mp4", half_size(tiny.sliding("right", 2)), 25)

    metrics = train(tiny_folder, tmp_path / "run", f"data.test_root={test}")
    main(["evaluate", str(tmp_path / "run"), str(copies), "--out", str(tmp_path / "scores")])

    assert metrics["per_fold"][0]["train"] == 8
    assert "does not train on" in capsys.readouterr().err
    assert json.loads((tmp_path / "scores/metrics.json").read_text())["clips"]["trained_on"] == 1


@pytest.mark.parametrize(("groups", "inner"), [(None, [0, 1, 2, 3, 0]), (list("aabbc"), [0, 0, 1, 1, 0])])
def test_fit_keeps_a_copy_with_its_original(monkeypatch, groups, inner):
    monkeypatch.setattr(ActionRecognizer, "fit_features", lambda _, training, **__: training.groups)
    takes = [tiny.sliding(move, person) for person in (1, 2) for move in ("down", "right")]

    assert tiny.unfitted().fit([*takes, takes[0][2:]], list("xyxyx"), groups=groups) == inner


def test_real_takes_in_one_scene_stay_apart_and_their_copies_are_found(real_data, tmp_path):
    paths = sorted((real_data / "weizmann").glob("*/*.avi"))
    for i in range(0, 90, 15):
        write_video(tmp_path / f"{i}.mp4", half_size(read_video(paths[i], 5).frames), 25)
    videos = [Segment(path) for path in (*paths, *(tmp_path / f"{i}.mp4" for i in range(0, 90, 15)))]

    clips = related(videos, tmp_path, [path.parent.name for path in (*paths, *paths[::15])])

    assert joined(clips)["copies"] == [[str(15 * i), str(90 + i)] for i in range(6)]
    assert np.bincount(group_numbers(clips[:90])).max() <= 10
