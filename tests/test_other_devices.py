"""What would fail only on a GPU, shown on a pretended one."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest
import torch

from action_mlp.extract import Preprocess
from action_mlp.ops.image.levels import resize
from tests import tiny


@pytest.fixture(scope="module")
def apart():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        yield lambda work, *args: process.submit(work, *args).result()


def fresh_device():
    from tests import pretend_device as pretend

    pretend.float_bytes.update(dict.fromkeys(pretend.float_bytes, 0))
    pretend.operators.clear()
    return pretend


def fit_and_label(folder, pipeline, overrides):
    pretend, paths = fresh_device(), sorted(folder.glob("*/person0[12]*"))
    model = tiny.unfitted(pipeline, *overrides).to(pretend.DEVICE)
    model.fit(paths, [path.parent.name for path in paths])
    frames = tiny.sliding("down", 1).to(pretend.DEVICE)
    found = [*model.predict([paths[-1], frames, tiny.still()]), *model.timeline(frames)]
    found.append(next(iter(model.stream(list(frames)))))
    return [one.label for one in found], pretend.float_bytes[torch.float64], pretend.operators


@pytest.mark.parametrize("pipeline", ["mds", "midlevel"])
def test_the_papers_pipelines_keep_their_tensors_on_the_device(apart, tiny_folder, pipeline):
    assert apart(fit_and_label, tiny_folder, pipeline, [])[0] == ["slant", "down", None, "down", "down"]


def test_fusion_and_so_fast_need_nothing_that_apples_gpus_lack(apart, tiny_folder, tmp_path):
    weights = tiny.write_image_model(tmp_path)
    small = [*tiny.SMALL["fast"], f"pretrained.weights={weights}", "pretrained.area_px=1200"]

    labels, double_bytes, operators = apart(fit_and_label, tiny_folder, "fusion", small)

    assert labels == ["slant", "down", None, "down", "down"]
    assert not double_bytes
    assert "_adaptive_avg_pool3d" not in operators


def shrink_4k_frames():
    pretend = fresh_device()
    frames = torch.arange(6, dtype=torch.uint8).view(6, 1, 1, 1).expand(6, 3, 2160, 3840)
    return Preprocess()(frames.to(pretend.DEVICE))[:, 0, 0, 0].tolist(), pretend.float_bytes[torch.float32]


def test_large_frames_become_floats_a_few_at_a_time(apart):
    levels, most_bytes = apart(shrink_4k_frames)

    assert levels == list(range(6))
    assert most_bytes <= 2**28


def resized_there(frames, size):
    return resize(frames.to(fresh_device().DEVICE), size).tolist()


@pytest.mark.parametrize(("size", "share"), [((24, 32), 0), ((20, 27), 0.02)])
def test_a_device_resizes_to_the_levels_that_a_cpu_gives(apart, size, share):
    frames = torch.randint(256, (2, 3, 48, 64), dtype=torch.uint8)

    off = (torch.tensor(apart(resized_there, frames, size)) - resize(frames, size)).abs()

    assert off.max() <= 1
    assert off[..., 1:-1, 1:-1].float().mean() <= share


def mix_devices():
    return torch.ones(2, device=fresh_device().DEVICE) + torch.ones(2)


def test_the_pretended_device_refuses_the_hosts_tensors(apart):
    with pytest.raises(RuntimeError, match="of the host"):
        apart(mix_devices)
