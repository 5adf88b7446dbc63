import weakref
from dataclasses import replace
from itertools import chain

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from action_mlp import InputError
from action_mlp.core.features import ClipInfo, Features, FeatureSet, Tracks
from action_mlp.extract.base import Extractor
from action_mlp.extract.extraction import Extraction
from action_mlp.extract.preprocess import Preprocess
from action_mlp.timeline.windows import Pace, Slider, Step

LENGTH, LATE = 6, 150


class Tracker(Extractor):
    name = "tracks"
    delay = LATE + LENGTH


class Sampler(Extractor):
    name, role, delay = "stills", "appearance", 1


EXTRACTION = Extraction(preprocess=Preprocess(), extractors=[Tracker(), Sampler()])


def slide(items, *, window, pause, rests=True):
    """The steps, with their windows' rows."""
    pace = Pace(25, window, max(1, round(window / 4)), pause, pause, lag=8 * window)
    slider = Slider(EXTRACTION, pace, rests=rests)
    for features in chain(items, [None]):
        for step in slider.end() if features is None else slider.add(features):
            if isinstance(step, Step):
                yield replace(step, window=slider.window(step))


def rows(frames, **columns):
    """``xy`` keeps each row's frame in the recording."""
    frame = torch.tensor(list(frames), dtype=torch.int32)
    return (Tracks if columns else FeatureSet)(frame, frame[:, None].expand(-1, 2), columns=columns)


def stream(moves, late=0):
    """A track of six steps ends on each frame if any of them moves; every 40th frame is sampled."""
    x, sent = torch.tensor([0, *moves]).cumsum(0).float(), 0
    for start in range(0, len(moves), 16):
        count = min(start + 16, len(moves))
        until = count + 1 if count == len(moves) else max(0, count - late)
        ends = [end for end in range(max(sent, LENGTH), until) if any(moves[end - LENGTH : end])]
        path = x[torch.tensor(ends).long()[:, None] + torch.arange(-LENGTH, 1)][..., None].expand(-1, -1, 2)
        stills = rows(frame for frame in range(start, count) if frame % 40 == 0)
        yield Features({"tracks": rows(ends, path=path), "stills": stills}, ClipInfo(count, 25, 8, 8))
        sent = until


def lasting(lengths):
    """Motion and rest in turn."""
    return [int(i % 2 == 0) for i, length in enumerate(lengths) for _ in range(length)]


@given(st.lists(st.integers(8, 260), min_size=1, max_size=4), st.integers(4, 40), st.integers(0, LATE))
def test_steps_tile_just_the_moving_frames_however_late_the_rows(lengths, window, late):
    moves = lasting(lengths)

    steps = list(slide(stream(moves, late), window=window, pause=8))

    assert [t for step in steps for t in range(step.start, step.stop)] == [
        t for t, m in enumerate(moves) if m
    ]
    for step, prompt in zip(steps, slide(stream(moves), window=window, pause=8), strict=True):
        tracks = step.window["tracks"]
        assert torch.equal(tracks.xy, prompt.window["tracks"].xy)
        middles = (tracks.xy[:, 0] - LENGTH // 2).tolist()
        assert all(
            all(moves[step.stretch.start : middle + 1]) and middle >= step.stretch.start for middle in middles
        )
        assert all(LENGTH <= frame <= step.window.info.frame_count for frame in tracks.frame.tolist())


def test_a_window_holds_the_tracks_around_its_step_and_the_nearest_sampled_frame():
    steps = {step.start: step for step in slide(stream([1] * 600), window=12, pause=3)}

    window = steps[309].window

    assert window["tracks"].xy[:, 0].tolist() == list(range(305 + 3, 317 + 3))
    assert window["tracks"].frame.tolist() == list(range(6, 18))
    assert window["stills"].xy[:, 0].tolist() == [320]


def test_a_brief_pause_does_not_end_a_stretch():
    steps = slide(stream(lasting([20, 7, 20, 8, 20])), window=30, pause=8)

    assert {step.stretch.start for step in steps} == {0, 55}


def test_where_rests_are_labelled_too_their_windows_hold_no_motion():
    steps = list(slide(stream(lasting([24, 48, 24])), window=16, pause=8, rests=False))

    assert [step.start for step in steps] == list(range(0, 96, 4))
    assert [step.start for step in steps if not len(step.window["tracks"])] == list(range(28, 68, 4))
    assert all(len(step.window["stills"]) for step in steps)


@pytest.mark.parametrize("lengths", [[3000], [20, 2960, 20]])
def test_old_rows_are_let_go(lengths):
    given_out, most = [], 0

    def watched():
        nonlocal most
        for features in stream(lasting(lengths)):
            given_out.extend(weakref.ref(rows) for rows in features.sets.values())
            most = max(most, sum(ref() is not None for ref in given_out))
            yield features

    assert [step.stop for step in slide(watched(), window=40, pause=3)][-1] == 3000
    assert most < 40 < len(given_out) / 8


def test_rows_that_come_too_late_are_refused_rather_than_lost():
    with pytest.raises(InputError, match="later than their extractor's delay"):
        list(slide(stream([1] * 600, 2 * LATE), window=12, pause=3))
