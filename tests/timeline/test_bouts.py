from dataclasses import replace

import pytest
import torch

from action_mlp.core.features import ClipInfo, Features
from action_mlp.extract.base import Frames
from action_mlp.model.timeline_settings import TimelineSettings
from action_mlp.timeline.bouts import BoutFinder
from action_mlp.timeline.windows import Pace
from tests import tiny

RATE = 12.5


@pytest.fixture(scope="module")
def model(tiny_folder):
    """It declines nothing: the movements below are half as fast as its nearly identical training clips."""
    return tiny.fitted(tiny_folder, "fast", "decision.familiarity=null")


@pytest.fixture(scope="module")
def frames():
    """At 12.5 a second: a rest, down from frame 12, at once right from frame 32, and a rest from frame 52."""
    down, right = (tiny.sliding(move, 1, 20) for move in ("down", "right"))
    return torch.cat([down[:1].repeat(12, 1, 1, 1), down, right, right[-1:].repeat(30, 1, 1, 1)])


def items(model, frames, size):
    states = {}
    for at in range(0, len(frames), size):
        run, sets = Frames(frames[at : at + size], RATE, at, at + size >= len(frames)), {}
        for name, extractor in model.extraction.by_name.items():
            sets[name], states[name] = extractor.step(run, states.get(name))
        yield Features(sets, ClipInfo(at + len(run), RATE, *frames.shape[-2:]))


def reports(model, frames, size, **options):
    """Each report, with the number of frames that had been seen by then."""
    finder = BoutFinder(model.chain, model.classes, model.timeline_settings, RATE, **options)
    told = [(bout, item.info.frame_count) for item in items(model, frames, size) for bout in finder.add(item)]
    return told + [(bout, None) for bout in finder.close()]


def test_live_bouts_are_told_within_a_window_and_a_second_and_match_the_offline_ones(model, frames):
    live, offline = reports(model, frames, 1, live=True), reports(model, frames, 16, batch_size=5)

    starts = [(bout, seen) for bout, seen in live if bout.stop is None]
    assert [bout.label for bout, _ in live] == ["down", "down", "right", "right"]
    assert all(seen - bout.start <= (model.timeline_settings.window_s + 1) * RATE for bout, seen in starts)
    assert live[-1][1] is not None  # the last end did not wait for the stream's
    for (early, _), (late, _) in zip(live, offline, strict=True):
        assert (early.label, early.start) == (late.label, pytest.approx(late.start, abs=3))


def test_bouts_do_not_depend_on_how_the_stream_is_cut(model, frames):
    one, many = ([replace(b, score=0) for b, _ in reports(model, frames, n, live=True)] for n in (3, 16))

    assert one == many != []


def test_closing_ends_the_open_bout(model, frames):
    (start, _), (end, seen) = reports(model, frames[:30], 16, live=True)

    assert (start.stop, end.start, end.stop, seen) == (None, start.start, 30, None)


def test_no_settings_make_it_hold_the_rows_of_many_frames(model):
    extraction = model.extraction.fresh()
    extraction.preprocess.max_frames = 10**9

    pace = Pace.of(TimelineSettings(600, 600), extraction, rate=1000)

    assert (pace.window, pace.pause) == (512, 512)
