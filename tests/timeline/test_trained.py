import json
import os
import shutil
import subprocess
from itertools import pairwise

import numpy as np
import pytest
from PIL import Image, ImageColor

from action_mlp import ActionRecognizer, InputError
from action_mlp.cli import main
from action_mlp.experiment.record import read_run
from action_mlp.visualize.report_bands import colours_of
from tests.timeline import panels

# The two rests look alike: only the movement before them tells which is which.
FIRST, SECOND = [(2, "down"), (4, "below")], [(2, "right"), (4, "<i>beside")]
SCRIPTS = [FIRST + SECOND + FIRST, SECOND + SECOND + FIRST, SECOND + FIRST + FIRST]
PARTS = "preprocess.max_frames=128"  # so each recording is cached in two


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    return panels.manifest(tmp_path_factory.mktemp("recordings"), SCRIPTS)


@pytest.fixture(scope="module")
def run(labels):
    return read_run(panels.train(labels, labels.parent / "run", PARTS))


def test_a_rest_is_told_by_what_came_before(run):
    model = ActionRecognizer.load(run.folder / "model.safetensors")

    found = panels.found(model, panels.frames(7, (2, "right"), (9,), (2, "down"), (4,)))

    assert found == [("right", 0, 2), ("<i>beside", 2, 11), ("down", 11, 13), ("below", 13, 17)]


def test_live_it_reports_the_same_bouts(run):
    model = ActionRecognizer.load(run.folder / "model.safetensors")

    events = model.stream(iter(panels.frames(7, *FIRST, *SECOND)), fps=panels.FPS)

    assert [event.label for event in events if event.end_s] == ["down", "below", "right", "<i>beside"]


def test_durations_and_changes_are_learnt(run):
    model = ActionRecognizer.load(run.folder / "model.safetensors")
    place, timeline = model.classes.index, model.chain.timeline

    assert timeline.durations_s[0, [place("down"), place("below")]].tolist() == [2, 4]
    assert timeline.changes[0, place("down"), place("below")] > 0.9


def test_a_run_cross_validates_whole_recordings(run):
    scores = run.metrics["timelines"]

    assert (scores["frames"], scores["true_segments"], len(scores["per_recording"])) == (3 * 18 * 12, 18, 3)
    assert scores["frame_accuracy"] > 0.85
    assert set(scores["per_class"]) == {"down", "below", "right", "<i>beside"}
    assert len((run.folder / "segments.csv").read_text().splitlines()) == 1 + scores["found_segments"]


def test_corrections_extract_no_recording_again_and_unreviewed_frames_are_not_scored(run, labels, tmp_path):
    corrected = labels.with_name("corrected.csv")
    corrected.write_text(labels.read_text().replace("below,p0,2,6", "below,p0,2,4"))

    for fold in "01":
        panels.train(corrected, tmp_path / fold, PARTS, "protocol.folds=2", "refit=false", f"fold={fold}")
    main(["merge", str(tmp_path), "--out", str(tmp_path / "all")])

    metrics = read_run(tmp_path / "all").metrics
    assert (run.metrics["clips"]["extracted_parts"], metrics["clips"]["extracted_parts"]) == (6, 0)
    assert metrics["timelines"]["frames"] == (3 * 18 - 2) * 12


def test_evaluating_knows_the_recordings_under_other_labels_and_draws_them(run, labels, tmp_path):
    (tmp_path / "other.csv").write_text(f"path,label,start,end\n{labels.with_name('0.mp4')},down,0.5,1.5")

    main(["evaluate", str(run.folder), str(tmp_path / "other.csv"), "--timeline", "--out", str(tmp_path)])

    assert json.loads((tmp_path / "metrics.json").read_text())["recordings"]["trained_on"] == 1
    assert (tmp_path / "report.html").read_text("utf-8").count('class="band ') == 2


def test_a_timeline_that_does_not_fit_the_classes_is_refused(run, tmp_path):
    model = ActionRecognizer.load(run.folder / "model.safetensors")
    model.chain.timeline.choices += 9
    model.save(tmp_path / "model")

    with pytest.raises(InputError, match="timeline does not fit"):
        ActionRecognizer.load(tmp_path / "model")


def test_a_browser_shows_the_labels_above_the_predictions(run, tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs a browser: install chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking hide-scrollbars"
    flags += " disable-component-update disable-sync window-size=1000,1500"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    places = f"--user-data-dir={tmp_path}", f"--screenshot={tmp_path / 'page.png'}"
    page = run.folder / "report.html"
    subprocess.run(
        [browser, *(f"--{flag}" for flag in flags.split()), *places, page.as_uri()], check=True, timeout=300
    )

    pixels = np.asarray(Image.open(tmp_path / "page.png").convert("RGB"))
    names = {ImageColor.getrgb(colour): label for label, colour in colours_of(run.timelines).items()}
    # The bands span the page but for their titles, so this column lies in the first rest of each recording.
    column = [names.get(tuple(pixel)) for pixel in pixels[:, 350].tolist()]
    bands = [name for above, name in pairwise(column) if name and not above]
    assert bands == 2 * ["below"] + 4 * ["<i>beside"]
    assert "<i>beside" not in page.read_text("utf-8")
