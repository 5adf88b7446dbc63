import copy
import subprocess
import sys
from unittest.mock import Mock

import pytest
import torch

from action_mlp import ActionRecognizer, Clip, InputError, VideoError, read_video
from tests import tiny


@pytest.fixture(scope="module", params=list(tiny.SMALL))
def model(request, tiny_folder):
    return tiny.fitted(tiny_folder, request.param)


def test_a_new_person_is_recognised(model, device):
    batch = torch.stack([tiny.sliding(move, 7) for move in tiny.MOVES])

    scores = copy.deepcopy(model).to(device)(batch.to(device))

    assert model.classes == list(tiny.MOVES)
    assert scores.device.type == device.type
    assert scores.argmax(1).tolist() == [0, 1, 2]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("pipeline", list(tiny.SMALL))
def test_a_model_fitted_on_a_gpu_works_on_a_cpu(tiny_folder, pipeline):
    model = tiny.fitted(tiny_folder, pipeline, "device=cuda", "workers=2", "flow=farneback")

    assert model.cpu()([tiny.sliding(move, 7) for move in tiny.MOVES]).argmax(1).tolist() == [0, 1, 2]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_new_process_scores_on_a_gpu_with_several_threads(tiny_folder, tmp_path):
    tiny.fitted(tiny_folder, "fast").save(stored := tmp_path / "model.safetensors")
    program = (
        "import sys; from action_mlp import ActionRecognizer, read_video; "
        "model = ActionRecognizer.load(sys.argv[1]).cuda(); "
        "print(*(model.classes[i] for i in model([read_video(p) for p in sys.argv[2:]]).argmax(1)))"
    )
    paths = sorted(tiny_folder.glob("*/*.mp4"))

    printed = subprocess.check_output([sys.executable, "-c", program, stored, *paths], text=True)

    assert printed.split() == [path.parent.name for path in paths]


def test_a_clip_gets_the_same_scores_however_it_is_given(model, tiny_folder, tmp_path):
    path = tiny_folder / "right" / "person02_right.mp4"
    clip = read_video(path)
    expected = torch.tensor(list(model.predict([path])[0].scores.values()))
    model.save(tmp_path / "model.safetensors")
    loaded = ActionRecognizer.load(tmp_path / "model.safetensors")

    with torch.autocast("cpu"):
        under_autocast = model([clip])[0]
    found = [
        loaded([str(path)])[0],
        loaded(clip.frames[None].contiguous(), fps=25)[0],
        model([tiny.sliding("down", 5, 17), clip.frames / 255])[1],
        under_autocast,
    ]

    assert all(torch.allclose(scores, expected, atol=1e-5) for scores in found)


def test_clips_without_usable_motion_get_equal_scores_and_a_reason(model, tmp_path):
    videos = [tiny.still(), tiny.sliding("down", 1, 1), tmp_path / "gone.mp4"]

    still, short, missing = model.predict(videos)

    assert (still.label, still.reason, still.readable) == (None, "no usable motion", True)
    assert (short.label, short.reason[:9]) == (None, "too short")
    assert (missing.label, missing.readable) == (None, False)
    assert torch.equal(model(videos[:2]), torch.full((2, 3), 1 / 3))
    with pytest.raises(VideoError, match=r"gone\.mp4"):
        model(videos)


def test_fitting_on_tensors_with_numbers_as_labels_and_fitting_again(tmp_path):
    batch = torch.stack([tiny.sliding(move, person) for move in ("down", "right") for person in (1, 2)])
    model = tiny.unfitted("mds", f"cache={tmp_path}").fit(batch, torch.tensor([10, 10, 2, 2]), fps=30)
    assert (model.classes, model.fps) == ([2, 10], 30)
    assert model.predict([tiny.sliding("down", 3)])[0].label == 10

    model.fit([Clip(frames, 25 + i) for i, frames in enumerate(batch)], "bbaa")

    assert model.predict([tiny.sliding("down", 3)], fps=25)[0].label == "b"
    with pytest.raises(InputError, match="pass fps="):
        model(batch)


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (torch.zeros(8, 3, 40, 40), r"\(B, T, 3, H, W\), got \(8, 3, 40, 40\)"),
        (torch.zeros(1, 8, 40, 40, 3), "channels last"),
        (torch.full((1, 8, 3, 40, 40), 255.0), "from 255 to 255"),
        (torch.full((1, 8, 3, 40, 40), torch.nan), "from nan"),
        (torch.zeros(1, 8, 3, 40, 40, dtype=torch.int64), "torch.int64"),
        (torch.zeros(1, 0, 3, 40, 40), r"shape \(0, 3, 40, 40\)"),
        ("a.mp4", "a list of videos"),
    ],
)
def test_a_batch_that_could_be_misread_is_refused(mds_model, batch, message):
    with pytest.raises(InputError, match=message):
        mds_model(batch)


def test_an_empty_batch_gives_no_rows(mds_model):
    assert mds_model([]).shape == (0, 3)


@pytest.mark.parametrize(
    ("labels", "message"), [("a", "2 videos but 1 labels"), (["a", 1], "all strings"), ("ab", "at least two")]
)
def test_training_data_that_cannot_work_is_refused(labels, message):
    model = tiny.unfitted()

    with pytest.raises(InputError, match=message):
        model.fit([tiny.sliding("down", 1), tiny.still()], labels)
    with pytest.raises(InputError, match="not fitted"):
        model([tiny.still()])


def test_predicting_loads_no_training_library_and_touches_no_cache(
    mds_model, tiny_folder, tmp_path, monkeypatch
):
    mds_model.save(tmp_path / "model")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    program = (
        "import sys; from action_mlp.cli import main; main(['predict', *sys.argv[1:]]);"
        "print({'lightning', 'torchvision', 'sklearn', 'hydra'} & set(sys.modules))"
    )

    done = subprocess.run(
        [sys.executable, "-c", program, tmp_path / "model", tiny_folder / "down"],
        capture_output=True,
        text=True,
    )

    assert done.stdout.splitlines()[-1] == "set()"
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    ("in_memory", "asked", "together"), [(True, None, 2), (False, None, 1), (True, 4, 4)]
)
def test_a_core_scores_tensors_two_at_a_time_with_fast(tiny_folder, monkeypatch, in_memory, asked, together):
    model, paths = tiny.fitted(tiny_folder, "fast"), sorted(tiny_folder.glob("*/*.mp4"))[:4]
    alone = model(paths, batch_size=1)
    tracks = model.extraction.by_name["tracks"]
    monkeypatch.setattr(tracks, "steps", steps := Mock(wraps=tracks.steps))

    scores = model([read_video(path) for path in paths] if in_memory else paths, batch_size=asked)

    assert {len(call.args[0]) for call in steps.call_args_list} == {together}
    assert torch.allclose(scores, alone, atol=1e-4)
