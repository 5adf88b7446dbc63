import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from action_mlp import Clip, VideoError, read_video
from action_mlp.core.features import FeatureSet
from action_mlp.extract.base import Extractor
from action_mlp.extract.extraction import Extraction
from action_mlp.extract.preprocess import Preprocess
from action_mlp.extract.thinning import ThinnedRows
from action_mlp.io.video import write_video
from action_mlp.model.fingerprint import stage_digest
from tests import tiny

CPU = torch.device("cpu")


class Levels(Extractor):
    """One row a frame, which holds its level."""

    name = "levels"

    def step(self, frames, state):
        frame = frames.start + torch.arange(len(frames))
        return FeatureSet(frame, torch.zeros(len(frames), 2), columns={"level": frames.rgb[:, 0, 0, 0]}), None


def counting(count):
    return (torch.arange(count) % 256).to(torch.uint8).view(-1, 1, 1, 1).expand(-1, 3, 1, 1)


def extraction(**settings):
    return Extraction(preprocess=Preprocess(enlarge=False, **settings), extractors=[Levels()])


@given(
    st.sets(st.tuples(st.integers(0, 59), st.integers(1, 60)), min_size=1, max_size=4),
    st.sampled_from([(25, 1), (30, 1), (50, 2), (60, 2), (120, 4)]),
    st.integers(1, 60),
)
def test_each_span_gets_its_own_frames_at_about_thirty_a_second(starts_and_lengths, rate, piece):
    (fps, step), spans = rate, [(start, start + length) for start, length in starts_and_lengths]
    pieces = [Clip(frames, fps) for frames in counting(60).split(piece)]

    found = {span: features for _, span, features in extraction().spans([(pieces, spans)], CPU)}

    assert {span: features["levels"].columns["level"].tolist() for span, features in found.items()} == {
        (start, stop): list(range(60))[start:stop:step] for start, stop in spans if stop <= 61
    }


@pytest.mark.parametrize(("count", "stretches"), [(128, [0, 1]), (129, [0, 2]), (1000, [0, 8])])
def test_a_long_clip_keeps_evenly_spaced_stretches(count, stretches):
    rows = extraction(max_frames=128)([Clip(counting(count), 25)], CPU)[0]["levels"]

    assert rows.frame.tolist() == [t for t in range(count) if t // 64 in stretches]


@given(st.sets(st.integers(0, 99), max_size=30), st.integers(1, 8))
def test_only_stretches_with_rows_count_towards_the_limit(filled, most):
    frame = torch.tensor([64 * at + t for at in sorted(filled) for t in (3, 40)], dtype=torch.int32)
    streamed, at_once = ThinnedRows(64 * most), ThinnedRows(64 * most)
    for part in frame.split(1):
        streamed.add(FeatureSet(part, torch.zeros(len(part), 2)), 6400)
    at_once.add(FeatureSet(frame, torch.zeros(len(frame), 2)), 6400)

    kept = streamed.joined().frame

    assert torch.equal(kept, at_once.joined().frame)
    assert (kept % 64).tolist() == [3, 40] * (len(kept) // 2)
    assert torch.equal(kept, frame) if len(filled) <= most else most <= len(kept) <= 2 * most


@pytest.mark.parametrize(("role", "longest"), [("motion", 32), ("appearance", 16)])
def test_motion_extractors_choose_the_length_of_the_runs(role, longest):
    lengths = []

    class Hungry(Levels):
        run_frames = 32

        def step(self, frames, state):
            lengths.append(len(frames))
            return super().step(frames, state)

    Hungry.role = role
    stage = Extraction(preprocess=Preprocess(enlarge=False), extractors=[Hungry()])

    rows = stage([Clip(counting(70), 25)], CPU)[0]["levels"]

    assert lengths == [longest] * (64 // longest) + [6]
    assert rows.columns["level"].tolist() == list(range(70))


def test_a_stage_may_annotate_its_settings_with_types_that_it_does_not_import():
    class Scaled(Levels):
        def __init__(self, *, gain: Fraction = 2):  # noqa: F821
            super().__init__()
            self.gain = gain

    assert Scaled(gain=3).fresh().settings() == {"gain": 3}


def test_twice_the_frame_rate_gives_the_same_scores(mds_model):
    frames = tiny.sliding("slant", 7)

    assert torch.equal(mds_model([frames.repeat_interleave(2, 0)], fps=50), mds_model([frames], fps=25))


def test_a_stage_without_a_source_file_never_shares_features_with_its_next_version():
    first, second = (type("Typed", (Levels,), {"__module__": "prompt", "power": power}) for power in (1, 3))

    assert stage_digest(first()) == stage_digest(first()) != stage_digest(second())


def test_a_matroska_file_that_is_cut_short_is_reported(tmp_path):
    path = tmp_path / "a.mkv"
    write_video(path, torch.randint(0, 255, (40, 3, 32, 32), dtype=torch.uint8), 25)
    assert len(read_video(path).frames) == 40

    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])

    with pytest.raises(VideoError, match="cut short"):
        read_video(path)
