import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file

from action_mlp import ActionRecognizer, InputError
from action_mlp.extract.samplers import DenseGrid
from action_mlp.fingerprint import digest, tensors_digest
from action_mlp.tensor_files import read_tensors, write_tensors
from tests import tiny


@pytest.fixture(scope="module")
def saved(mds_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.safetensors"
    mds_model.save(path)
    return path


def with_classifier(saved, path, name):
    tensors, header = read_tensors(saved)
    header["model"]["stages"]["classifier"]["stage"] = name
    write_tensors(path, tensors, header | {"checksum": digest(header["model"], tensors_digest(tensors))})
    return path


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
        ActionRecognizer.load(with_classifier(saved, tmp_path / "model", name))
    assert "planted" not in sys.modules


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
