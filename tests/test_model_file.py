import math
import sys
from functools import reduce
from operator import getitem

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import save_file

from action_mlp import ActionRecognizer, InputError
from action_mlp._util.tensor_files import MAX_HEADER_BYTES, read_tensors, write_tensors
from action_mlp.extract.samplers import DenseGrid
from action_mlp.model.fingerprint import digest, tensors_digest
from action_mlp.model.model_file import MAX_MODEL_BYTES
from tests import tiny


@pytest.fixture(scope="module")
def saved(mds_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.safetensors"
    mds_model.save(path)
    return path


def forged(saved, path, place, value):
    """With one value of the description replaced, and the checksum made to match."""
    tensors, header = read_tensors(saved)
    reduce(getitem, place[:-1], header["model"])[place[-1]] = value
    write_tensors(path, tensors, header | {"checksum": digest(header["model"], tensors_digest(tensors))})
    return path


def places(node):
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    return [(key, *place) for key, child in children for place in [(), *places(child)]]


@given(st.floats(0, 0.999), st.booleans())
def test_a_file_that_is_cut_or_has_a_changed_byte_is_refused(saved, where, cut):
    data = bytearray(saved.read_bytes())
    at = int(where * len(data))
    data[at] ^= 0x81
    saved.with_name("damaged").write_bytes(data[:at] if cut else data)

    with pytest.raises(InputError, match="damaged: cannot be loaded"):
        ActionRecognizer.load(saved.with_name("damaged"))


def test_foreign_newer_and_missing_files_are_refused_with_the_reason(saved, tmp_path):
    save_file({"weight": torch.ones(1)}, tmp_path / "foreign")
    tensors, header = read_tensors(saved)
    write_tensors(tmp_path / "newer", tensors, header | {"format_version": 99})

    for name, reason in [("foreign", "not written by"), ("newer", "upgrade"), ("gone", "no such model")]:
        with pytest.raises(InputError, match=reason):
            ActionRecognizer.load(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "reason"), [("planted:Stage", "trusted_modules"), ("eval", "does not have")]
)
def test_a_model_file_cannot_name_code_to_run(saved, tmp_path, monkeypatch, name, reason):
    (tmp_path / "planted.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)

    with pytest.raises(InputError, match=reason):
        ActionRecognizer.load(forged(saved, tmp_path / "model", ["stages", "classifier", "stage"], name))
    assert "planted" not in sys.modules


@settings(max_examples=150)
@given(st.data(), st.sampled_from([-1, 0, 10**9 + 1, 10**30, math.inf, math.nan, "", None, [], {}, [[0]]]))
def test_any_description_is_refused_in_one_line_or_loads_no_more_than_the_file(saved, data, value):
    place = data.draw(st.sampled_from(places(read_tensors(saved)[1]["model"])))
    path = forged(saved, saved.with_name("forged"), place, value)

    try:
        loaded = ActionRecognizer.load(path)
    except InputError as error:
        refusal = str(error)
    else:
        held = [item for part in loaded.modules() for item in (*vars(part).values(), *part.buffers(False))]
        assert sum(getattr(item, "nbytes", 0) for item in held) < path.stat().st_size
        return
    assert refusal.startswith(f"{path}: cannot be loaded")
    assert "\n" not in refusal


@pytest.mark.parametrize(
    ("place", "value", "reason"),
    [
        (["classes"], ["a", "a", "b"], "repeated"),
        (["classes"], "abc", "not a list"),
        (["fps"], 0, "frame rate"),
        (["timeline", "window_s"], 0, "window must be above 0"),
        (["timeline", "window_s"], 1e9, "at most 600"),
        (["timeline", "smoothing_s"], "1", "smoothing must be"),
        (["timeline", "background"], "absent", "none of the classes"),
        (["stages", "classifier"], {"stage": "SURF", "settings": {}}, "another kind"),
        (["stages", "extraction", "settings", "preprocess", "settings"], {"area_px": 10**10}, "at most"),
        (["classes"], ["a", "b"], "names 2 classes, but its classifier has 3"),
        (["stages", "encoder", "settings", "windows"], 10**9, "windows of WindowHistograms must be at most"),
        (
            [
                "stages",
                "extraction",
                "settings",
                "extractors",
                0,
                "settings",
                "sampler",
                "settings",
                "points",
            ],
            10**8,
            "at most",
        ),
    ],
)
def test_a_matching_checksum_does_not_excuse_nonsense(saved, tmp_path, place, value, reason):
    with pytest.raises(InputError, match=reason):
        ActionRecognizer.load(forged(saved, tmp_path / "model", place, value))


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_an_array_that_is_not_finite_is_refused(saved, tmp_path, value):
    model = ActionRecognizer.load(saved)
    model.classifier.bias[0, 1] = value
    model.save(tmp_path / "model")

    with pytest.raises(InputError, match=r"classifier\.bias holds values that are no numbers"):
        ActionRecognizer.load(tmp_path / "model")


def test_oversized_and_pickled_files_are_refused_unread(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(MAX_MODEL_BYTES + 1)  # sparse, so it takes no room
    write_tensors(tmp_path / "wordy", {}, " " * MAX_HEADER_BYTES)
    torch.save({"weight": torch.ones(1)}, tmp_path / "pickled")

    for name, reason in [
        ("huge", "larger than 8 GiB"),
        ("wordy", "over 8 MiB"),
        ("pickled", "no safetensors"),
    ]:
        with pytest.raises(InputError, match=reason):
            ActionRecognizer.load(tmp_path / name)


class OwnGrid(DenseGrid):
    pass


def test_a_users_stage_loads_once_it_is_trusted(tiny_folder, tmp_path):
    model = tiny.unfitted()
    model.extraction.by_name["points"].sampler = OwnGrid(step_px=20)
    model.fit([tiny.sliding("down", 1), tiny.sliding("right", 1)], "ab").save(tmp_path / "model")

    loaded = ActionRecognizer.load(tmp_path / "model", trusted_modules=[OwnGrid.__module__])

    assert torch.equal(loaded([tiny.sliding("down", 2)]), model([tiny.sliding("down", 2)]))


def test_a_learnt_threshold_and_a_sift_descriptor_are_stored(tmp_path):
    model = tiny.unfitted("mds", "descriptor=sift")
    model.extraction.by_name["points"].masks.threshold_px = torch.nn.Parameter(torch.tensor(0.75))
    model.fit([tiny.sliding("down", 1), tiny.sliding("right", 1)], "ab").save(tmp_path / "model")

    loaded = ActionRecognizer.load(tmp_path / "model")

    assert loaded.extraction.by_name["points"].masks.threshold_px == 0.75
    assert torch.equal(loaded([tiny.sliding("down", 2)]), model([tiny.sliding("down", 2)]))
